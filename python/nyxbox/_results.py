"""What a run or a verification gives back. `json` is the whole of it, as the command prints it."""

import base64
import signal
import subprocess
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from typing import Any, Literal, Optional

from ._native import error_of
from ._options import Word


def exact_bytes(entry: Mapping[str, Any], key: str) -> bytes:
    encoded = entry.get(f"{key}_base64")
    return str(entry[key]).encode() if encoded is None else base64.b64decode(encoded)


@dataclass(frozen=True)
class Result:
    """Like subprocess.CompletedProcess. `returncode` is minus the signal, or -9 after a timeout.
    The other fields are the keys of a run's result; one that was not asked for is None."""

    args: Sequence[Word]
    returncode: int
    status: Literal["exited", "signaled", "timed_out", "killed"]
    stdout: bytes
    stderr: bytes
    captured_files: dict[str, Optional[bytes]]
    stdout_truncated: bool
    stderr_truncated: bool
    limit: Optional[str]
    backend: str
    gaps: list[str]
    warnings: list[str]
    refusals: list[str] = field(repr=False)
    duration_ms: float = field(repr=False)
    changes: Optional[list[dict[str, str]]] = field(repr=False)
    change_set: Optional[str] = field(repr=False)
    denials: Optional[list[dict[str, Any]]] = field(repr=False)
    json: dict[str, Any] = field(repr=False)

    @property
    def stdout_text(self) -> str:
        """Bytes that are not UTF-8 appear as U+FFFD."""
        return str(self.json["stdout"])

    @property
    def stderr_text(self) -> str:
        return str(self.json["stderr"])

    def check_returncode(self) -> None:
        """Raises what subprocess.run would."""
        if self.status == "timed_out":
            seconds = self.json["duration_ms"] / 1000
            raise subprocess.TimeoutExpired(self.args, seconds, self.stdout, self.stderr)
        if self.returncode:
            raise subprocess.CalledProcessError(
                self.returncode, self.args, self.stdout, self.stderr
            )


def result_of(args: Sequence[Word], check: bool, value: dict[str, Any]) -> Result:
    code, files = value["exit_code"], value["captured_files"].items()
    members: dict[str, Any] = {each.name: value.get(each.name) for each in fields(Result)}
    members.update(
        args=args,
        returncode=-(value["signal"] or int(signal.SIGKILL)) if code is None else code,
        stdout=exact_bytes(value, "stdout"),
        stderr=exact_bytes(value, "stderr"),
        captured_files={path: file and exact_bytes(file, "content") for path, file in files},
        json=value,
    )
    result = Result(**members)
    if "error" in value:
        # Silence here would lose, for one, the changes that the caller asked to keep.
        error = error_of(value)
        error.result = result
        raise error
    if check:
        result.check_returncode()
    return result


@dataclass(frozen=True)
class Verification:
    """NotConfirmed is said of a finding, and Inconclusive of a chain. `error_message` says why the
    verdict is Errored."""

    verdict: Literal["Confirmed", "NotConfirmed", "Inconclusive", "Errored"]
    warnings: list[str]
    error_message: Optional[str]
    json: dict[str, Any] = field(repr=False)


def verification_of(value: dict[str, Any]) -> Verification:
    return Verification(value["verdict"], value["warnings"], value["error_message"], value)
