import json

import pytest

from hosts.docker_engine import DockerEngine, find_compose, why_unavailable
from support import need

BUSYBOX = "nyxbox-test/busybox"


@pytest.fixture(scope="session")
def engine():
    need("docker", not why_unavailable(), why_unavailable())
    need("compose", find_compose())
    with DockerEngine() as private:
        private.busybox_image(BUSYBOX)
        private.redis_image()
        yield private


class Project:
    """Repos in a runner's workspace, and the environment `name` on the private engine."""

    def __init__(self, nyxbox, engine, name="demo"):
        self.nyxbox, self.engine, self.name = nyxbox, engine, name
        self.repos = {}
        nyxbox.env = engine.environ(nyxbox.env)

    def add(self, alias, compose, files=None):
        """`compose` is YAML, in which BUSYBOX stands for that image."""
        repo = self.repos[alias] = self.nyxbox.workspace / alias
        for name, text in {"compose.yaml": compose, **(files or {})}.items():
            (repo / name).parent.mkdir(parents=True, exist_ok=True)
            (repo / name).write_text(text.replace("BUSYBOX", BUSYBOX))
        return repo

    def up_words(self, *flags):
        repos = [f"--repo={alias}={path}" for alias, path in self.repos.items()]
        return ["env", "up", self.name, "--pull=never", *repos, *flags]

    def succeed(self, *words, **keywords):
        done = self.nyxbox(*words, text=True, timeout=240, **keywords)
        assert done.returncode == 0, done.stderr
        return done

    def up(self, *flags, **keywords):
        return self.succeed(*self.up_words(*flags), **keywords)

    def refused(self, *flags):
        """Gives the messages of an `up` that must fail and leave nothing."""
        before = self.everything()
        done = self.nyxbox(*self.up_words(*flags), text=True, timeout=240)
        assert done.returncode == 125, done.stderr
        assert self.everything() == before
        return done.stderr

    def do(self, action, *words):
        return self.succeed("env", action, self.name, *words).stdout

    def services(self):
        return {item["name"]: item for item in json.loads(self.do("ps", "--json"))["services"]}

    def inside(self, service, script):
        container = f"nyxbox-{self.name}-{service}-1"
        return self.engine.docker("exec", container, "sh", "-c", script).strip()

    def everything(self):
        """All that an environment could leave."""
        listings = ["ps -aq", "volume ls -q", "network ls -q", "image ls -q nyxbox-env"]
        found = {
            word for listing in listings for word in self.engine.docker(*listing.split()).split()
        }
        return found | set(self.nyxbox.state.glob("nyxbox/env/*"))


@pytest.fixture
def make_project(make_nyxbox, engine):
    made = []

    def make(name="demo", user=None):
        made.append(Project(make_nyxbox(user), engine, name))
        return made[-1]

    yield make
    for project in made:
        project.do("down")


@pytest.fixture
def project(make_project):
    return make_project()
