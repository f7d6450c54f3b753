#!/usr/bin/env python3
"""Runs CPython's own tests outside and inside nyxbox, and lists each test that differs.

Exits 1 if a difference is not in tests/everyday/cpython-differences.tsv. Needs bubblewrap and
Debian's libpython3.X-testsuite. Both halves run as an ordinary user and see only loopback.
"""

from __future__ import annotations

import argparse
import fnmatch
import os
import pwd
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from xml.etree import ElementTree

REPOSITORY = Path(__file__).resolve().parents[1]
INTENDED = REPOSITORY / "tests/everyday/cpython-differences.tsv"
MODULES = ["os", "subprocess", "socket", "tempfile", "shutil", "signal", "pty", "asyncio"]
MODULES += ["multiprocessing_fork"]
MODULE_SECONDS = 900

# The host's files, but not its network, name, processes or devices: the tests change the host name
# and look for /dev/vsock.
OUTSIDE = "bwrap --bind / / --dev /dev --proc /proc --tmpfs /tmp --die-with-parent --new-session"
OUTSIDE += " --unshare-net --unshare-uts --unshare-pid"
# A vsock leads out of any network namespace. On a kernel without UDP-Lite, its tests crash the run.
LEFT_OUT = ["*VSOCK*", "*UDPLITE*"]


def caller() -> pwd.struct_passwd:
    return pwd.getpwnam("nobody") if os.geteuid() == 0 else pwd.getpwuid(os.geteuid())


def run_module(wrapper: list[str], module: str, folder: Path, only: list[str]) -> dict[str, str]:
    """Gives each test's outcome: `passed`, or its kind and the last line of its message."""
    user = caller()
    folder.mkdir()
    os.chown(folder, user.pw_uid, -1)
    report = folder / "report.xml"
    command = [*wrapper, "/usr/bin/python3", "-m", "test", f"test_{module}"]
    command += [f"--ignore={pattern}" for pattern in LEFT_OUT]
    command += [f"--timeout={MODULE_SECONDS}", f"--junit-xml={report}"]
    command += [f"--match={pattern}" for pattern in only]
    if os.geteuid() == 0:
        ids = [f"--reuid={user.pw_uid}", f"--regid={user.pw_gid}", "--clear-groups"]
        command = ["setpriv", *ids, *command]
    done = subprocess.run(
        command,
        cwd=folder,
        env={"PATH": "/usr/sbin:/usr/bin:/sbin:/bin", "HOME": str(folder), "LANG": "C.UTF-8"},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        errors="replace",
    )
    outcomes = read_report(report) if report.exists() else {}
    if not outcomes:
        sys.exit(f"no test of {module} ran under {wrapper[0]}:\n{done.stdout}{done.stderr}")
    return outcomes


def read_report(report: Path) -> dict[str, str]:
    outcomes = {}
    for case in ElementTree.parse(report).iter("testcase"):
        outcome = "passed"
        for detail in case:
            if detail.tag in ("skipped", "failure", "error"):
                lines = (detail.text or "").strip().splitlines() or [""]
                outcome = f"{detail.tag}: {lines[-1]}"
        if name := case.get("name"):
            outcomes[name] = outcome
    return outcomes


def intended_reason(test: str) -> str | None:
    for line in INTENDED.read_text().splitlines():
        pattern, _, reason = line.partition("\t")
        if not line.startswith("#") and fnmatch.fnmatchcase(test, pattern):
            return reason
    return None


def compare(module: str, outside: dict[str, str], inside: dict[str, str]) -> int:
    """Prints what passes only outside, and returns how much of that is not intended."""
    passing = [test for test, outcome in outside.items() if outcome == "passed"]
    differing = [test for test in passing if inside.get(test) != "passed"]
    unexpected = [test for test in differing if not intended_reason(test)]
    print(
        f"{module}: {len(passing)} pass outside; of those {len(passing) - len(differing)} pass "
        f"inside, {len(differing) - len(unexpected)} differ as intended, {len(unexpected)} do not"
    )
    for test in unexpected:
        print(f"  {test}: {inside.get(test, 'did not run')}")
    sys.stdout.flush()
    return len(unexpected)


def stage(program: Path, folder: Path) -> Path:
    """Copies the command and its helpers to where any user can run them."""
    for path in program.resolve().parent.glob("nyxbox*"):
        if path.is_file():
            shutil.copy(path, folder)
    return folder / program.name


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("modules", nargs="*", default=MODULES, help="without test_ (default: nine)")
    parser.add_argument("--nyxbox", type=Path, default=REPOSITORY / "build/nyxbox")
    parser.add_argument("--match", action="append", default=[], help="only tests of this pattern")
    parser.add_argument("--jobs", type=int, default=4, help="how many halves run at once")
    arguments = parser.parse_args()

    with tempfile.TemporaryDirectory(dir="/var/tmp") as name:
        top = Path(name)
        top.chmod(0o755)
        wrappers = {
            "outside": OUTSIDE.split(),
            "inside": [
                str(stage(arguments.nyxbox, top)),
                "run",
                "--backend=birdcage",
                "-w",
                ".",
                "--",
            ],
        }
        with ThreadPoolExecutor(arguments.jobs) as pool:
            halves = {
                module: [
                    pool.submit(
                        run_module, words, module, top / f"{module}-{side}", arguments.match
                    )
                    for side, words in wrappers.items()
                ]
                for module in arguments.modules
            }
            unexpected = sum(
                compare(module, outside.result(), inside.result())
                for module, (outside, inside) in halves.items()
            )
    return 1 if unexpected else 0


if __name__ == "__main__":
    sys.exit(main())
