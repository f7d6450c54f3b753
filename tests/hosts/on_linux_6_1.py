"""Cases that hold only on the emulated host, where linux_6_1.sh has delegated a cgroup."""

from pathlib import Path

import pytest
from containment.hosts import landlock_abi

DELEGATED = Path("/sys/fs/cgroup/delegated")
UNTIL_STOPPED = 20_000  # how long, in ms, a child that is over its limit waits to be noticed
OVER_A_LIMIT = {
    "memory": ("--memory=48M", "hold", 6, 16, UNTIL_STOPPED),
    "pids": ("--pids=16", "multiply", "processes", 64, UNTIL_STOPPED),
    "cpu_time": ("--cpu-time=300ms", "burn", 1, 4, 5000),
}


def act(nyxbox, flags, arguments):
    return nyxbox.json(*flags, *nyxbox.child("actor", *arguments, nyxbox.mark))


def test_the_host_is_the_one_that_was_promised(nyxbox, backend, user):
    assert landlock_abi() == 2
    result = nyxbox.json("true")
    assert result["isolation"] == ["namespaces", "landlock", "seccomp"]
    assert result["gaps"] == ["unix_sockets"]


@pytest.mark.parametrize("limit", OVER_A_LIMIT)
def test_limits_under_a_delegated_cgroup(nyxbox, backend, user, limit):
    flag, *arguments = OVER_A_LIMIT[limit]
    result = act(nyxbox, [flag, "--cgroup-parent", DELEGATED], arguments)
    assert (result["limit"], result["accounting"]) == (limit, "cgroup"), result
    assert "survived" not in result["stdout"]
    assert [path.name for path in DELEGATED.iterdir() if path.is_dir()] == ["caller"]


def test_a_child_within_its_limits_is_left_alone(nyxbox, backend, user):
    flags = ["--memory=128M", "--pids=16", "--cpu-time=60", "--cgroup-parent", DELEGATED]
    result = act(nyxbox, flags, ["hold", 2, 24, 200])
    assert (result.ok(), result["limit"], result["accounting"]) == ("survived\n", None, "cgroup")
    assert 24 << 20 <= result["peak_memory_bytes"] <= 128 << 20


@pytest.mark.parametrize("limit", ["memory", "pids"])
def test_limits_hold_in_a_cgroup_that_cannot_have_controllers(nyxbox, backend, user, limit):
    """The caller's own cgroup holds processes, which is the common case on cgroup v2."""
    flag, *arguments = OVER_A_LIMIT[limit]
    result = act(nyxbox, [flag], arguments)
    assert (result["limit"], result["accounting"]) == (limit, "sampled"), result
    assert [path for path in (DELEGATED / "caller").iterdir() if path.is_dir()] == []


def test_the_hosts_pid_max_is_left_alone(nyxbox, backend, user):
    """Before Linux 6.14 a PID namespace has none of its own."""
    before = Path("/proc/sys/kernel/pid_max").read_text()
    assert nyxbox.json("cat", "/proc/sys/kernel/pid_max").ok() == before
    assert Path("/proc/sys/kernel/pid_max").read_text() == before
