"""What a run or a verification gives back. `json` is the whole of it, as the command prints it."""

import base64
import signal
import subprocess
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Optional

from ._native import error_of
from ._requests import Word


def exact_bytes(entry: Mapping[str, Any], key: str) -> bytes:
    encoded = entry.get(f"{key}_base64")
    return str(entry[key]).encode() if encoded is None else base64.b64decode(encoded)


@dataclass(frozen=True)
class Result:
    """Like subprocess.CompletedProcess. `returncode` is minus the signal, or -9 after a timeout."""

    args: Sequence[Word]
    returncode: int
    status: str
    stdout: bytes
    stderr: bytes
    captured_files: dict[str, Optional[bytes]]
    json: dict[str, Any] = field(repr=False)

    @classmethod
    def of(cls, args: Sequence[Word], value: dict[str, Any]) -> "Result":
        code = value["exit_code"]
        files = value["captured_files"].items()
        return cls(
            args=args,
            returncode=-(value["signal"] or int(signal.SIGKILL)) if code is None else code,
            status=value["status"],
            stdout=exact_bytes(value, "stdout"),
            stderr=exact_bytes(value, "stderr"),
            captured_files={path: file and exact_bytes(file, "content") for path, file in files},
            json=value,
        )

    def check_returncode(self) -> None:
        """Raises what subprocess.run would; or the error that followed the child, if one did."""
        if "error" in self.json:
            raise error_of(self.json)
        if self.status == "timed_out":
            seconds = self.json["duration_ms"] / 1000
            raise subprocess.TimeoutExpired(self.args, seconds, self.stdout, self.stderr)
        if self.returncode:
            raise subprocess.CalledProcessError(
                self.returncode, self.args, self.stdout, self.stderr
            )


@dataclass(frozen=True)
class Verification:
    """`verdict` is Confirmed, NotConfirmed (of a finding), Inconclusive (of a chain) or Errored."""

    verdict: str
    json: dict[str, Any] = field(repr=False)

    @classmethod
    def of(cls, value: dict[str, Any]) -> "Verification":
        return cls(value["verdict"], value)
