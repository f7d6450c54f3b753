"""Each example's one file is Confirmed on the flawed version, and not on the mended one."""

import shutil

import pytest
from findings import expect

from support import Result, folders, need

EXAMPLES = folders.REPOSITORY / "examples/verify"
SLOW = {"slow-regex": "node", "buffer-overflow": "cc"}


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


@pytest.mark.parametrize(
    "name",
    [
        pytest.param(path.name, marks=[pytest.mark.slow] * (path.name in SLOW))
        for path in sorted(EXAMPLES.iterdir())
    ],
)
def test_flawed_then_mended(nyxbox, name):
    if name in SLOW:
        need(SLOW[name], shutil.which(SLOW[name]))
    folder = nyxbox.workspace / name
    shutil.copytree(EXAMPLES / name, folder)
    before = contents(folder)
    (file,) = folder.glob("*.json")
    command, gone = ("chain", "Inconclusive") if "chain" in name else ("verify", "NotConfirmed")
    expect(Result(nyxbox(command, "--json", file)), "Confirmed")
    mended = nyxbox(command, "--json", "-w", folder / "mended", "--expect", "not-confirmed", file)
    expect(Result(mended), gone, 0)
    assert contents(folder) == before
