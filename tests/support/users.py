"""Who runs nyxbox in a test."""

import os
import pwd
from dataclasses import dataclass
from pathlib import Path


def _is_real_root():
    """Inside a sandbox, user 0 has no capabilities and is as ordinary as any other."""
    status = Path("/proc/self/status")
    powerless = status.exists() and f"CapEff:\t{0:016}" in status.read_text()
    return os.geteuid() == 0 and not powerless


SUITE_IS_ROOT = _is_real_root()


@dataclass(frozen=True)
class User:
    uid: int
    gid: int

    @classmethod
    def current(cls):
        return cls(os.geteuid(), os.getegid())

    @classmethod
    def ordinary(cls):
        """The suite's own user or, in place of root, `nobody`."""
        if not SUITE_IS_ROOT:
            return cls.current()
        entry = pwd.getpwnam("nobody")
        return cls(entry.pw_uid, entry.pw_gid)

    @property
    def is_root(self):
        return self.uid == 0 and SUITE_IS_ROOT

    @property
    def is_current(self):
        return self.uid == os.geteuid()

    @property
    def popen_arguments(self):
        """What makes subprocess.Popen start a program as this user."""
        return {} if self.is_current else {"user": self.uid, "group": self.gid, "extra_groups": []}

    def own(self, top):
        """Hands this user whatever the suite's user owns in a tree. Links are not followed."""
        if self.is_current:
            return
        paths = [top]
        for folder, folders, files in os.walk(top):
            paths += [os.path.join(folder, name) for name in folders + files]
        for path in paths:
            try:
                if os.lstat(path).st_uid == os.geteuid():
                    os.lchown(path, self.uid, self.gid)
            except FileNotFoundError:
                continue  # a child that is still running removed it
