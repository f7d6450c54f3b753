"""Turns keywords into the library's options. The library does the checking."""

import contextlib
import ctypes
import json
import math
import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Union

from ._errors import ConfigError
from ._native import call, made, owned

Word = Union[str, bytes, "os.PathLike[str]"]
Finding = Union[Mapping[str, Any], str, "os.PathLike[str]"]


def as_bytes(data: Union[str, bytes]) -> bytes:
    return data.encode() if isinstance(data, str) else bytes(data)


def as_word(word: Word) -> bytes:
    encoded = os.fsencode(word)
    if b"\0" in encoded:
        raise ConfigError(f"{word!r} holds a NUL byte")
    return encoded


def require(status: int, what: str) -> None:
    if status < 0:
        raise ConfigError(f"{what} is not valid")


@contextlib.contextmanager
def sandbox_options(keywords: Mapping[str, Any]) -> Iterator[int]:
    """What may be any bytes goes through a setter, and the rest as JSON."""
    keys = dict(keywords)
    data, env, files = (keys.pop(name, None) for name in ("input", "env", "files"))
    if "timeout" in keys:
        seconds = keys.pop("timeout")
        keys["timeout_ms"] = None if seconds is None else math.ceil(seconds * 1000)
    text = json.dumps(keys, default=os.fspath).encode()
    with owned("opts", made("opts_from_json", text, len(text))) as opts:
        if data is not None:
            require(call("opts_set_stdin", opts, as_bytes(data), len(as_bytes(data))), "input")
        for name, value in (env or {}).items():
            require(
                call("opts_set_env", opts, as_word(name), as_word(value)), f"the variable {name!r}"
            )
        for path, content in (files or {}).items():
            body = as_bytes(content)
            added = call(
                "opts_add_file", opts, as_word(path), body, len(body), body.startswith(b"#!")
            )
            require(added, f"the path {path!r} in files")
        yield opts


@contextlib.contextmanager
def run_options(args: Sequence[Word], keywords: Mapping[str, Any]) -> Iterator[int]:
    """With the defaults of `nyxbox run`; but `workspace=None` has those of the library."""
    if isinstance(args, (str, bytes, os.PathLike)):
        raise ConfigError("args must be a list; for a shell, use ['sh', '-c', COMMAND]")
    argv = (ctypes.c_char_p * (len(args) + 1))(*map(as_word, args))
    with sandbox_options(keywords) as opts:
        require(call("opts_set_argv", opts, argv), "args")
        if keywords.get("workspace", "") is not None:
            require(call("opts_use_command_defaults", opts), "the workspace")
        yield opts


@contextlib.contextmanager
def verify_options(finding: Finding, keywords: Mapping[str, Any]) -> Iterator[tuple[bytes, int]]:
    keys = dict(keywords)
    trusted = bool(keys.pop("trust_file", False))
    if "workspace" in keys:  # it replaces the finding's own, as the flag does
        keys["snapshot_from"] = keys.pop("workspace")
    with owned("verify_opts", call("verify_opts_new")) as opts, sandbox_options(keys) as sandbox:
        require(call("verify_opts_set_sandbox", opts, sandbox), "the sandbox")
        call("verify_opts_set_trust_file", opts, trusted)
        if isinstance(finding, Mapping):
            yield json.dumps(dict(finding), default=os.fspath).encode(), opts
        else:
            require(call("verify_opts_set_file", opts, as_word(finding)), "the file")
            yield Path(finding).read_bytes(), opts
