"""The behaviour and containment suites on Linux 6.1, with Landlock ABI 2 and cgroup v2."""

import sys

import pytest

from hosts import emulated
from support import need


@pytest.mark.slow
@pytest.mark.timeout(1500)
def test_the_suites_pass_on_the_emulated_host(build, sanitized):
    if sanitized:
        pytest.skip("sanitizers are too slow under emulation")
    reason = emulated.why_unavailable()
    need("emulated-host", not reason, reason)
    result = emulated.run(
        ["sh", "tests/hosts/linux_6_1.sh", sys.executable],
        env={
            "NYXBOX_BUILD": build,
            "NYXBOX_PROMISE": "all,-xfs",  # it has no loop devices
            "NYXBOX_PATIENCE": 120,
        },
        visible=[build],
        modules=["sctp", "vsock"],  # so that the checks of these have their controls
        timeout=1400,
    )
    print(result.output)
    assert result.status == 0
