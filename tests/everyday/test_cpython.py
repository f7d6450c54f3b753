"""The quicker of CPython's own test modules pass inside as they do outside."""

import importlib.util
import shutil
import subprocess
import sys

import pytest

from support import need
from support.folders import REPOSITORY

# The rest mostly sleep, for minutes: scripts/compare-cpython.py runs them all.
MODULES = ["os", "pty", "shutil", "socket", "subprocess", "tempfile"]


@pytest.mark.slow
@pytest.mark.timeout(600)
@pytest.mark.parametrize("backend", ["birdcage"], indirect=True)
def test_no_unintended_difference(programs, backend):
    need("cpython-tests", importlib.util.find_spec("test.test_os"))
    need("bwrap", shutil.which("bwrap"))
    script = REPOSITORY / "scripts/compare-cpython.py"
    command = [sys.executable, script, "--nyxbox", programs / "nyxbox", *MODULES]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert done.stdout.count("pass outside") == len(MODULES)
