"""Bad input names its cause, has the right kind, and runs nothing."""

import json

import pytest

from support import Result


def refused(nyxbox, *flags, **keywords):
    """The message of a config error, which must be the same with and without --json."""
    witness = nyxbox.workspace / "ran"
    result = nyxbox.json(*flags, "--", "touch", witness, **keywords)
    message = result.error("config")
    plain = nyxbox.run(*flags, "--", "touch", witness, text=True, **keywords)
    assert (result.returncode, plain.returncode, plain.stdout) == (125, 125, "")
    assert plain.stderr.startswith("nyxbox: ") and message in plain.stderr
    assert not witness.exists()
    return message


@pytest.mark.parametrize("words", [[], ["--"], ["--", ""]])
def test_no_command(nyxbox, words):
    result = nyxbox.json(*words)
    assert "command" in result.error("config")
    assert result.returncode == 125


@pytest.mark.parametrize("flag", ["--workspace", "--snapshot-from"])
@pytest.mark.parametrize("name", ["absent", "file"])
def test_a_workspace_that_is_not_a_folder(nyxbox, flag, name):
    (nyxbox.outside / "file").touch()
    assert str(nyxbox.outside / name) in refused(nyxbox, flag, nyxbox.outside / name)


def test_the_default_workspace_is_never_home_or_above(nyxbox):
    for folder in ("/", nyxbox.home, nyxbox.home.parent):
        assert "--workspace" in refused(nyxbox, cwd=folder)
    nyxbox.json("-w", ".", "true", cwd=nyxbox.home).ok()


@pytest.mark.parametrize(
    "typed, meant",
    [
        ("--timeot", "--timeout"),
        ("--snapshott", "--snapshot"),
        ("--allow_read", "--allow-read"),
        ("--time", "--timeout"),
        ("--jsno", "--json"),
        ("--max-outptu=1K", "--max-output"),
    ],
)
def test_an_unknown_flag_suggests_the_nearest(nyxbox, typed, meant):
    message = refused(nyxbox, typed)
    assert typed.split("=")[0] in message and meant in message


def test_an_error_before_the_json_flag_is_still_json(nyxbox):
    assert "--memory" in Result(nyxbox("run", "--memory", "x", "--json", "true")).error("config")


@pytest.mark.parametrize(
    "flag, values",
    [
        ("--memory", ["", "lots", "12Q", "-1", "0", "1M1", "1e3", "0x10", "99999999999999999G"]),
        ("--timeout", ["", "soon", "5x", "-1", "0", "0ms", "1..5s", "nan", "inf", "9" * 30]),
        ("--pids", ["0", "1.5", "many", "-3"]),
        ("--max-output", ["K", "-1"]),
        ("--cpu-time", ["0"]),
        ("--scratch", ["0"]),
        ("--allow-port", ["0", "65536", "http"]),
    ],
)
def test_bad_values(nyxbox, flag, values):
    for value in values:
        message = refused(nyxbox, flag, value)
        assert flag in message and (value in message or "zero" in message)


@pytest.mark.parametrize("value", ["", "=value"])
def test_a_variable_without_a_name(nyxbox, value):
    assert "environment variable" in refused(nyxbox, "--env", value)


@pytest.mark.parametrize(
    "flag, typed, meant",
    [
        ("--backend", "birdcag", "birdcage"),
        ("--lane", "quick", "fast"),
        ("--snapshot-mode", "overlayfs", "overlay"),
        ("--require", "private-tmp", "private_tmp"),
    ],
)
def test_a_bad_choice_names_the_good_one(nyxbox, flag, typed, meant):
    message = refused(nyxbox, flag, typed)
    assert typed in message and meant in message


def test_a_flag_without_its_value(nyxbox):
    assert "--timeout" in nyxbox.json("--timeout").error("config")


def test_a_value_for_a_flag_that_takes_none(nyxbox):
    assert "--snapshot" in refused(nyxbox, "--snapshot=false")


@pytest.mark.parametrize("path", ["/etc/passwd", "../outside/f", "a/../../f"])
def test_a_capture_outside_the_workspace(nyxbox, path):
    assert path in refused(nyxbox, "--capture", path)


@pytest.mark.parametrize(
    "narrower", ["--allow-port=8080", "--allow-loopback", "--allow-host=a.test"]
)
def test_the_whole_network_beside_a_narrower_grant(nyxbox, narrower):
    assert "network" in refused(nyxbox, "--allow-network", narrower)


@pytest.mark.parametrize("flag", ["--deny-read", "--deny-write", "--image", "--require"])
def test_what_the_process_backend_cannot_honour(nyxbox, flag):
    value = "all" if flag == "--require" else "."
    message = refused(nyxbox, "--backend", "process", flag, value)
    assert "process" in message or flag in message


def test_a_cgroup_parent_that_is_no_cgroup(nyxbox):
    flags = ["--memory", "64M", "--cgroup-parent", nyxbox.outside]
    assert str(nyxbox.outside) in refused(nyxbox, *flags)
    assert list(nyxbox.outside.iterdir()) == []


def test_a_result_file_that_cannot_be_written_runs_nothing(nyxbox):
    process = nyxbox.run("--result", "absent/r.json", "touch", "ran", text=True)
    assert process.returncode == 125 and "absent/r.json" in process.stderr
    assert not (nyxbox.workspace / "ran").exists()


def test_a_missing_command_without_json(nyxbox):
    process = nyxbox.run("no-such-command", text=True)
    assert (process.returncode, process.stdout) == (127, "")
    assert process.stderr.startswith("nyxbox: ") and "no-such-command" in process.stderr


def test_messages_cannot_drive_a_terminal_or_break_json(nyxbox):
    process = nyxbox.run("--json", b"\x1b[2J\xff")
    assert b"\x1b" not in process.stderr
    assert json.loads(process.stdout)["error"]["kind"] == "spawn"


def test_an_unknown_command_suggests_the_nearest(nyxbox):
    process = nyxbox("docter", text=True)
    assert process.returncode == 125 and "docter" in process.stderr and "doctor" in process.stderr


@pytest.mark.parametrize("path", ["/tmp", "/dev/null", "/dev/pts"])
def test_what_is_the_childs_own_cannot_be_frozen(nyxbox, path):
    assert path in nyxbox.json("--deny-write", path, "true").error("config")
