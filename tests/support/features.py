"""Skips for what a host lacks, which become failures where the host is promised to have it."""

import os

import pytest


def promised(feature):
    """NYXBOX_PROMISE is a list such as `root,node` or `all,-kvm`."""
    names = os.environ.get("NYXBOX_PROMISE", "").replace(",", " ").split()
    return f"-{feature}" not in names and ("all" in names or feature in names)


def need(feature, present, why=""):
    """Goes on only if `present` is true, and returns it: `need("node", shutil.which("node"))`."""
    __tracebackhide__ = True
    if present:
        return present
    message = f"needs {feature}" + (f": {why}" if why else "")
    if promised(feature):
        pytest.fail(f"{message}, which NYXBOX_PROMISE says that this host has")
    pytest.skip(message)
