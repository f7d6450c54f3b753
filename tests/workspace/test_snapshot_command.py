"""`nyxbox snapshot SRC DST`."""

import os
import shutil
import socket
import stat
import subprocess

import pytest

from support import User, need

MIB = 1 << 20


def describe(top):
    """Everything that a copy keeps."""
    found = {}
    for path in [top, *top.rglob("*")]:
        status = path.lstat()
        content = None
        if path.is_symlink():
            content = os.readlink(path)
        elif path.is_file():
            content = (path.read_bytes(), status.st_nlink)
        facts = (status.st_mode, status.st_uid, status.st_gid, status.st_mtime_ns, content)
        found[path.relative_to(top)] = facts
    return found


def fill(top):
    (top / "a b,c:d/\n").mkdir(parents=True)
    (top / "a b,c:d/\n" / os.fsdecode(b"\xff")).write_bytes(os.urandom(300_000))
    (top / "empty").touch()
    (top / "tool").write_text("#!/bin/sh\n")
    (top / "tool").chmod(0o751)
    os.link(top / "tool", top / "a b,c:d/same")
    (top / "dangling").symlink_to("../nowhere")
    (top / "outward").symlink_to("/etc")
    os.mkfifo(top / "fifo", 0o640)
    with open(top / "sparse", "wb") as file:
        for offset in (MIB, 5 * MIB):
            file.seek(offset)
            file.write(b"data")
        file.truncate(9 * MIB)
    for path in top.iterdir():
        os.utime(path, ns=(1, 1_234_567_890_123_456_789), follow_symlinks=False)
    (top / "a b,c:d").chmod(0o555)


def test_copy_is_faithful(nyxbox, user):
    source, copy = nyxbox.workspace, nyxbox.outside / "copy"
    fill(source)
    user.own(source)
    before = describe(source)
    done = nyxbox("snapshot", ".", f"{copy}/", umask=0o077)
    assert (done.returncode, done.stderr) == (0, b"")
    assert done.stdout in (b"copy\n", b"reflink\n", b"clonefile\n")
    assert describe(copy) == before == describe(source)
    assert (copy / "sparse").stat().st_blocks <= (source / "sparse").stat().st_blocks + 256
    assert (copy / "tool").samefile(copy / "a b,c:d/same")
    assert not (copy / "tool").samefile(source / "tool")


def test_socket_is_left_out(nyxbox):
    (nyxbox.workspace / "file").touch()
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(str(nyxbox.workspace / "socket"))
        assert nyxbox("snapshot", ".", "../outside/copy").returncode == 0
    assert os.listdir(nyxbox.outside / "copy") == ["file"]


@pytest.mark.parametrize(
    "operands, cause",
    [
        ([], "SRC and DST"),
        ([".", "a", "b"], "SRC and DST"),
        (["", "../outside/new"], "needs a source"),
        (["absent", "../outside/new"], "'absent': No such file"),
        (["file", "../outside/new"], "'file': Not a directory"),
        ([".", "../outside"], "already exists"),
        ([".", "../outside/dangling"], "already exists"),
        ([".", "../outside/absent/new"], "No such file"),
        ([".", "new"], "inside the source"),
        ([".", "../outside/back/new"], "inside the source"),
    ],
)
def test_bad_operands_make_nothing(nyxbox, operands, cause):
    (nyxbox.workspace / "file").touch()
    (nyxbox.outside / "back").symlink_to(nyxbox.workspace)
    (nyxbox.outside / "dangling").symlink_to("new")
    before = describe(nyxbox.root)
    done = nyxbox("snapshot", *operands, text=True)
    assert (done.returncode, done.stdout) == (125, "")
    assert cause in done.stderr
    assert describe(nyxbox.root) == before


def test_failure_names_the_file_and_leaves_nothing(make_nyxbox):
    nyxbox = make_nyxbox(User.ordinary())
    (nyxbox.workspace / "sub").mkdir()
    (nyxbox.workspace / "sub/closed").touch(mode=0)
    done = nyxbox("snapshot", ".", "../outside/copy", text=True)
    assert done.returncode == 125
    assert "'./sub/closed': Permission denied" in done.stderr
    assert os.listdir(nyxbox.outside) == []


def test_set_id_bits_never_change_hands(nyxbox, user):
    need("root", os.geteuid() == 0)
    tool = nyxbox.workspace / "tool"
    tool.write_text("not a program")
    os.chown(tool, 4321, 4321)
    tool.chmod(0o6755)
    assert nyxbox("snapshot", ".", "../outside/copy").returncode == 0
    status = (nyxbox.outside / "copy/tool").stat()
    expected = (4321, 0o6755) if user.is_root else (user.uid, 0o755)
    assert (status.st_uid, stat.S_IMODE(status.st_mode)) == expected


def test_mount_in_the_source_is_copied(nyxbox):
    need("root", os.geteuid() == 0)
    script = 'mkdir m; mount -t tmpfs none m; echo x >m/f; "$0" snapshot . ../outside/copy'
    done = nyxbox.host(["unshare", "--mount", "sh", "-ec", script, nyxbox.program])
    assert done.returncode == 0, done.stderr
    assert (nyxbox.outside / "copy/m/f").read_text() == "x\n"


REFLINKS = """
mount -o loop "$1/image" "$1/disk" || exit 77
cp -a . "$1/disk/from"
cd "$1/disk"
head -c 20M /dev/urandom >from/large
sync -f .
before=$(stat -f -c %f .)
"$2" snapshot from to
sync -f .
test $(( (before - $(stat -f -c %f .)) * $(stat -f -c %S .) )) -lt 4000000
diff -r --no-dereference -x fifo from to
"$2" run -w from --snapshot --snapshot-mode reflink --json -- rm large >"$1/within"
test -f from/large
"$2" snapshot from "$1/elsewhere"
"""


@pytest.mark.slow
def test_reflink_shares_blocks_on_xfs(nyxbox):
    need("root", os.geteuid() == 0)
    mkfs = need("xfs", shutil.which("mkfs.xfs"))
    fill(nyxbox.workspace)
    (nyxbox.outside / "disk").mkdir()
    with open(nyxbox.outside / "image", "wb") as image:
        image.truncate(320 * MIB)
    subprocess.run([mkfs, "-q", "-m", "reflink=1", image.name], check=True)
    script = ["sh", "-ec", REFLINKS, "sh", nyxbox.outside, nyxbox.program]
    done = nyxbox.host(["unshare", "--mount", *script], text=True)
    need("loop", done.returncode != 77, done.stderr)
    assert (done.returncode, done.stdout) == (0, "reflink\ncopy\n"), done.stderr
    assert '"reflink"' in (nyxbox.outside / "within").read_text()
