"""Finding a test's own processes, and waiting for events."""

import contextlib
import os
import select
import signal
import subprocess
import time
from pathlib import Path

# How long anything may take before it counts as a hang. No test asserts a speed.
PATIENCE = float(os.environ.get("NYXBOX_PATIENCE", "30"))


def wait_until(condition, what, timeout=PATIENCE):
    """Polls `condition` until it is true, and returns its value."""
    __tracebackhide__ = True
    deadline = time.monotonic() + timeout
    pause = 0.002
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise AssertionError(f"gave up waiting until {what}")
        time.sleep(pause)
        pause = min(pause * 2, 0.1)
    return value


def read_until(stream, wanted, timeout=PATIENCE):
    """Reads a pipe or a descriptor up to and including the bytes `wanted`, and no further."""
    __tracebackhide__ = True
    fd = stream if isinstance(stream, int) else stream.fileno()
    deadline = time.monotonic() + timeout
    seen = bytearray()
    while not seen.endswith(wanted):
        if not select.select([fd], [], [], max(0, deadline - time.monotonic()))[0]:
            raise AssertionError(f"gave up waiting for {wanted!r} after {bytes(seen)!r}")
        byte = os.read(fd, 1)
        if not byte:
            raise AssertionError(f"the stream ended before {wanted!r}, after {bytes(seen)!r}")
        seen += byte
    return bytes(seen)


def _command_lines():
    if not Path("/proc/self/cmdline").exists():
        for line in subprocess.check_output(["ps", "-axww", "-o", "pid=,args="]).splitlines():
            pid, _, arguments = line.strip().partition(b" ")
            yield int(pid), arguments
        return
    for name in filter(str.isdigit, os.listdir("/proc")):
        with contextlib.suppress(OSError), open(f"/proc/{name}/cmdline", "rb") as file:
            yield int(name), file.read()


def marked_processes(mark):
    """The ids of the live processes that have `mark` in their command line."""
    return [pid for pid, arguments in _command_lines() if mark.encode() in arguments]


def kill_marked(mark):
    """Ends what a failed test left. A mark is random, so only that test's processes bear it."""
    for pid in marked_processes(mark):
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)
