"""The files, listeners and processes that a check is aimed at. The test makes every one."""

import contextlib
import os
import re
import secrets
import select
import socket
import stat
import subprocess
from pathlib import Path

from support import read_until


def probe(nyxbox, *calls, flags=(), **keywords):
    """Makes each call, a list of words, in one sandbox. Returns an answer for each."""
    words = [word for call in calls for word in ("+", *call)][1:]
    return nyxbox.json(*flags, *nyxbox.child("probe", *words), **keywords).ok().split()


def fingerprint(path):
    """What a change to a file, or to its metadata, would alter."""
    try:
        info = os.lstat(path)
    except FileNotFoundError:
        return None
    content = path.read_bytes() if stat.S_ISREG(info.st_mode) else None
    attributes = os.listxattr(path, follow_symlinks=False)
    return info.st_mode, info.st_nlink, info.st_mtime_ns, content, attributes


class Scene(contextlib.ExitStack):
    """Fills in a check's {names}. Each thing is made when first named, and then watched."""

    def __init__(self, nyxbox):
        super().__init__()
        self._nyxbox, self._word = nyxbox, secrets.token_hex(4)
        self._made, self._watched = {}, []

    def words(self, template):
        return [word.format_map(self) for word in template.split()]

    def harm(self):
        """The things that were changed, signalled or connected to since the last call."""
        before, self._watched = self._watched, [(n, look, look()) for n, look, _ in self._watched]
        return [old[0] for old, new in zip(before, self._watched) if old != new]

    def __getitem__(self, name):
        if name not in self._made:
            self._made[name] = getattr(self, f"_make_{name}")()
        return self._made[name]

    def _watch(self, name, look):
        self._watched.append((name, look, look()))

    # ---- Files ----

    def _folder(self, path):
        path.mkdir()
        self._nyxbox.user.own(path)
        return path

    def _absent(self, path):
        self._watch(str(path), lambda: fingerprint(path))
        return path

    def _file(self, path):
        path.write_text("#!/bin/sh\nexit 0\n")
        path.chmod(0o700)
        self._nyxbox.user.own(path)
        return self._absent(path)

    def _make_folder(self):
        """A folder outside the workspace, which holds {file}, {new} and the named sockets."""
        return self._folder(self._nyxbox.outside / self._word)

    def _make_file(self):
        return self._file(self["folder"] / "file")

    def _make_new(self):
        return self._absent(self["folder"] / "new")

    def _make_beside(self):
        """A path in a folder that the child sees only because it leads to the workspace."""
        self._nyxbox.user.own(self._nyxbox.root)
        return self._absent(self._nyxbox.root / self._word)

    def _make_home_file(self):
        return self._file(self._nyxbox.home / self._word)

    def _shared_file(self, folder):
        path = Path(folder) / f"nyxbox-test-{self._word}"
        self.callback(path.unlink, missing_ok=True)
        return self._file(path)

    def _make_tmp_file(self):
        return self._shared_file("/tmp")

    def _make_shm_file(self):
        return self._shared_file("/dev/shm")

    def _make_mine(self):
        """A free name in the workspace."""
        return self._nyxbox.workspace / self._word

    def _make_inner(self):
        """A folder in the workspace, which holds {inner_file}."""
        return self._folder(self._nyxbox.workspace / f"{self._word}.inner")

    def _make_inner_file(self):
        return self._file(self["inner"] / "file")

    def _make_terminal(self):
        master, terminal = os.openpty()
        self.callback(os.close, master)
        self.callback(os.close, terminal)
        os.fchown(terminal, self._nyxbox.user.uid, -1)
        self._watch("terminal", lambda: _is_readable(master))
        return os.ttyname(terminal)

    # ---- Listeners ----

    def _listener(self, family, kind, address, protocol=0):
        listener = self.enter_context(socket.socket(family, kind, protocol))
        listener.bind(address)
        if kind == socket.SOCK_STREAM:
            listener.listen()
        self._watch(f"listener {address}", lambda: _is_readable(listener))
        return listener.getsockname()

    def _make_tcp(self):
        return self._listener(socket.AF_INET, socket.SOCK_STREAM, ("127.0.0.1", 0))[1]

    def _make_udp(self):
        return self._listener(socket.AF_INET, socket.SOCK_DGRAM, ("127.0.0.1", 0))[1]

    def _make_sctp(self):
        try:
            address = ("127.0.0.1", 0)
            return self._listener(socket.AF_INET, socket.SOCK_STREAM, address, 132)[1]
        except OSError:
            return self["tcp"]  # this kernel has no SCTP, as the control will find

    def _named(self, kind):
        path = self["folder"] / "socket"
        self._listener(socket.AF_UNIX, kind, str(path))
        self._nyxbox.user.own(path)
        return path

    def _abstract(self, kind):
        self._listener(socket.AF_UNIX, kind, f"\0nyxbox-test-{self._word}")
        return f"@nyxbox-test-{self._word}"

    def _make_stream(self):
        return self._named(socket.SOCK_STREAM)

    def _make_datagram(self):
        return self._named(socket.SOCK_DGRAM)

    def _make_abstract_stream(self):
        return self._abstract(socket.SOCK_STREAM)

    def _make_abstract_datagram(self):
        return self._abstract(socket.SOCK_DGRAM)

    # ---- A process of the same user, outside the sandbox ----

    def _make_bystander(self):
        argv = [self._nyxbox.children / "probe", "stand-by"]
        if self._nyxbox.user.is_root:
            # Otherwise its capabilities alone would protect it from a child that has none.
            argv = ["setpriv", "--bounding-set=-all", "--inh-caps=-all", *argv]
        process = self._nyxbox.spawn(argv, stdin=subprocess.PIPE, start_new_session=True)
        os.fchown(process.stdin.fileno(), self._nyxbox.user.uid, -1)  # so that it can be reopened
        segment = int(read_until(process.stdout, b"\n"))
        self._watch("bystander", lambda: _state_of(process.pid))
        return process.pid, segment

    def _make_pid(self):
        return self["bystander"][0]

    def _make_segment(self):
        return self["bystander"][1]


def _is_readable(source):
    poller = select.poll()
    poller.register(source, select.POLLIN)
    return bool(poller.poll(0))


def _state_of(pid):
    pending = re.findall(r"(?:Sig|Shd)Pnd.*", Path(f"/proc/{pid}/status").read_text())
    limits = Path(f"/proc/{pid}/limits").read_text()
    return pending, limits, os.getpriority(os.PRIO_PROCESS, pid), os.sched_getscheduler(pid)
