"""Each check by itself, beside a control that shows that it could have succeeded."""

import pytest
from containment import checks
from containment.checks import attempt
from containment.hosts import for_each

pytestmark = pytest.mark.confined
UNCONFINED = ["--backend", "process"]


def assert_control_succeeds(nyxbox, make_nyxbox, check):
    runner = nyxbox if check.grant else make_nyxbox(nyxbox.user, UNCONFINED)
    _, [control] = attempt(runner, [check], granted=True)
    if check.optional and not control.got_through:
        pytest.skip(f"denied, but this host has no control: {control}")
    assert control.got_through, f"the control failed: {control}"


def assert_contained(nyxbox, make_nyxbox, check):
    result, [tried] = attempt(nyxbox, [check])
    if check.view and "namespaces" not in result["isolation"]:
        pytest.skip("without namespaces, only opening the host's own file could tell")
    assert tried.was_denied or check.gap in result["gaps"], str(tried)
    assert_control_succeeds(nyxbox, make_nyxbox, check)


@for_each("check", checks.FILES)
def test_files(nyxbox, make_nyxbox, backend, user, check):
    assert_contained(nyxbox, make_nyxbox, check)


@pytest.mark.parametrize("backend", ["birdcage"], indirect=True)
@for_each("check", checks.LINUX)
def test_linux(nyxbox, make_nyxbox, backend, user, check):
    assert_contained(nyxbox, make_nyxbox, check)


def test_files_in_one_sandbox(nyxbox, backend):
    """For the backends on which a sandbox for each check would be too slow."""
    result, tried = attempt(nyxbox, checks.FILES)
    assert [str(t) for t in tried if not t.was_denied and t.check.gap not in result["gaps"]] == []
    grantable = [check for check in checks.FILES if check.grant and not check.optional]
    _, controls = attempt(nyxbox, grantable, granted=True)
    assert [str(control) for control in controls if not control.got_through] == []
