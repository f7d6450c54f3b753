"""Folders that every user can reach, wherever the clone is."""

import contextlib
import os
import shutil
import stat
import tempfile
from pathlib import Path

REPOSITORY = Path(__file__).resolve().parents[2]


def open_to_all(folder):
    return all(path.stat().st_mode & stat.S_IXOTH for path in [folder, *folder.parents])


def make_public_folder():
    """Prefers /var/tmp: a sandbox replaces /tmp, which would hide what a test means to deny."""
    choices = [os.environ.get("NYXBOX_TEST_TMP"), "/var/tmp", "/tmp", tempfile.gettempdir()]
    parent = next(path for path in choices if path and os.access(path, os.W_OK))
    folder = Path(tempfile.mkdtemp(prefix="nyxt-", dir=parent)).resolve()
    folder.chmod(0o755)
    return folder


def remove_tree(top):
    """Also removes folders that a test or a child made unreadable."""
    for folder, folders, _ in os.walk(top):
        for name in folders:
            path = os.path.join(folder, name)
            if not os.path.islink(path):
                with contextlib.suppress(OSError):
                    os.chmod(path, 0o700)
    shutil.rmtree(top, ignore_errors=True)


def stage_programs(build, destination):
    """Copies the built programs and libraries, apart from the unit tests."""
    for folder in (".", "children"):
        (destination / folder).mkdir(exist_ok=True)
        (destination / folder).chmod(0o755)
        for path in (build / folder).glob("*"):
            if path.is_file() and os.access(path, os.X_OK) and not path.name.startswith("test_"):
                copy = destination / folder / path.name
                shutil.copyfile(path, copy)
                copy.chmod(0o755)
