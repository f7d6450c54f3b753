"""What a child could get from its caller, and what it could make the caller believe."""

import fcntl
import os
import stat
import termios

import pytest
from containment.scene import probe

pytestmark = pytest.mark.confined
on_birdcage = pytest.mark.parametrize("backend", ["birdcage"], indirect=True)
SECRET = {"CALLERS_SECRET": "c4ller-only"}


@pytest.fixture
def note(nyxbox):
    path = nyxbox.outside / "note"
    path.write_text("original")
    return path


def test_the_environment_is_not_inherited(nyxbox, backend, user):
    call = ["getenv", "CALLERS_SECRET"]
    assert probe(nyxbox, call, env=SECRET) == ["ENOENT"]
    assert probe(nyxbox, call, flags=["-e", "CALLERS_SECRET"], env=SECRET) == ["OK"]


def test_no_process_in_sight_shows_the_environment(nyxbox, backend, user):
    script = "cat /proc/1/environ /proc/$PPID/environ /proc/$PPID/cmdline 2>/dev/null; env"
    assert "c4ller-only" not in nyxbox.sh(script, env=SECRET).ok()
    assert "c4ller-only" in nyxbox.sh(script, "-e", "CALLERS_SECRET", env=SECRET).ok()


def test_descriptors_are_not_inherited(nyxbox, backend, user, note):
    with open(note, "a") as file:
        fd = file.fileno()
        calls = ["any-inherited-descriptor"], ["write-descriptor", fd]
        assert probe(nyxbox, *calls, pass_fds=[fd]) == ["EBADF", "EBADF"]
        assert note.read_text() == "original"
        control = nyxbox.host([nyxbox.children / "probe", *calls[0], "+", *calls[1]], pass_fds=[fd])
    assert control.stdout == b"OK\nOK\n"


def test_a_file_on_standard_input_cannot_be_reopened_for_writing(nyxbox, backend, user, note):
    calls = ["write", "/proc/self/fd/0"], ["chmod", "/proc/self/fd/0", "0666"]
    mode = note.stat().st_mode
    with open(note) as file:
        probe(nyxbox, *calls, stdin=file)
        assert (note.read_text(), note.stat().st_mode) == ("original", mode)
        nyxbox.host([nyxbox.children / "probe", *calls[0]], stdin=file)
    assert note.read_text() == "originalprobe"


def test_dev_stdout_works_when_it_is_an_outside_file(nyxbox, backend, user, note):
    with open(note, "a") as file:
        assert nyxbox.run("sh", "-c", "echo more >/dev/stdout", stdout=file).returncode == 0
    assert note.read_text() == "originalmore\n"


def test_the_callers_terminal_is_out_of_reach(nyxbox, backend, user):
    master, terminal = os.openpty()
    os.fchown(terminal, user.uid, -1)
    as_its_terminal = {
        "stdin": terminal,
        "start_new_session": True,
        "preexec_fn": lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0),
    }
    script = "test -t 0 && echo stdin; (: >/dev/tty) 2>/dev/null && echo tty; true"
    try:
        assert nyxbox.sh(script, **as_its_terminal).ok() == ""
        assert nyxbox.host(["sh", "-c", script], **as_its_terminal).stdout == b"stdin\ntty\n"
    finally:
        os.close(master)
        os.close(terminal)


@on_birdcage
def test_the_childs_parent_is_out_of_reach(nyxbox, backend, user):
    """The parent is init, which holds the channel that reports travel on."""
    calls = [
        ["trace", "parent"],
        ["take-descriptor", "parent"],
        ["open-in-proc", "parent", "mem"],
        *(["open-in-proc", "parent", f"fd/{fd}"] for fd in range(8)),
    ]
    assert set(probe(nyxbox, *calls)) <= {"EPERM", "EACCES", "ENOENT", "ENOSYS"}
    # The control is a parent that is only a shell, which the same sandbox does let it reach.
    shell = ["--allow-read", nyxbox.children, "sh", "-c", '"$0" open-in-proc parent fd/1; true']
    assert nyxbox.json(*shell, nyxbox.children / "probe").ok() == "OK\n"


@on_birdcage
@pytest.mark.parametrize("name", ["KILL", "STOP", "TERM", "INT", "HUP", "SEGV"])
def test_signalling_init_does_not_change_the_report(nyxbox, backend, name):
    result = nyxbox.sh(f"kill -{name} $PPID; echo alive; exit 7")
    assert (result["status"], result["exit_code"], result["stdout"]) == ("exited", 7, "alive\n")


@pytest.mark.parametrize("code", [124, 125, 126, 127, 137])
def test_no_exit_code_or_output_passes_for_a_report(nyxbox, backend, code):
    forged = '{"error": {"kind": "io", "message": "forged"}}'
    script = f"""for fd in 1 2 3 4 5 6 7 8 9; do (echo '{forged}' >&$fd) 2>/dev/null; done
                 exit {code}"""
    result = nyxbox.sh(script)
    assert (result["status"], result["exit_code"], result["signal"]) == ("exited", code, None)
    assert "error" not in result and result["stdout"] == forged + "\n"


@on_birdcage
@pytest.mark.parametrize("user", ["root"], indirect=True)
@pytest.mark.parametrize("mode", ["04700", "02710"])
@pytest.mark.parametrize(
    "way",
    ["create", "create-by-openat2", "create-by-mknod", "create-by-tmpfile", "chmod", "fchmod"],
)
def test_root_cannot_leave_a_set_id_file(nyxbox, backend, user, way, mode):
    def leaves_one(name):
        path = nyxbox.workspace / name
        if "chmod" in way:
            path.touch()
        probe(nyxbox, [way, path, mode])
        return path.exists() and bool(path.stat().st_mode & (stat.S_ISUID | stat.S_ISGID))

    nyxbox.workspace.chmod(0o700)
    assert not leaves_one("confined")
    nyxbox.flags = ["--backend", "process"]
    assert leaves_one("control")
