"""Every backend reports the same changes, and resumes them. tests/changes has the rest."""

import pytest
from changes.change_sets import ANSWER, SCRIPT, TREE, apply, keep, kinds, shell, state, state_after


@pytest.mark.parametrize("mode", [pytest.param("auto", marks=pytest.mark.core), "copy"])
def test_keeping_resuming_and_applying_equals_running_directly(nyxbox, backend, user, mode):
    shell(nyxbox, TREE)
    expected = state_after(nyxbox, SCRIPT + "echo again >>moved/a")
    flags = ["--snapshot-mode", mode]
    first = keep(nyxbox, SCRIPT, *flags)
    second = nyxbox.sh("echo again >>moved/a", "--keep", "--resume", first, *flags)
    second.ok()
    assert kinds(second["changes"]) == ANSWER
    apply(nyxbox, second["change_set"])
    assert state(nyxbox.workspace) == expected
    assert {path.lstat().st_uid for path in nyxbox.workspace.iterdir()} == {user.uid}
