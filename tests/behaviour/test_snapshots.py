"""A snapshot looks like its source, and the source is never written."""

import os
import sys

import pytest

from support import need, trees
from support.users import SUITE_IS_ROOT

LISTING = r"find . ! -type s -printf '%p %M %T@ %l\0' | LC_ALL=C sort -z"
VANDAL = (
    "echo x >>file; chmod 777 tool; touch private; : >dir/twin; rm link; mv dir moved;"
    "chmod u+w locked; rm -r locked empty; mkdir new; echo x >new/f; chmod 0 new; ls -d moved"
)


@pytest.fixture(params=["auto", "copy"])
def snapshot(request):
    return ["--snapshot", "--snapshot-mode", request.param]


@pytest.fixture
def source(nyxbox):
    trees.plant(nyxbox.workspace)
    nyxbox.user.own(nyxbox.workspace)
    return nyxbox.workspace


def need_overlay(nyxbox, backend):
    if backend != "birdcage" or sys.platform == "darwin":
        pytest.skip(f"{backend} promises no overlay here")
    result = nyxbox.json("--snapshot", "--snapshot-mode", "overlay", "true")
    need("overlay", "error" not in result, str(result))


@pytest.mark.core
def test_the_source_is_never_written(nyxbox, source, snapshot):
    before = trees.describe(source, with_change_time=True)
    assert nyxbox.sh(f"set -e; {VANDAL}", *snapshot).ok() == "moved\n"
    assert trees.describe(source, with_change_time=True) == before


def test_modes_times_and_links_are_kept(nyxbox, source, snapshot):
    expected = nyxbox.host(["sh", "-c", LISTING], text=True).stdout
    need("gnu-find", "./dir/deep/leaf" in expected)
    assert nyxbox.sh(LISTING, *snapshot).ok().split("\0") == expected.split("\0")


def test_holes_are_kept(nyxbox, source, snapshot):
    script = f"du -k sparse | cut -f1; tail -c +{trees.HOLE_SIZE // 2 + 1} sparse | head -c 6"
    kibibytes, content = nyxbox.sh(script, *snapshot).ok().split()
    assert int(kibibytes) < 4096 and content == "island"


def test_a_copy_keeps_hard_links(nyxbox, source):
    result = nyxbox.sh("echo x >file; cat dir/twin", "--snapshot", "--snapshot-mode", "copy")
    assert (result.ok(), result["snapshot_mode"]) == ("x\n", "copy")


def test_each_run_starts_afresh(nyxbox, source, snapshot):
    for _ in range(2):
        assert nyxbox.sh("echo x >>file; cat file", *snapshot).ok() == "file\nx\n"


def test_it_appears_at_its_sources_path_or_a_gap_says_otherwise(nyxbox, backend, source, snapshot):
    result = nyxbox.sh('pwd; echo "$NYX_WORKSPACE"', *snapshot)
    cwd, named = result.ok().splitlines()
    assert cwd == named
    assert (cwd != str(source)) == ("workspace_path" in result["gaps"])


@pytest.mark.confined
def test_the_sources_path_never_leads_to_the_source(nyxbox, source, snapshot):
    flags = [*snapshot, "--allow-write", source / "dir"]
    result = nyxbox.sh(f"echo x >{source}/dir/new; echo x >{source}/file; cat file", *flags)
    assert result.ok() == ("file\n" if "workspace_path" in result["gaps"] else "x\n")
    assert (source / "file").read_text() == "file\n" and not (source / "dir/new").exists()


def test_snapshot_from_overrides_the_workspace(nyxbox, source):
    flags = ["-w", nyxbox.outside, "--snapshot-from", source, "--cwd", "dir"]
    assert nyxbox.sh("cat deep/leaf && rm -r deep", *flags).ok() == "dir/deep/leaf\n"
    assert (source / "dir/deep/leaf").exists()


@pytest.mark.parametrize("old, new", [("dir", "moved"), ("dir", "empty"), ("dir/deep", "empty/d")])
def test_a_directory_of_the_source_can_be_renamed(nyxbox, source, snapshot, old, new):
    script = f"{nyxbox.children}/actor rename {old} {new} && ! test -e {old} && "
    script += f"find {new} -name leaf -exec cat {{}} +"
    assert nyxbox.sh(script, *snapshot, "--allow-read", nyxbox.children).ok() == "dir/deep/leaf\n"


def test_a_removed_directory_comes_back_empty(nyxbox, source, snapshot):
    assert nyxbox.sh("rm -r dir && mkdir dir && ls -A dir", *snapshot).ok() == ""


def test_a_tree_deeper_than_any_path_is_removed(nyxbox, snapshot):
    script = f"for i in $(seq 30); do mkdir {'d' * 200} && cd -P {'d' * 200} || exit; done"
    nyxbox.json(*snapshot, "bash", "-c", script).ok()
    nyxbox.assert_nothing_left()


def test_a_source_that_holds_tmpdir_is_not_copied_into_itself(nyxbox, snapshot):
    (nyxbox.workspace / "tmp").mkdir()
    (nyxbox.workspace / "file").write_text("x")
    env = {"TMPDIR": str(nyxbox.workspace / "tmp")}
    assert nyxbox.sh("find . -name file", *snapshot, env=env).ok() == "./file\n"
    assert list((nyxbox.workspace / "tmp").iterdir()) == []


def test_auto_takes_an_overlay(nyxbox, backend):
    need_overlay(nyxbox, backend)
    assert nyxbox.json("--snapshot", "true")["snapshot_mode"] == "overlay"


@pytest.mark.parametrize("owner", [(4321, -1), (-1, 4321)], ids=["user", "group"])
def test_a_source_of_another_owner_can_be_written(nyxbox, owner):
    need("root", SUITE_IS_ROOT)
    folder = nyxbox.workspace / "dir"
    folder.mkdir()
    nyxbox.user.own(folder)
    for path in (nyxbox.workspace, folder):
        os.chown(path, *owner)
        path.chmod(0o777)
    assert nyxbox.sh("echo new >dir/file; cat dir/file", "--snapshot").ok() == "new\n"
    assert list(folder.iterdir()) == []


def test_a_mount_in_the_source_is_seen(nyxbox):
    (nyxbox.workspace / "mounted").mkdir()
    with trees.private_mount(nyxbox, nyxbox.workspace / "mounted", "-t", "tmpfs", "none") as inside:
        (inside / "file").write_text("old\n")
        nyxbox.user.own(inside)
        result = nyxbox.sh("echo new >>mounted/file; cat mounted/file", "--snapshot")
        assert (result.ok(), result["snapshot_mode"]) == ("old\nnew\n", "copy")
        assert (inside / "file").read_text() == "old\n"


def test_reflink(nyxbox):
    disk = nyxbox.root / "disk"
    with trees.reflink_disk(nyxbox) as inside:
        for name in ("source", "tmp"):
            (inside / name).mkdir()
        trees.plant(inside / "source")
        nyxbox.user.own(inside)
        before = trees.describe(inside / "source", with_change_time=True)
        flags = ["--snapshot-from", disk / "source", "--snapshot-mode", "reflink"]
        result = nyxbox.sh(f"set -e; cat file; {VANDAL}", *flags, env={"TMPDIR": f"{disk}/tmp"})
        assert (result.ok(), result["snapshot_mode"]) == ("file\nmoved\n", "reflink")
        assert trees.describe(inside / "source", with_change_time=True) == before


@pytest.mark.skipif(sys.platform != "darwin", reason="clonefile is macOS's")
@pytest.mark.parametrize("mode", ["auto", "clonefile"])
def test_clonefile(nyxbox, source, mode):
    before = trees.describe(source, with_change_time=True)
    result = nyxbox.sh(f"set -e; cat file; {VANDAL}", "--snapshot", "--snapshot-mode", mode)
    assert (result.ok(), result["snapshot_mode"]) == ("file\nmoved\n", "clonefile")
    assert trees.describe(source, with_change_time=True) == before


@pytest.mark.skipif(sys.platform != "darwin", reason="these locks are macOS's")
@pytest.mark.parametrize("lock", ["chflags uchg", "/bin/chmod +a 'everyone deny delete,list'"])
def test_what_the_child_locked_is_removed(nyxbox, snapshot, lock):
    result = nyxbox.sh(f"mkdir d && touch d/f && {lock} d/f d", *snapshot)
    assert (result.ok(), result["warnings"]) == ("", [])


def test_reflink_is_not_quietly_a_copy(nyxbox):
    with trees.private_mount(nyxbox, nyxbox.outside, "-t", "tmpfs", "none") as inside:
        (inside / "file").write_text("x")
        flags = ["--snapshot-from", nyxbox.outside, "--snapshot-mode", "reflink"]
        assert "cannot share the blocks" in nyxbox.json(*flags, "true").error("workspace")


def test_an_unreadable_file_fails_a_copy(nyxbox, user):
    (nyxbox.workspace / "sealed").touch(0o000)
    result = nyxbox.json("--snapshot", "--snapshot-mode", "copy", "true")
    if user.is_root:
        result.ok()
    else:
        assert "sealed" in result.error("workspace")
    assert os.listdir(nyxbox.workspace) == ["sealed"]
