"""A tree with one of everything, and ways to compare and to host trees."""

import contextlib
import os
import shutil
import socket
import stat
import subprocess
from pathlib import Path

from .features import need
from .users import SUITE_IS_ROOT

LONG_AGO_NS = 1_234_567_890_123_456_789
HOLE_SIZE = 1 << 30


def plant(top):
    """Fills a folder with what a careless copy gets wrong."""
    (top / "dir/deep").mkdir(parents=True)
    (top / "empty").mkdir()
    (top / "locked").mkdir()
    for name in ("file", "tool", "private", "dir/deep/leaf", "locked/file", "odd \n name"):
        (top / name).write_text(f"{name}\n")
    os.link(top / "file", top / "dir/twin")
    for name, target in (("link", "dir/deep/leaf"), ("dangling", "/nowhere"), ("up", "..")):
        (top / name).symlink_to(target)
    with open(top / "sparse", "wb") as file:
        file.seek(HOLE_SIZE // 2)
        file.write(b"island")
        file.truncate(HOLE_SIZE)
    os.mkfifo(top / "fifo")
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(str(top / "socket"))
    for name, mode in (("tool", 0o751), ("private", 0o400), ("locked", 0o555), ("empty", 0o1777)):
        (top / name).chmod(mode)
    for path in [*top.rglob("*"), top]:
        os.utime(path, ns=(LONG_AGO_NS, LONG_AGO_NS), follow_symlinks=False)


def describe(top, with_change_time=False):
    """Each path's mode, time and content. The change time moves on any write at all."""
    described = {}
    for path in [top, *top.rglob("*")]:
        status = path.lstat()
        content = None
        if stat.S_ISLNK(status.st_mode):
            content = os.readlink(path)
        elif stat.S_ISREG(status.st_mode):
            content = path.read_bytes() if status.st_size < HOLE_SIZE else status.st_size
        times = (status.st_mtime_ns, status.st_ctime_ns if with_change_time else None)
        described[str(path.relative_to(top))] = (stat.filemode(status.st_mode), times, content)
    return described


@contextlib.contextmanager
def private_mount(nyxbox, folder, *mount_arguments):
    """Mounts something on `folder`, for this runner's nyxbox alone.

    Yields the path by which the test itself reaches it. The mount lives in a namespace that ends
    with its holder's input, so that not even a killed suite leaves it behind.
    """
    need("root", SUITE_IS_ROOT)
    need("mounts", shutil.which("unshare"))
    script = 'mount "$@" 2>&1 && echo mounted && exec cat'
    command = ["unshare", "--mount", "sh", "-c", script, "sh", *mount_arguments, folder]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        answer = holder.stdout.readline().decode()
        need("mounts", answer == "mounted\n", answer)
        # Entering takes root, so the prefix also does the change of user.
        uid, gid = nyxbox.user.uid, nyxbox.user.gid
        nyxbox.prefix = ["nsenter", f"--target={holder.pid}", "--mount", "--"]
        nyxbox.prefix += ["setpriv", f"--reuid={uid}", f"--regid={gid}", "--clear-groups"]
        nyxbox.prefix += ["env", f"--chdir={nyxbox.workspace}"]
        nyxbox.popen_arguments = {}
        inside = Path(f"/proc/{holder.pid}/root{folder}")
        os.chown(inside, uid, gid)
        yield inside


@contextlib.contextmanager
def reflink_disk(nyxbox):
    """A new XFS file system at `nyxbox.root / "disk"`, as private_mount gives it."""
    need("root", SUITE_IS_ROOT)
    mkfs = need("xfs", shutil.which("mkfs.xfs", path="/usr/sbin:/sbin"))
    need("xfs", os.path.exists("/dev/loop-control"), "there are no loop devices")
    image, folder = nyxbox.root / "disk.img", nyxbox.root / "disk"
    folder.mkdir()
    with open(image, "wb") as file:
        file.truncate(320 << 20)
    subprocess.run([mkfs, "-q", "-m", "reflink=1", image], check=True)
    with private_mount(nyxbox, folder, "-o", "loop", image) as inside:
        yield inside
