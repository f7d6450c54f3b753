"""up, ps, logs, reset and down, on the private engine."""

import json
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from support import User, read_until, wait_until
from support.processes import marked_processes

pytestmark = [pytest.mark.slow, pytest.mark.timeout(600)]

PAIR = """
x-small: &small {image: BUSYBOX}
services:
  db:
    image: nyxbox-test/redis
    container_name: database
    hostname: cache
    volumes: ["data:/data"]
  web:
    <<: *small
    command: sh -c 'echo "I am $$WHO"; exec httpd -f -p 80 -h /www'
    environment: [WHO]
    ports: ["0.0.0.0:8080:80"]
    volumes: ["./www:/www:ro"]
volumes: {data: }
"""
SLEEPER = "services: {nap: {image: BUSYBOX, command: sleep 600, volumes: [/scratch]}}"
NEVER_READY = """
services:
  slow:
    image: BUSYBOX
    command: sh -c 'echo warming up; sleep 600'
    volumes: ["data:/data", /scratch]
    healthcheck: {test: "false", interval: 100s}
volumes: {data: }
"""


def ask_redis(project, service, host, command):
    return project.inside(service, f"printf '{command}\\r\\nQUIT\\r\\n' | nc {host} 6379").split()


def test_two_repos_with_the_same_service_names(project, engine):
    before = project.everything()
    for alias in ("one", "two"):
        project.add(alias, PAIR, {".env": f"WHO={alias}", "www/index.html": f"page of {alias}"})
    done = project.up()
    assert "starting" in done.stderr and "NYX_SERVICE_TWO_DB_6379" in done.stdout

    for alias in ("one", "two"):
        ask_redis(project, f"{alias}_web", "db", f"SET owner {alias}")
    for alias in ("one", "two"):
        assert project.inside(f"{alias}_db", "redis-cli get owner") == alias
        for name in ("db", "database"):
            assert alias in ask_redis(project, f"{alias}_web", name, "GET owner")
    assert "two" in ask_redis(project, "one_web", "two_db", "GET owner")

    services = project.services()
    assert {name: item["state"] for name, item in services.items()} == dict.fromkeys(
        ["one_db", "one_web", "two_db", "two_web"], "running"
    )
    assert services["one_db"]["ports"] == [
        {"port": 6379, "variable": "NYX_SERVICE_ONE_DB_6379", "published": None}
    ]
    assert "two_web" in engine.docker("ps") and "0.0.0.0" not in engine.docker("ps")
    for alias in ("one", "two"):
        address = services[f"{alias}_web"]["ports"][0]["published"]
        assert address.startswith("127.0.0.1:")
        fetch = [*engine.in_network(), "busybox", "wget", "-Y", "off", "-qO-", f"http://{address}/"]
        assert subprocess.check_output(fetch, text=True, timeout=60) == f"page of {alias}"

    assert project.do("logs", "two_web") == "I am two\n"
    assert "I am one" in project.do("logs") and project.do("logs", "--tail", "0") == ""
    assert (
        "did you mean 'two_web'" in project.nyxbox("env", "logs", "demo", "web", text=True).stderr
    )

    project.inside("one_db", "redis-cli save")
    project.do("reset")
    assert project.inside("one_db", "redis-cli dbsize; ls /data") == "0"

    project.do("down")
    assert project.everything() == before
    project.do("down")


def test_compose_features_survive_the_merge(project, engine):
    compose = """
include: [more/compose.yaml]
services:
  app:
    extends: {file: base.yaml, service: base}
    build: {context: app, args: [FROM_CALLER]}
    image: BUSYBOX-of-the-host
    env_file: app.env
    environment: {A: "${LAYERED}", B: "${FROM_CALLER}${HOME}", C: "$$kept", FROM_CALLER: }
    secrets: [token]
    configs: [note, inline]
    volumes: ["./a$$b:/odd"]
    networks: [default, back, outer]
    depends_on: {job: {condition: service_completed_successfully}}
  job: {image: BUSYBOX-of-the-host, command: cat /built}
  sidecar: {image: BUSYBOX, command: httpd -f -p 81, network_mode: "service:app", profiles: [extra]}
  off: {image: absent, profiles: [other]}
  vault: {image: BUSYBOX, command: httpd -f, networks: {back: {ipv4_address: 10.231.0.2}}}
secrets: {token: {environment: TOKEN}}
configs: {note: {file: note.txt}, inline: {content: "cost $$5"}}
networks:
  back: {ipam: {config: [{subnet: 10.231.0.0/24}]}}
  outer: {external: true}
"""
    files = {
        "base.yaml": "services: {base: {command: sleep 600}}",
        "more/compose.yaml": "services: {peer: {image: BUSYBOX, command: sleep 600, links: [app]}}",
        "app/Dockerfile": "FROM BUSYBOX\nARG FROM_CALLER\nRUN echo built$FROM_CALLER > /built\n",
        "app.env": "D=from-file\n",
        ".env": "LAYERED=repo\nTOKEN='t$ken'\n",
        "note.txt": "noted",
        "a$b/file": "odd",
    }
    hosts_own = engine.busybox_image("nyxbox-test/busybox-of-the-host")
    image_id = engine.docker("image", "ls", "-q", hosts_own)
    project.add("Full.Repo", compose, files)
    (project.nyxbox.outside / "vars").write_text('export LAYERED="flag"\r\n', encoding="utf-16")
    caller = {"FROM_CALLER": "leak", "COMPOSE_PROFILES": "other"}
    flags = ["--profile", "extra", "--env-file", project.nyxbox.outside / "vars"]
    assert "RUN echo built" in project.up(*flags, env=caller).stderr

    def app(script):
        return project.inside("Full.Repo_app", script)

    assert app("echo $A,$B,$C,$D,$FROM_CALLER") == "flag,,$kept,from-file,"
    assert (
        app("cat /built /run/secrets/token /note /inline /odd/file")
        == "built\nt$kennotedcost $5odd"
    )
    reach = "for to in 'app 81' 'vault 80'; do nc -w 5 $to </dev/null && echo yes || echo no; done"
    assert app(reach).split() == ["yes", "yes"]
    assert project.inside("Full.Repo_peer", reach).split() == ["yes", "no"]
    services = project.services()
    assert "Full.Repo_off" not in services
    assert (services["Full.Repo_job"]["state"], services["Full.Repo_job"]["exit_code"]) == (
        "completed",
        0,
    )
    assert project.do("logs", "Full.Repo_job") == "built\n"
    project.do("down")
    assert engine.docker("image", "ls", "-q", hosts_own) == image_id
    assert engine.docker("image", "ls", "-q", "nyxbox-env") == ""


def test_services_have_no_route_out(project, engine):
    """The "host" is the engine's own network namespace, where the test puts a listener."""
    listen = "import socket,sys; s=socket.create_server(('',7070)); print('on',flush=True); input()"
    listener = project.nyxbox.spawn(
        [*engine.in_network(), sys.executable, "-c", listen], stdin=subprocess.PIPE
    )
    read_until(listener.stdout, b"on")
    project.add("app", SLEEPER)
    project.up()

    def gateway_of(network):
        return json.loads(engine.docker("network", "inspect", network))[0]["IPAM"]["Config"][0][
            "Gateway"
        ]

    def reaches(network, address):
        fetch = f"(sleep 1 | nc -w 2 {address} 7070) & sleep .5; netstat -tn; kill $!"
        return "ESTABLISHED" in engine.docker(
            "run", "--rm", "--network", network, "nyxbox-test/busybox", "sh", "-c", fetch + "; true"
        )

    engine.docker("network", "create", "--internal", "merely-internal")
    assert reaches("merely-internal", gateway_of("merely-internal"))
    own = "container:nyxbox-demo-app_nap-1"
    for network in ("merely-internal", "nyxbox-demo.repo.app_default", "nyxbox-demo.shared"):
        assert not reaches(own, gateway_of(network))
    engine.docker("network", "rm", "merely-internal")


@pytest.mark.parametrize(
    ("lines", "cause"),
    [
        (
            """command: sh -c 'echo no disk; sleep 600',
               healthcheck: {test: 'echo sick; false', interval: 200ms, retries: 2}""",
            "'app_bad' is unhealthy; its health check said: sick; its last line was: no disk",
        ),
        ("command: sh -c 'echo no disk >&2; exit 3'", "'app_bad' has exited, with code 3"),
    ],
    ids=["unhealthy", "exited"],
)
def test_a_failing_service_is_named_and_all_is_taken_down(project, lines, cause):
    condition = "service_healthy" if "healthcheck" in lines else "service_started"
    project.add(
        "app",
        f"""services:
  bad: {{image: BUSYBOX, volumes: [/scratch], {lines}}}
  after: {{image: BUSYBOX, command: sleep 600, depends_on: {{bad: {{condition: {condition}}}}}}}""",
    )
    message = project.refused()
    assert cause in message and "app_bad | no disk" in message


def test_a_service_that_keeps_crashing_before_it_listens_fails(project):
    lines = "restart: always, expose: [80], command: sh -c 'sleep 2; exit 3'"
    project.add("app", f"services: {{bad: {{image: BUSYBOX, {lines}}}}}")
    assert "'app_bad' is restarting, with code 3" in project.refused()


def test_a_service_that_is_late_or_cannot_be_built(project):
    project.add("app", NEVER_READY)
    assert "did not become healthy in time" in project.refused("--timeout", "2s")
    project.add("app", "services: {web: {build: .}}", {"Dockerfile": "FROM BUSYBOX\nRUN exit 7\n"})
    assert "cannot build the images" in project.refused()


@pytest.mark.parametrize("moment", [b"in the build", b"Creating", b"waiting for app_slow"])
def test_an_interrupted_up_leaves_nothing(project, moment):
    before = project.everything()
    project.add("app", NEVER_READY)
    if b"build" in moment:
        dockerfile = "FROM BUSYBOX\nRUN echo in  the build; sleep 600\n"
        project.add("built", "services: {web: {build: .}}", {"Dockerfile": dockerfile})
    process = project.nyxbox.start(*project.up_words())
    read_until(process.stderr, moment)
    process.send_signal(signal.SIGINT)
    process.communicate(timeout=120)
    assert process.returncode == 128 + signal.SIGINT
    assert project.everything() == before


def test_an_up_whose_reader_has_gone_leaves_nothing(project):
    before = project.everything()
    project.add("app", NEVER_READY)
    process = project.nyxbox.start(*project.up_words())
    read_until(process.stderr, b"Creating")
    process.stderr.close()
    assert process.wait(timeout=120) == 128 + signal.SIGPIPE
    assert project.everything() == before


def test_a_container_that_cannot_be_made_leaves_none_of_the_others(project):
    others = "".join(f"  s{n}: {{image: BUSYBOX, volumes: [/scratch]}}\n" for n in range(6))
    bad = "  bad: {image: BUSYBOX, volumes: [{type: volume, target: relative}]}\n"
    project.add("app", f"services:\n{bad}{others}")
    message = project.refused()
    assert "cannot create the services" in message and "must finish" not in message


def test_following_logs_ends_when_they_cannot_be_written(project):
    script = "printf a; head -c1 /dev/zero; echo hi; sleep 600"
    project.add("app", f"services: {{a: {{image: BUSYBOX, command: sh -c '{script}'}}}}")
    project.up()
    words = ["env", "logs", "demo", "app_a", "--follow"]

    def followers():
        return marked_processes(str(project.nyxbox.state))

    process = project.nyxbox.start(*words)
    read_until(process.stdout, b"a?hi")
    assert followers()
    process.terminate()
    assert process.wait(timeout=60) == 128 + signal.SIGTERM

    process = project.nyxbox.start(*words)
    process.stdout.close()
    assert process.wait(timeout=60) == 128 + signal.SIGPIPE
    wait_until(lambda: not followers(), "compose has ended")

    with Path("/dev/full").open("wb") as full:
        process = project.nyxbox.start(*words, stdout=full)
    assert b"No space left" in process.communicate(timeout=60)[1]
    assert process.returncode == 125


def test_names_in_use_and_recovery_from_a_kill(make_project):
    project, rival = make_project(), make_project()
    before = project.everything()
    project.add("app", NEVER_READY)
    rival.add("app", SLEEPER)
    process = project.nyxbox.start(*project.up_words())
    read_until(process.stderr, b"waiting for app_slow")
    assert "already in use" in project.refused()
    process.kill()
    process.wait()

    project.add("app", SLEEPER)
    assert "interrupted" in project.up().stderr
    assert list(project.services()) == ["app_nap"]
    assert "already in use" in project.refused()
    assert "already in use" in rival.refused()
    rival.do("down")  # as if the record had been lost
    assert project.services()["app_nap"]["state"] == "missing"
    project.do("down")
    assert project.everything() == before


def test_an_ordinary_user_with_a_long_state_path(make_project, engine):
    user = User.ordinary()
    project = make_project(user=user)
    engine.admit(user.uid)
    state = project.nyxbox.state / ("long$" * 20)
    project.nyxbox.env["XDG_STATE_HOME"] = str(state)
    repo = project.add("app", PAIR, {"www/index.html": "page"})
    project.up()
    sockets = repo / json.loads((state / "nyxbox/env/demo/state.json").read_text())["sockets"]
    assert sockets.parent.stat().st_mode & 0o777 == 0o700 and (sockets / "0").is_socket()

    (repo / "www").rename(repo / "old")
    (repo / "www").symlink_to(project.nyxbox.outside)
    assert "has become a link" in project.nyxbox("env", "reset", "demo", text=True).stderr
    project.do("down")
    assert not sockets.parent.exists() and list(state.glob("nyxbox/env/*")) == []
