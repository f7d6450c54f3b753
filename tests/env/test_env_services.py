"""--services: children, findings and chains against examples/services."""

import json
import shutil
import socket

import pytest

from support import folders
from support.runner import Result

pytestmark = [pytest.mark.slow, pytest.mark.timeout(600)]

BACKENDS = ["birdcage", "docker"]
CLIENT = """
import os, socket, sys

def connect(address):
    host, port = address.rsplit(":", 1)
    return socket.create_connection((host, int(port)), timeout=20)

def redis(alias, *words):
    with connect(os.environ[f"NYX_SERVICE_{alias}_DB_6379"]) as link:
        link.sendall(b"*%d\\r\\n" % len(words))
        link.sendall(b"".join(b"$%d\\r\\n%s\\r\\n" % (len(word), word) for word in words))
        link.sendall(b"QUIT\\r\\n")
        return link.makefile("rb").read().split()[:-1]
"""
ROUND_TRIP = """
big = b"x" * 3000000
redis("SHOP", b"SET", b"k", big)
with connect(os.environ["NYX_SERVICE_ACCOUNTS_WEB_8080"]) as link:
    link.sendall(b"GET /cgi-bin/notice?motd HTTP/1.0\\r\\n\\r\\n")
    link.shutdown(socket.SHUT_WR)
    print(link.makefile().read().endswith("welcome\\n") and redis("SHOP", b"GET", b"k")[1] == big)
"""


@pytest.fixture
def example(project):
    """Starts the example, with further flags."""
    workspace = project.nyxbox.workspace
    shutil.copytree(folders.REPOSITORY / "examples/services", workspace, dirs_exist_ok=True)
    (workspace / "images.env").write_text(
        "REDIS_IMAGE=nyxbox-test/redis\nBUSYBOX_IMAGE=nyxbox-test/busybox\n"
    )
    (workspace / "client.py").write_text(CLIENT)
    project.repos = {"accounts": "accounts", "shop": "shop"}
    return lambda *flags: project.up("--env-file", "images.env", *flags)


def flags_for(backend):
    return ["--backend", backend, "--no-fallback", "--no-toolchains", "--services", "demo"]


def judge(project, command, backend, *words):
    return Result(project.nyxbox(command, "--json", *flags_for(backend), *words, timeout=240))


def python(project, backend, code):
    return project.nyxbox.json(
        *flags_for(backend), "python3", "-c", f"from client import *\n{code}"
    ).ok()


def test_a_child_reaches_the_services_and_nothing_else(project, example):
    example()
    with socket.create_server(("127.0.0.1", 0)) as host:
        port = host.getsockname()[1]
        for backend in BACKENDS:
            assert python(project, backend, ROUND_TRIP) == "True\n"
            assert (
                python(project, backend, "print(redis('ACCOUNTS', b'EXISTS', b'k'))") == "[b':0']\n"
            )
            knock = f"import socket; print(socket.socket().connect_ex(('127.0.0.1', {port})) == 0)"
            assert python(project, backend, knock) == "False\n"
            allowed = project.nyxbox.json(
                *flags_for(backend), "--allow-port", port, "python3", "-c", knock
            )
            assert allowed.ok() == "True\n"
    project.do("reset")
    for backend in BACKENDS:
        assert python(project, backend, "print(redis('SHOP', b'EXISTS', b'k'))") == "[b':0']\n"

    project.engine.docker("kill", *project.engine.docker("ps", "-q").split())  # as after a reboot
    assert "has stopped" in project.nyxbox.sh("true", "--services", "demo").error("config")
    project.do("reset")
    assert python(project, "birdcage", "print(redis('SHOP', b'PING'))") == "[b'+PONG']\n"


def test_the_chain_is_confirmed_and_stable(project, example):
    example()
    for backend in BACKENDS:
        result = judge(project, "chain", backend, "chain.json")
        assert (result["verdict"], result["replay_stable"], result.returncode) == (
            "Confirmed",
            True,
            0,
        ), result
        assert f'"backend": "{backend}"' in json.dumps(result["steps"])
    # The refund was spent, so it is the reset that made the replay succeed.
    assert (
        judge(project, "chain", "birdcage", "--reset", "never", "chain.json")["verdict"]
        == "Inconclusive"
    )


def test_the_mended_chain_is_inconclusive(project, example):
    example("--env-file", "mended.env")
    for backend in BACKENDS:
        result = judge(project, "chain", backend, "--reset", "never", "chain.json")
        assert (result["verdict"], result.returncode) == ("Inconclusive", 1), result
        assert result["reason"] == {"kind": "ChainStepFailed", "which": 0}
        assert "403" in json.dumps(result["steps"])


def test_findings_take_turns_and_need_healthy_services(project, example):
    example()
    finding = {
        "finding_id": "any-key",
        "workspace": ".",
        "spec": {
            "lang": "python",
            "setup": [
                "from client import *",
                "import time",
                "assert redis('SHOP', b'INCR', b'in') == [b':1']",
            ],
            "invoke": "print(redis('ACCOUNTS', b'GET', @PAYLOAD))",
            "teardown": ["time.sleep(0.3)", "redis('SHOP', b'DECR', b'in')"],
        },
        "vuln_payload": "admin-token",
        "benign_payload": "motd",
        "oracle": {"kind": "OutputContains", "marker": "t0ken"},
    }
    (project.nyxbox.workspace / "finding.json").write_text(json.dumps(finding))
    words = ["--reset", "never", "finding.json"]
    rivals = [project.nyxbox.start("verify", *flags_for(name), *words) for name in BACKENDS * 2]
    outputs = [rival.communicate(timeout=240) for rival in rivals]
    assert [rival.returncode for rival in rivals] == [0] * 4, outputs

    project.engine.docker("stop", "nyxbox-demo-shop_db-1")  # it exits 0, like a finished job
    result = judge(project, "verify", "birdcage", *words)
    assert result["verdict"] == "Errored" and "shop_db" in result["error_message"]
    assert judge(project, "verify", "birdcage", "finding.json")["verdict"] == "Confirmed"
