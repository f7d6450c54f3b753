"""The bubblewrap command line that gives the view that nyxbox gives."""

import os
from pathlib import Path

from bench.frame import Bench, User, Word


def same_view(bench: Bench, user: User, workspace: Path) -> list[Word]:
    """Asks a sandbox what it has mounted, so that the two cannot drift apart."""
    run: list[Word] = [bench.nyxbox, "run", "--no-toolchains", "--", "cat", "/proc/self/mountinfo"]
    table = bench.call(run, user=user, cwd=workspace)
    points = [line.split()[4] for line in table.splitlines()]
    argv: list[Word] = ["bwrap", "--unshare-all", "--die-with-parent", "--new-session"]
    for point in points:
        if point.startswith(("/usr", "/etc/", "/sys/", "/bin", "/sbin", "/lib")):
            argv += ["--ro-bind", point, point]
    for link in ("/bin", "/sbin", "/lib", "/lib64"):
        if os.path.islink(link):
            argv += ["--symlink", os.readlink(link), link]
    argv += ["--proc", "/proc", "--dev", "/dev", "--tmpfs", "/tmp", "--tmpfs", "/nyxbox/home"]
    return [*argv, "--bind", workspace, workspace, "--chdir", workspace]


# The least that anyone would give it: no /etc, and no workspace.
SMALLEST_VIEW: list[Word] = [
    *("bwrap", "--unshare-all", "--ro-bind", "/usr", "/usr", "--proc", "/proc", "--dev", "/dev"),
    *("--symlink", "usr/lib", "/lib", "--symlink", "usr/lib64", "/lib64", "--tmpfs", "/tmp"),
]
