"""Every test here talks to a private engine, which ends with the test session."""

import pytest

from hosts.docker_engine import DockerEngine, why_unavailable
from support import User, need, wait_until


@pytest.fixture(scope="package")
def engine():
    reason = why_unavailable()
    need("docker", not reason, reason)
    with DockerEngine() as started:
        started.admit(User.ordinary().uid)
        yield started


@pytest.fixture
def docker(nyxbox, engine):
    """The runner, pinned to that engine. No container may be left when the test ends."""
    nyxbox.flags = ["--backend", "docker", "--no-fallback"]
    nyxbox.env = engine.environ(nyxbox.env)
    yield nyxbox
    wait_until(lambda: not engine.containers(), "every container is gone")
    nyxbox.assert_nothing_left()
