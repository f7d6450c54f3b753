"""How a child's end is reported."""

import json
import signal

import pytest

RESULT_KEYS = {
    *("backend", "backend_reason", "isolation", "gaps"),
    *("status", "exit_code", "signal", "limit", "contained"),
    *("stdout", "stdout_bytes", "stdout_truncated", "stderr", "stderr_bytes", "stderr_truncated"),
    *("duration_ms", "cpu_ms", "peak_memory_bytes", "accounting"),
    *("refusals", "warnings", "snapshot_mode", "captured_files"),
}


def ending(result):
    return result["status"], result["exit_code"], result["signal"], result.returncode


@pytest.mark.core
def test_a_clean_run_gives_the_whole_result(nyxbox, backend):
    result = nyxbox.sh("echo hi")
    assert result.ok() == "hi\n"
    assert set(result) >= RESULT_KEYS
    assert (result["backend"], result["backend_reason"]) == (backend, f"pinned to {backend}")
    assert bool(result["isolation"]) == (backend != "process")
    assert (result["signal"], result["limit"], result["contained"]) == (None, None, False)
    assert (result["stdout_bytes"], result["stdout_truncated"]) == (3, False)
    assert (result["stderr"], result["stderr_bytes"], result["stderr_truncated"]) == ("", 0, False)
    assert result["duration_ms"] > 0
    assert result["accounting"] in ("cgroup", "sampled", "rusage")
    assert (result["refusals"], result["captured_files"]) == ([], {})
    assert result["snapshot_mode"] is None
    assert not {"error", "changes", "change_set", "denials", "stdout_base64"} & set(result)


def test_a_clean_run_prints_nothing_of_its_own(nyxbox):
    process = nyxbox.run("true")
    assert (process.returncode, process.stdout, process.stderr) == (0, b"", b"")


@pytest.mark.parametrize("code", [1, 124, 125, 127, pytest.param(139, marks=pytest.mark.core), 255])
def test_an_exit_code_is_never_taken_for_anything_else(nyxbox, code):
    result = nyxbox.sh(f"exit {code}")
    assert ending(result) == ("exited", code, None, code)
    assert result["contained"] and "error" not in result


def test_the_exit_code_passes_through_without_json(nyxbox):
    assert nyxbox.run("sh", "-c", "exit 42").returncode == 42


@pytest.mark.parametrize("name", [pytest.param("SEGV", marks=pytest.mark.core), "KILL", "TERM"])
def test_a_fatal_signal(nyxbox, name):
    number = signal.Signals[f"SIG{name}"]
    result = nyxbox.sh(f"kill -{name} $$")
    assert ending(result) == ("signaled", None, number, 128 + number)
    assert result["contained"] and result["limit"] is None


def test_abort_is_signal_6(nyxbox):
    assert ending(nyxbox.json(*nyxbox.child("actor", "abort"))) == ("signaled", None, 6, 134)


def test_an_orphans_status_is_not_the_childs(nyxbox):
    assert nyxbox.sh("(sh -c 'exit 9' &) | cat; exit 3")["exit_code"] == 3


@pytest.mark.core
def test_a_command_that_is_not_found(nyxbox):
    result = nyxbox.json("no-such-command")
    assert "no-such-command" in result.error("spawn")
    assert result.returncode == 127


@pytest.mark.parametrize("path", ["./plain", "./folder"])
def test_a_command_that_cannot_be_executed(nyxbox, path):
    (nyxbox.workspace / "plain").write_text("#!/bin/sh\n")
    (nyxbox.workspace / "folder").mkdir()
    result = nyxbox.json(path)
    assert path in result.error("spawn")
    assert result.returncode == 126


def test_the_result_file_is_written_while_the_streams_stay_live(nyxbox):
    path = nyxbox.outside / "result.json"
    path.write_text("stale " * 1000)
    process = nyxbox.run("--result", path, "sh", "-c", "echo out; echo err >&2; exit 3")
    assert (process.returncode, process.stdout, process.stderr) == (3, b"out\n", b"err\n")
    result = json.loads(path.read_text())
    assert (result["status"], result["exit_code"], result["stdout_bytes"]) == ("exited", 3, 4)


def test_the_result_file_holds_an_error_too(nyxbox):
    path = nyxbox.outside / "result.json"
    assert nyxbox.run("--result", path, "no-such-command").returncode == 127
    assert json.loads(path.read_text())["error"]["kind"] == "spawn"


def test_a_child_cannot_redirect_the_result_file(nyxbox):
    victim = nyxbox.outside / "victim"
    victim.write_text("untouched")
    script = f"rm -f result.json; ln -s {victim} result.json && echo planted"
    assert nyxbox.run("--result", "result.json", "sh", "-c", script).stdout == b"planted\n"
    assert victim.read_text() == "untouched"


@pytest.mark.parametrize(
    "plant, name",
    [
        ("ln -s ../outside/victim r", "r"),
        ("ln -s ../outside/absent r", "r"),
        ("ln -s ../outside r", "r/victim"),
        ("mkfifo r", "r"),
    ],
    ids=["link", "dangling", "folder", "fifo"],
)
def test_an_earlier_child_cannot_redirect_the_result_file(nyxbox, plant, name):
    victim = nyxbox.outside / "victim"
    victim.write_text("untouched")
    assert nyxbox.host(["sh", "-c", plant]).returncode == 0
    assert "a child could have" in nyxbox.json("--result", name, "true").error("config")
    assert (list(nyxbox.outside.iterdir()), victim.read_text()) == ([victim], "untouched")


def test_the_result_file_may_be_the_callers_own_link(nyxbox):
    (nyxbox.outside / "link").symlink_to("target")
    assert nyxbox.run("--result", nyxbox.outside / "link", "true").returncode == 0
    assert json.loads((nyxbox.outside / "target").read_text())["exit_code"] == 0


@pytest.mark.parametrize("script", ["rm r", "rm r; echo forged >r", "rm r; ln -s other r"])
def test_the_result_file_outlasts_its_removal(nyxbox, script):
    assert nyxbox.run("--result", "r", "sh", "-c", f"{script}; exit 3").returncode == 3
    assert json.loads((nyxbox.workspace / "r").read_text())["exit_code"] == 3
    assert not (nyxbox.workspace / "other").exists()


def test_a_result_sent_to_standard_output_follows_what_is_there(nyxbox):
    log = nyxbox.outside / "log"
    log.write_text("earlier\n")
    with log.open("a") as stream:
        nyxbox.run("--result", "/dev/stdout", "echo", "hi", stdout=stream)
    earlier, output, result = log.read_text().splitlines()
    assert (earlier, output, json.loads(result)["exit_code"]) == ("earlier", "hi", 0)
