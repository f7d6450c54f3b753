"""A workspace works wherever it is, whatever it is called, and as a snapshot too."""

import os
import tempfile
from pathlib import Path

import pytest

pytestmark = [
    pytest.mark.usefixtures("user", "backend"),
    pytest.mark.parametrize("backend", ["birdcage"], indirect=True),
]

VIEWS = {
    "direct": [],
    "snapshot": ["--snapshot"],
    "copy": ["--snapshot", "--snapshot-mode", "copy"],
}
views = pytest.mark.parametrize("view", VIEWS)
GIT = "git -c user.name=a -c user.email=a@example.org"
REPOSITORY = f"git init -q; mkdir -p d/e; echo x >d/e/f; git add .; {GIT} commit -qm first"


def prepare(nyxbox, script):
    done = nyxbox.host(["sh", "-ec", script])
    assert done.returncode == 0, done.stderr


def check_works(nyxbox, view, folder, *flags, **keywords):
    (folder / "in").write_text("given\n")
    result = nyxbox.sh("cat in && echo made >out && pwd -P", *VIEWS[view], *flags, **keywords)
    text, _, place = result.ok().partition("\n")
    assert text == "given"
    assert place == f"{folder}\n" or "workspace_path" in result["gaps"]
    assert (folder / "out").exists() == (view == "direct")


@views
@pytest.mark.parametrize("name", ["a b,c:d=e", "back\\slash \"'$*\n", "-zoë"])
def test_odd_name(nyxbox, view, name):
    (nyxbox.workspace / name).mkdir()
    check_works(nyxbox, view, nyxbox.workspace / name, f"--workspace={name}")


@views
def test_reached_through_a_link(nyxbox, view):
    link = nyxbox.outside / "link"
    link.symlink_to(nyxbox.workspace)
    check_works(nyxbox, view, nyxbox.workspace, "-w", link)
    check_works(nyxbox, view, nyxbox.workspace, cwd=link, env={"PWD": str(link)})


@views
@pytest.mark.parametrize("parent", ["/tmp", "/dev/shm"])
def test_beneath_a_private_folder(nyxbox, user, view, parent):
    with tempfile.TemporaryDirectory(dir=parent) as name:
        user.own(name)
        check_works(nyxbox, view, Path(name).resolve(), cwd=name)


@views
def test_folders_can_be_renamed(nyxbox, view):
    prepare(nyxbox, f"{REPOSITORY}; mkdir -p p/q; echo y >p/q/r")
    script = f"""set -e
        git mv d moved; {GIT} commit -qm second; git ls-files
        python3 -c 'import os; os.rename("p/q", "q"); os.rename("p", "q/p")'; cat q/r; ls q"""
    assert nyxbox.sh(script, *VIEWS[view]).ok() == "moved/e/f\ny\np\nr\n"
    kept = [".git", "moved", "q"] if view == "direct" else [".git", "d", "p"]
    assert sorted(os.listdir(nyxbox.workspace)) == kept


@views
def test_linked_worktree_works_or_names_its_grant(nyxbox, view):
    prepare(nyxbox, f"cd ../outside; {REPOSITORY}; git worktree add -q ../ws")
    command = [*VIEWS[view], "--", "git", "log", "--format=%s"]
    done = nyxbox.run(*command, text=True)
    if done.returncode != 0:
        assert "--allow-" in done.stderr and f"{nyxbox.outside}/.git" in done.stderr
        done = nyxbox.run("--allow-read", nyxbox.outside / ".git", *command, text=True)
    assert (done.returncode, done.stdout) == (0, "first\n")


def test_linked_worktree_commits_with_a_write_grant(nyxbox):
    prepare(nyxbox, f"cd ../outside; {REPOSITORY}; git worktree add -q ../ws")
    commit = f"{GIT} commit -q --allow-empty -m second"
    assert nyxbox.sh(commit)["exit_code"] != 0
    nyxbox.sh(commit, "--allow-write", nyxbox.outside / ".git").ok()
    assert nyxbox.host(["git", "log", "--format=%s"]).stdout == b"second\nfirst\n"
