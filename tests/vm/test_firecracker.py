"""The Firecracker runner: against Firecracker where that and KVM are present, else a stand-in."""

import copy

import firecracker_stand_in
import pytest
import vm_fixtures

from support import need


@pytest.mark.slow
@pytest.mark.timeout(1200)
def test_the_core_cases(firecracker_env):
    vm_fixtures.run_core_suite("firecracker", "root", firecracker_env)


@pytest.mark.slow
@pytest.mark.timeout(600)
def test_the_runner_answers_a_request(nyxbox, firecracker_env):
    nyxbox.env.update(firecracker_env)
    vm_fixtures.check_protocol(nyxbox, "nyx-fc-runner")


@pytest.mark.parametrize("runner", ["nyx-fc-runner", "libkrun-runner"])
@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"timeout_sec": 1}, "timeout_secs"),
        ({"timeout_secs": -1}, "timeout_secs must be"),
        ({"env": {"A": "b"}}, "env must be an array"),
        ({"env": [["A"]]}, "env[0]"),
        ({"env": [["A=B", "c"]]}, "env[0]"),
        ({"kernel": "/absent"}, "cannot read the kernel '/absent'"),
        ({"env_image": "/absent"}, "no microVM image '/absent'"),
        (None, "line 1"),
    ],
)
def test_a_bad_request(nyxbox, runner, changes, cause):
    need("microvm-runners", (nyxbox.programs / runner).exists())
    text = vm_fixtures.request(nyxbox.workspace, ["true"], **changes) if changes else "{"
    process = nyxbox.host([nyxbox.programs / runner], input=text, text=True)
    assert (process.returncode, process.stdout) == (125, "")
    assert process.stderr.startswith("nyxbox: ") and cause in process.stderr


@pytest.mark.parametrize(
    ("section", "key", "value"),
    [
        ("boot-source", "kernel_path", "kernel"),
        ("boot-source", "boot_args", "reboot=t"),
        ("machine-config", "vcpu_count", "1"),
        ("vsock", "guest_cid", 2),
        ("network-interfaces", "iface_id", "eth0"),
    ],
)
def test_the_stand_in_is_strict(tmp_path, section, key, value):
    (tmp_path / "kernel").write_bytes(b"\x7fELF")
    good = {
        "boot-source": {"kernel_image_path": str(tmp_path / "kernel"), "boot_args": "reboot=k"},
        "drives": [],
        "machine-config": {"vcpu_count": 1, "mem_size_mib": 128},
        "vsock": {"guest_cid": 3, "uds_path": str(tmp_path / "vsock")},
    }
    firecracker_stand_in.check(good)
    bad = copy.deepcopy(good)
    bad.setdefault(section, {})[key] = value
    with pytest.raises(firecracker_stand_in.Invalid):
        firecracker_stand_in.check(bad)
