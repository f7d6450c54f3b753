"""`nyxbox snapshot SRC DST`."""

import os

import pytest

from support import trees

pytestmark = pytest.mark.usefixtures("user")


def assert_copied(source, copy):
    expected = trees.describe(source)
    del expected["socket"]
    assert trees.describe(copy) == expected
    assert (copy / "file").samefile(copy / "dir/twin") and not (copy / "file").samefile(
        source / "file"
    )
    assert (copy / "sparse").stat().st_blocks < 8192


def test_a_copy_keeps_everything(nyxbox):
    trees.plant(nyxbox.workspace)
    process = nyxbox("snapshot", ".", "../outside/copy", text=True, umask=0o077)
    assert (process.returncode, process.stderr) == (0, "")
    assert process.stdout in ("copy\n", "reflink\n", "clonefile\n")
    assert_copied(nyxbox.workspace, nyxbox.outside / "copy")


def test_a_reflink_shares_the_blocks(nyxbox):
    disk = nyxbox.root / "disk"
    with trees.reflink_disk(nyxbox) as inside:
        (inside / "source").mkdir()
        (inside / "source/big").write_bytes(b"x" * (32 << 20))
        trees.plant(inside / "source")
        nyxbox.user.own(inside)
        before = os.statvfs(inside)
        assert nyxbox("snapshot", disk / "source", disk / "copy").stdout == b"reflink\n"
        assert (before.f_bfree - os.statvfs(inside).f_bfree) * before.f_frsize < 8 << 20
        assert_copied(inside / "source", inside / "copy")
        assert nyxbox("snapshot", disk / "source", nyxbox.outside / "other").stdout == b"copy\n"


def test_a_full_disk_leaves_no_half_copy(nyxbox):
    (nyxbox.workspace / "big").write_bytes(b"x" * (2 << 20))
    with trees.private_mount(nyxbox, nyxbox.outside, "-t", "tmpfs", "-o", "size=1m", "x") as inside:
        process = nyxbox("snapshot", ".", nyxbox.outside / "copy", text=True)
        assert process.returncode == 125 and "No space" in process.stderr
        assert list(inside.iterdir()) == []


@pytest.mark.parametrize(
    "operands, named",
    [
        (["absent", "copy"], "absent"),
        (["source/file", "copy"], "source/file"),
        (["source", "taken"], "taken"),
        (["source", "absent/copy"], "absent"),
        (["source", "source/inner"], "source/inner"),
        (["source"], "DST"),
    ],
)
def test_bad_operands_change_nothing(nyxbox, operands, named):
    for name in ("source", "taken"):
        (nyxbox.workspace / name).mkdir()
        (nyxbox.workspace / name / "file").write_text(name)
    before = sorted(nyxbox.workspace.rglob("*"))
    process = nyxbox("snapshot", *operands, text=True)
    assert (process.returncode, process.stdout) == (125, "")
    assert process.stderr.startswith("nyxbox: ") and named in process.stderr
    assert sorted(nyxbox.workspace.rglob("*")) == before
