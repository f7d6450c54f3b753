"""Weaker hosts, made from this one, and the test that a result is true of its sandbox."""

from __future__ import annotations

import ctypes
import dataclasses
import os
import shlex
import shutil

import pytest
from containment.checks import Check

from support import need

NO_USER_NAMESPACES = ("bwrap", "--dev-bind", "/", "/", "--unshare-user", "--disable-userns")


def for_each(name, items):
    """Repeats a test for each host or check, as each user who can be in its position."""
    users = ["root", "user"] if os.geteuid() == 0 else ["user"]
    cases = [
        pytest.param(item, user, id=f"{item.name}-{user}")
        for item in items
        for user in users
        if user == "root" or not item.root
    ]
    return pytest.mark.parametrize((name, "user"), cases, indirect=["user"])


def landlock_abi():
    create_ruleset, ask_version = 444, 1
    return max(0, ctypes.CDLL(None).syscall(create_ruleset, None, ctypes.c_size_t(0), ask_version))


def use_faulty_shim(nyxbox, **variables):
    """A shim starts with an empty environment, so a script sets what steers it."""
    words = [f"{name}={value}" for name, value in variables.items()]
    shim = nyxbox.programs / "nyxbox-shim-faulty"
    script = nyxbox.root / "shim"
    script.write_text(
        f'#!/bin/sh\nexport {shlex.join(words)}\nexec {shlex.quote(str(shim))} "$@"\n'
    )
    script.chmod(0o755)
    nyxbox.env["NYX_SANDBOX_SHIM"] = str(script)


@dataclasses.dataclass(frozen=True)
class Host:
    name: str
    namespaces: bool = True
    abi: int | None = None  # the cap on Landlock
    prefix: tuple[str, ...] = ()
    refused: str | None = None  # a call of the shim's that always fails
    root: bool = False  # only root can be in this position

    def enter(self, nyxbox, **variables):
        """Makes this the host of the runner's next calls."""
        if self.prefix:
            need(self.prefix[0], shutil.which(self.prefix[0]))
        if self.abi != 0 and not self.namespaces:
            need("landlock", landlock_abi())
        nyxbox.prefix = list(self.prefix)
        if self.abi is not None:
            variables["FAULT_LANDLOCK_ABI"] = self.abi
        if self.refused:
            variables["FAULT_ALWAYS"] = self.refused
        if variables:
            use_faulty_shim(nyxbox, **variables)

    @property
    def landlock(self):
        return landlock_abi() if self.abi is None else min(self.abi, landlock_abi())

    @property
    def isolation(self):
        # Beside namespaces, ABI 1 is left out: it forbids every rename between folders.
        landlock = self.landlock >= (2 if self.namespaces else 1)
        return ["namespaces"] * self.namespaces + ["landlock"] * landlock + ["seccomp"]


def without_namespaces(name, abi=None):
    return Host(name, namespaces=False, abi=abi, prefix=(*NO_USER_NAMESPACES, "--cap-drop", "ALL"))


THIS_HOST = Host("this-host")
BARE = without_namespaces("no-namespaces")
NEITHER = without_namespaces("neither", abi=0)
HOSTS = [
    THIS_HOST,
    Host("no-landlock", abi=0),
    *(Host(f"abi-{abi}", abi=abi) for abi in (1, 4, 6)),
    BARE,
    *(without_namespaces(f"no-namespaces-abi-{abi}", abi) for abi in (1, 2, 4, 6)),
    # As on Ubuntu 24.04 and in containers: a namespace can be made, and is then of no use.
    Host("mounts-refused", namespaces=False, refused="mount"),
    # Root, mapped into a user namespace, still owns root's files and sysctls.
    Host("root-without-sys-admin", prefix=("setpriv", "--bounding-set=-sys_admin"), root=True),
]


def layer_checks():
    """For each name in `isolation`, a check that gets through exactly when that layer is there."""
    outside = os.readlink("/proc/self/ns/ipc")
    return [
        Check("namespaces", f"is-in-namespace ipc {outside}", "", works="EXDEV"),
        Check("landlock", "is-under-landlock", ""),
        Check("seccomp", "is-under-seccomp", ""),
    ]


def untruths(result, layers, tried):
    """Each way in which the sandbox was weaker than its result says."""
    found = [layer.check.name for layer in layers if layer.got_through]
    wrong = [f"no {name} in force" for name in result["isolation"] if name not in found]
    return wrong + [str(t) for t in tried if not t.was_denied and t.check.gap not in result["gaps"]]
