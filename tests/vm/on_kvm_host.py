"""Cases that test_libkrun.py runs inside the emulated host, beside the behaviour suite's."""

import os

import pytest
import vm_fixtures

pytestmark = [
    pytest.mark.core,
    pytest.mark.skipif(
        "NYXBOX_IN_EMULATED_HOST" not in os.environ, reason="changes and uses the host's /dev/kvm"
    ),
]


def test_the_chain_lane_picks_libkrun_whose_guest_has_only_the_relay(nyxbox):
    with vm_fixtures.greeter() as granted, vm_fixtures.greeter() as other:
        flags = ["--lane", "chain", "--allow-port", granted]
        result = nyxbox.json(*flags, "bash", "-c", vm_fixtures.DIAL, "-", granted, other)
    assert result.ok() == "hello\nrefused\n"
    assert result["backend"] == "libkrun"
    assert result["backend_reason"] == "auto-selected for chain lane"


def test_the_runner_answers_a_request(nyxbox):
    vm_fixtures.check_protocol(nyxbox, "libkrun-runner")
