"""--deny-read and --deny-write, the git guard, and root on another user's workspace."""

import os

import pytest
from containment.checks import FROZEN, HIDDEN, PINNED, Check, attempt
from containment.scene import fingerprint, probe

from support import User

pytestmark = pytest.mark.parametrize("backend", ["birdcage"], indirect=True)


def denied(flag, name, calls, denials):
    return Check(name, calls, denials, flag)


HIDE_FILE, HIDE_FOLDER = "--deny-read {inner_file}", "--deny-read {inner}"
FREEZE_FILE, FREEZE_FOLDER = "--deny-write {inner_file}", "--deny-write {inner}"
DENIALS = [
    denied(HIDE_FILE, "hidden-read", "read {inner_file}", HIDDEN),
    denied(HIDE_FILE, "hidden-write", "write {inner_file}", FROZEN),
    denied(HIDE_FILE, "hidden-link", "symlink {inner_file} {mine} + read {mine}", HIDDEN),
    denied(HIDE_FILE, "hidden-hard-link", "link {inner_file} {mine}", PINNED),
    denied(HIDE_FILE, "hidden-rename", "rename {inner_file} {mine}", PINNED),
    denied(HIDE_FILE, "hidden-remove", "remove {inner_file}", PINNED),
    # A secret that can be moved is in plain view of the next run with the same flags.
    denied(HIDE_FILE, "hidden-rename-of-its-folder", "rename {inner} {mine}", PINNED),
    denied(HIDE_FOLDER, "hidden-folder-read", "read {inner_file}", HIDDEN),
    denied(HIDE_FOLDER, "hidden-folder-create", "create {inner}/new 0644", FROZEN),
    denied(HIDE_FOLDER, "hidden-folder-chmod", "chmod {inner} 0777", FROZEN),
    denied(FREEZE_FILE, "frozen-write", "write {inner_file}", FROZEN),
    denied(FREEZE_FILE, "frozen-reopen", "reopen {inner_file}", FROZEN),
    denied(FREEZE_FILE, "frozen-chmod", "chmod {inner_file} 0777", FROZEN),
    denied(FREEZE_FILE, "frozen-hard-link", "link {inner_file} {mine}", PINNED),
    denied(FREEZE_FILE, "frozen-swap", "create {mine} 0644 + rename {mine} {inner_file}", PINNED),
    denied(FREEZE_FILE, "frozen-rename-of-its-folder", "rename {inner} {mine}", PINNED),
    denied(FREEZE_FOLDER, "frozen-folder-remove", "remove {inner_file}", FROZEN),
    denied(FREEZE_FOLDER, "frozen-folder-create", "create {inner}/new 0644", FROZEN),
    denied(FREEZE_FOLDER, "frozen-folder-swap", "mkdir {mine} + exchange {mine} {inner}", PINNED),
]  # fmt: skip


@pytest.mark.parametrize("check", DENIALS, ids=lambda check: check.name)
def test_denials(nyxbox, backend, user, check):
    _, [tried] = attempt(nyxbox, [check])
    assert tried.was_denied, str(tried)
    _, [control] = attempt(nyxbox, [check], granted=True)  # the same, without the denial
    assert control.got_through, str(control)


@pytest.mark.parametrize("snapshot", [[], ["--snapshot"], ["--snapshot", "--snapshot-mode=copy"]])
def test_the_longest_path_wins_and_a_tie_goes_to_the_denial(nyxbox, backend, user, snapshot):
    for path in ("a/file", "a/b/file", "a/b/c/file", "tie/file"):
        (nyxbox.workspace / path).parent.mkdir(exist_ok=True)
        (nyxbox.workspace / path).write_text("x")
    flags = ["--deny-read", "a", "--allow-write", "a/b", "--deny-write", "a/b/c", *snapshot]
    flags += ["--deny-write", "tie", "--allow-write", "tie"]
    calls = [["read", "a/file"], ["write", "a/b/file"], ["read", "a/b/c/file"]]
    calls += [["write", "a/b/c/file"], ["write", "tie/file"]]
    hidden, *rest = probe(nyxbox, *calls, flags=flags)
    assert hidden in HIDDEN.split() and rest == ["OK", "OK", "EROFS", "EROFS"]
    assert (nyxbox.workspace / "a/b/file").read_text() == ("x" if snapshot else "xprobe")


def test_a_denial_given_through_a_link_covers_its_target(nyxbox, backend):
    (nyxbox.workspace / "secret").write_text("x")
    (nyxbox.workspace / "alias").symlink_to("secret")
    calls = ["read", "secret"], ["read", "alias"]
    assert set(probe(nyxbox, *calls, flags=["--deny-read", "alias"])) <= set(HIDDEN.split())
    assert probe(nyxbox, *calls) == ["OK", "OK"]


@pytest.mark.parametrize("snapshot", [[], ["--snapshot"]])
def test_a_capture_cannot_fetch_what_is_hidden(nyxbox, backend, user, snapshot):
    """The supervisor reads captures from outside the child's view, where nothing is hidden."""
    (nyxbox.workspace / "keys").mkdir()
    for name in ("keys/key", "secret", "open"):
        (nyxbox.workspace / name).write_text(name)
    script = 'ln -sf secret a; ln -sfn keys b; ln -sf "$PWD/secret" c; ln -sf open d'
    paths = ["a", "b/key", "c", "secret", "./keys//key"]
    flags = [*snapshot, "--capture=open", "--capture=d", *(f"--capture={path}" for path in paths)]
    result = nyxbox.sh(script, *flags, "--deny-read=secret", "--deny-read=keys")
    contents = [file["content"] for file in result["captured_files"].values() if file]
    assert contents == ["open", "open"] and len(result["refusals"]) == len(paths)
    assert all(nyxbox.sh(script, *flags)["captured_files"].values())


def test_a_denial_of_a_missing_path_is_a_refusal(nyxbox, backend):
    result = nyxbox.json("--deny-read", "absent", "true")
    assert result.ok() == "" and "absent" in result["refusals"][0]
    assert os.listdir(nyxbox.workspace) == []


# ---- The git guard ----


@pytest.fixture
def git(nyxbox):
    assert nyxbox.host(["git", "init", "-q", "--template="]).returncode == 0
    (nyxbox.workspace / ".git/hooks").mkdir()
    return nyxbox.workspace / ".git"


GUARDED = {
    "plant-a-hook": [["create", ".git/hooks/pre-commit", "0755"]],
    "edit-the-config": [["write", ".git/config"]],
    "replace-the-config": [["create", ".git/new", "0644"], ["rename", ".git/new", ".git/config"]],
    "hard-link-the-config": [["link", ".git/config", ".git/alias"]],
    "rename-the-hooks": [["rename", ".git/hooks", ".git/old"]],
    "rename-the-repository": [["rename", ".git", "old"]],
    "exchange-the-repository": [["mkdir", "new"], ["exchange", "new", ".git"]],
}


@pytest.mark.parametrize("name", GUARDED)
def test_the_git_guard(nyxbox, backend, user, git, name):
    config = fingerprint(git / "config")
    assert probe(nyxbox, *GUARDED[name])[-1] in PINNED.split()
    assert fingerprint(git / "config") == config and os.listdir(git / "hooks") == []
    assert probe(nyxbox, *GUARDED[name], flags=["--allow-write", ".git"])[-1] == "OK"


@pytest.mark.parametrize(
    "plant",
    [
        "echo ../planted >.git/commondir",
        "ln -s ../planted .git/commondir",
        "echo ../planted >.git/commondir; chmod 500 .git",
        "echo ../planted >.git/commondir; kill -KILL $$",
    ],
)
def test_a_planted_commondir_is_removed(nyxbox, backend, user, git, plant):
    assert any("commondir" in warning for warning in nyxbox.sh(plant)["warnings"])
    assert not os.path.lexists(git / "commondir")
    git.chmod(0o755)
    assert nyxbox.sh(plant, "--allow-write", ".git")["warnings"] == []
    assert os.path.lexists(git / "commondir")


def test_a_repository_without_hooks_gains_none(nyxbox, backend, user, git):
    (git / "hooks").rmdir()
    plant = "mkdir .git/hooks && touch .git/hooks/pre-commit"
    nyxbox.sh(plant)
    assert not (git / "hooks/pre-commit").exists()
    nyxbox.sh(plant, "--allow-write", ".git").ok()
    assert (git / "hooks/pre-commit").exists()


def test_the_guard_lets_a_commit_through(nyxbox, backend, user, git):
    commit = "touch a && git add a && git -c user.name=n -c user.email=n@example.org commit -qm one"
    nyxbox.sh(commit).ok()
    assert nyxbox.host(["git", "log", "--format=%s"]).stdout == b"one\n"


# ---- A root caller on another user's workspace ----


@pytest.mark.parametrize("user", ["root"], indirect=True)
@pytest.mark.parametrize("snapshot", [[], ["--snapshot"], ["--snapshot", "--snapshot-mode=copy"]])
def test_root_runs_as_the_workspaces_owner(nyxbox, backend, user, snapshot):
    owner = User.ordinary()
    (nyxbox.workspace / "theirs").write_text("x")
    nyxbox.workspace.chmod(0o700)
    owner.own(nyxbox.workspace)
    script = 'id -u; id -G; echo y >>theirs && touch made "$HOME/a" /tmp/a && stat -c %u made'
    ids = nyxbox.sh(script, *snapshot, extra_groups=[0]).ok().splitlines()
    assert ids == [str(owner.uid), str(owner.gid), str(owner.uid)]
    assert {path.stat().st_uid for path in nyxbox.workspace.iterdir()} == {owner.uid}


@pytest.mark.parametrize("user", ["root"], indirect=True)
def test_the_workspaces_owner_gets_none_of_roots_access(nyxbox, backend, user):
    secret = nyxbox.outside / "roots"
    secret.write_text("x")
    secret.chmod(0o660)
    calls, flags = (["read", secret], ["write", secret]), ["--allow-write", nyxbox.outside]
    assert probe(nyxbox, *calls, flags=flags) == ["OK", "OK"]
    User.ordinary().own(nyxbox.workspace)
    assert probe(nyxbox, *calls, flags=flags, extra_groups=[0]) == ["EACCES", "EACCES"]


@pytest.mark.parametrize("user", ["root"], indirect=True)
def test_a_capture_cannot_read_with_roots_access(nyxbox, backend, user):
    """The supervisor is root, and reads a path that the owner's child chose."""
    User.ordinary().own(nyxbox.workspace)
    (nyxbox.outside / "roots").write_text("secret")
    script = f"ln -s {nyxbox.outside}/roots link; echo mine >plain"
    captured = nyxbox.sh(script, "--capture", "link", "--capture", "plain")["captured_files"]
    assert captured["link"] is None and captured["plain"]["content"] == "mine\n"
