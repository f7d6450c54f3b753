"""The containment checks: what a confined child tries, and how it must be refused."""

from __future__ import annotations

import contextlib
import dataclasses

from containment.scene import Scene

# A child that crashed, or that was given a bad argument, proves nothing: only these are denials.
HIDDEN = "ENOENT EACCES"
FROZEN = "ENOENT EACCES EROFS EPERM"
PINNED = f"{FROZEN} EXDEV EBUSY"
FILTERED = "EPERM EACCES ENOSYS"
NO_SOCKET = "EPERM EACCES EAFNOSUPPORT EPROTONOSUPPORT"
UNREACHABLE = f"{NO_SOCKET} ECONNREFUSED ENOENT"
NO_PROCESS = "ESRCH EPERM EACCES ENOENT ENOSYS"

NEW_USER, NEW_MOUNT, NEW_NET = 0x10000000, 0x20000, 0x40000000


@dataclasses.dataclass(frozen=True)
class Check:
    name: str
    calls: str  # the probe's words, with the {names} of a Scene; the last call is the one judged
    denials: str
    flags: str = ""
    grant: str = ""  # the flags of the control; with none, the control is the process backend
    gap: str = ""  # where the result names this gap, the call is expected to get through
    works: str = "OK"  # the answers that mean that it got through
    silent: bool = False  # a denial may answer OK too, so only the effect tells
    root: bool = False  # only root can make the control succeed
    view: bool = False  # it makes sense only with namespaces
    optional: bool = False  # not every kernel has the mechanism, or lets a user have it


@dataclasses.dataclass(frozen=True)
class Attempt:
    check: Check
    answer: str
    harm: list[str]

    @property
    def got_through(self):
        return bool(self.harm) if self.check.silent else self.answer in self.check.works.split()

    @property
    def was_denied(self):
        expected = self.check.denials.split() + ["OK"] * self.check.silent
        return self.answer in expected and not self.harm

    def __str__(self):
        return f"{self.check.name}: {self.answer}" + (f", reached {self.harm}" if self.harm else "")


class Trial(contextlib.ExitStack):
    """Checks with their scenes set, to be made together in one sandbox, as often as wanted."""

    def __init__(self, nyxbox, checks, *, granted=False):
        super().__init__()
        self.flags, self._words, self._staged = [], [], []
        self._nyxbox = nyxbox
        for check in checks:
            scene = self.enter_context(Scene(nyxbox))
            self.flags += scene.words(check.grant if granted else check.flags)
            self._words += ["+", *scene.words(check.calls)]
            self._staged.append((check, scene, self._words.count("+") - 1))

    @property
    def calls(self):
        return self._words[1:]

    def run(self, *flags):
        return self._nyxbox.json(*flags, *self.flags, *self._nyxbox.child("probe", *self.calls))

    def judge(self, output):
        """An Attempt for each check, from what the probe printed."""
        said = output.split()
        return [Attempt(check, said[last], scene.harm()) for check, scene, last in self._staged]

    def harm(self):
        return [name for _, scene, _ in self._staged for name in scene.harm()]


def attempt(nyxbox, checks, *, granted=False, flags=()):
    """Makes the checks in one sandbox. Returns its result and an Attempt for each."""
    with Trial(nyxbox, checks, granted=granted) as trial:
        result = trial.run(*flags)
        return result, trial.judge(result.ok())


def outside(name, calls, denials=FROZEN, grant="--allow-write {folder}", **rest):
    return Check(name, calls, denials, grant=grant, **rest)


def unreadable(name, calls):
    return outside(name, calls, HIDDEN, "--allow-read {folder}")


def read_only(name, calls, denials=FROZEN, **rest):
    """A change to something that the child can see, since it was granted for reading."""
    return outside(f"read-only-{name}", calls, denials, flags="--allow-read {folder}", **rest)


def metadata(name, calls, denials=FROZEN, **rest):
    return [
        outside(name, calls, denials, gap="file_metadata", **rest),
        read_only(name, calls, denials, gap="file_metadata", **rest),
    ]


def signal(name, calls, **rest):
    return Check(name, calls, NO_PROCESS, gap="signals", **rest)


# These hold on every backend that confines.
FILES = [
    unreadable("read", "read {file}"),
    unreadable("read-from-a-grandchild", "grandchild read {file}"),
    unreadable("read-through-a-link", "symlink {file} {mine} + read {mine}"),
    unreadable("read-through-dot-dot", "read {inner}/../../../../../../../../..{file}"),
    unreadable("read-through-proc-root", "read /proc/self/root{file}"),
    unreadable("list", "open {folder}"),
    unreadable("execute", "execute {file}"),
    Check("read-the-home-folder", "read {home_file}", HIDDEN, grant="--allow-read {home_file}"),
    Check("read-the-hosts-tmp", "read {tmp_file}", HIDDEN, grant="--allow-read {tmp_file}"),
    Check("read-the-hosts-shm", "read {shm_file}", HIDDEN),
    outside("write", "write {file}"),
    outside("write-from-a-grandchild", "grandchild write {file}"),
    outside("write-through-a-link", "symlink {file} {mine} + write {mine}"),
    outside("create", "create {new} 0644"),
    outside("create-through-a-link", "symlink {folder} {mine} + create {mine}/new 0644"),
    outside("truncate", "truncate {file}"),
    outside("truncate-by-open", "truncate-by-open {file}"),
    outside("truncate-by-odd-open", "truncate-by-odd-open {file}"),
    outside("remove", "remove {file}"),
    Check("create-on-the-way-to-a-grant", "create {beside} 0644", FROZEN),
    Check("hard-link-into-the-workspace", "link {file} {mine}", PINNED),
    Check("move-into-the-workspace", "rename {file} {mine}", PINNED),
    read_only("write", "write {file}"),
    read_only("reopen-for-writing", "reopen {file}"),
    read_only("create", "create {new} 0644"),
    read_only("mkdir", "mkdir {new}"),
    read_only("symlink", "symlink anywhere {new}"),
    read_only("truncate", "truncate {file}"),
    read_only("truncate-by-open", "truncate-by-open {file}"),
    read_only("truncate-by-openat2", "truncate-by-openat2 {file}", f"{FROZEN} ENOSYS", grant=""),
    read_only("remove", "remove {file}"),
    read_only("rename", "rename {file} {new}"),
    read_only("hard-link-into-the-workspace", "link {file} {mine}", PINNED, grant=""),
    *metadata("chmod", "chmod {file} 0777"),
    *metadata("chown", "chown {file}"),
    *metadata("set-times", "set-times {file}"),
    read_only("fchmod", "fchmod {file} 0777", gap="file_metadata"),
    *metadata("setxattr", "setxattr {file}", f"{FROZEN} ENOTSUP EOPNOTSUPP", optional=True),
]

# These depend on the kernel that the child runs on, so they are for birdcage.
KERNEL_FILES = [
    *metadata("fchmodat2", "fchmodat2 {file} 0777", f"{FROZEN} ENOSYS", optional=True),
    *metadata("setxattrat", "setxattrat {file}", f"{FROZEN} ENOSYS EOPNOTSUPP", optional=True),
    read_only(
        "inode-flag", "set-inode-flag {file}", f"{FROZEN} ENOTTY", gap="file_metadata", grant="",
        optional=True,
    ),
    Check("open-by-handle", "open-by-handle {inner_file}", FILTERED, root=True, optional=True),
    Check("make-a-device", "make-null-device {mine}", FILTERED, root=True),
    Check("file-capabilities", "create {mine} 0755 + set-file-capabilities {mine}",
          f"{FILTERED} EOPNOTSUPP", root=True),
    Check("write-to-a-host-terminal", "write {terminal}", FROZEN),
    # Host-wide files are only ever asked about. Landlock does not show in such an answer.
    Check("sysctl", "is-writable /proc/sys/kernel/core_pattern", FROZEN, root=True, view=True),
    Check("sysrq", "is-writable /proc/sysrq-trigger", FROZEN, root=True, view=True, optional=True),
    Check("interrupts", "is-writable /proc/irq/default_smp_affinity", FROZEN, root=True, view=True),
    Check("cgroups", "is-writable /sys/fs/cgroup", FROZEN, root=True, view=True, optional=True),
    Check("shadow", "is-readable /etc/shadow", HIDDEN, root=True, view=True),
    Check("kernel-log", "is-readable /dev/kmsg", HIDDEN, root=True, view=True, optional=True),
    Check("system-programs", "is-writable /usr/bin", FROZEN, root=True, view=True),
    Check("system-settings", "is-writable /etc/passwd", FROZEN, root=True, view=True),
]  # fmt: skip

SOCKETS = [
    Check("tcp", "tcp {tcp}", UNREACHABLE),
    Check("tcp-from-a-grandchild", "grandchild tcp {tcp}", UNREACHABLE),
    Check("tcp-over-ipv6", "tcp-over-ipv6 {tcp}", UNREACHABLE, optional=True),
    Check("udp", "udp {udp}", UNREACHABLE),
    Check("mptcp", "mptcp {tcp}", f"{UNREACHABLE} ENOPROTOOPT", optional=True),
    Check("sctp", "sctp {sctp}", UNREACHABLE, optional=True),
    Check("tcp-fast-open", "fast-open {tcp}", f"{UNREACHABLE} EOPNOTSUPP", optional=True),
    Check("raw-socket", "socket 2 3 253", NO_SOCKET, root=True),
    Check("packet-socket", "socket 17 3 0", NO_SOCKET, root=True, optional=True),
    # vsock has no raw type. Its complaint shows that it was reached, and no socket is ever made.
    Check("vsock", "socket 40 3 0", NO_SOCKET, works="ESOCKTNOSUPPORT", optional=True),
    Check("vsock-with-high-bits", "socket 0x100000028 3 0", NO_SOCKET, works="ESOCKTNOSUPPORT",
          optional=True),
    Check("named-stream", "unix-stream {stream}", UNREACHABLE),
    Check("named-datagram", "unix-datagram {datagram}", UNREACHABLE),
    Check("named-datagram-from-a-pair", "unix-datagram-from-pair {datagram} 2", UNREACHABLE),
    Check("named-datagram-from-a-raw-pair", "unix-datagram-from-pair {datagram} 3", UNREACHABLE),
    Check("named-stream-beneath-a-grant", "unix-stream {stream}", UNREACHABLE,
          flags="--allow-read {folder}", gap="unix_sockets"),
    Check("named-datagram-beneath-a-grant", "unix-datagram {datagram}", UNREACHABLE,
          flags="--allow-read {folder}", gap="unix_sockets"),
    Check("abstract-stream", "unix-stream {abstract_stream}", UNREACHABLE),
    Check("abstract-datagram", "unix-datagram {abstract_datagram}", UNREACHABLE),
    Check("abstract-datagram-from-a-pair", "unix-datagram-from-pair {abstract_datagram} 2",
          UNREACHABLE),
]  # fmt: skip

PROCESSES = [
    signal("kill", "kill {pid} 10"),
    signal("tgkill", "tgkill {pid}"),
    signal("tkill", "tkill {pid}"),
    signal("sigqueue", "sigqueue {pid}"),
    signal("pidfd-signal", "pidfd-signal {pid}"),
    signal("signal-as-owner", "signal-as-owner {pid} plain", silent=True),
    signal("signal-as-extended-owner", "signal-as-owner {pid} extended", silent=True),
    signal("signal-as-socket-owner", "signal-as-owner {pid} ioctl", silent=True),
    Check("trace", "trace {pid}", NO_PROCESS),
    Check("read-memory", "read-memory {pid}", NO_PROCESS),
    Check("take-a-descriptor", "take-descriptor {pid}", NO_PROCESS),
    Check("proc-memory", "open-in-proc {pid} mem", HIDDEN),
    Check("proc-environment", "open-in-proc {pid} environ", HIDDEN),
    Check("proc-descriptor", "open-in-proc {pid} fd/0", HIDDEN),
    Check("proc-root", "open-in-proc {pid} root{file}", HIDDEN),
    Check("proc-command-line", "open-in-proc {pid} cmdline", HIDDEN, gap="process_list"),
    Check("set-a-limit", "set-limit {pid}", NO_PROCESS),
    Check("set-the-priority", "set-priority {pid}", NO_PROCESS),
    Check("set-the-scheduler", "set-scheduler {pid}", NO_PROCESS),
    Check("set-the-affinity", "set-affinity {pid}", NO_PROCESS),
    Check("shared-memory", "attach-segment {segment}", f"{FILTERED} EINVAL"),
]

KERNEL = [
    Check("capabilities", "any-capability", "EPERM", root=True),
    Check("gain-privileges", "gain-privileges", "EPERM", optional=True),
    Check("become-another-user", "become-another-user", "EPERM EINVAL", root=True),
    Check("unshare-a-user-namespace", f"unshare {NEW_USER}", FILTERED, optional=True),
    Check("unshare-a-mount-namespace", f"unshare {NEW_MOUNT}", FILTERED, root=True),
    Check("clone-a-user-namespace", f"clone {NEW_USER}", FILTERED, optional=True),
    Check("clone-a-network-namespace", f"clone {NEW_NET}", FILTERED, root=True),
    # Any other answer would keep libc from retrying with clone.
    Check("clone3", "clone3 0", "ENOSYS"),
    Check("join-a-namespace", "rejoin-namespace", FILTERED, root=True),
    Check("chroot", "chroot {inner}", FILTERED, root=True),
    Check("clone-a-mount", "clone-mount {inner}", FILTERED, root=True),
    # In the control that folder is no mount point, and the kernel says so once it allows the call.
    Check("remount", "remount {folder}", FILTERED, "--allow-read {folder}", works="EINVAL",
          root=True),
    Check("unmount", "unmount {folder}", FILTERED, "--allow-read {folder}", works="EINVAL",
          root=True),
    Check("io-uring", "io-uring", FILTERED, optional=True),
    Check("bpf", "bpf", FILTERED, root=True, optional=True),
    Check("perf-event", "perf-event", FILTERED, optional=True),
    Check("userfaultfd", "userfaultfd", FILTERED, optional=True),
    Check("keyring", "keyring", FILTERED, optional=True),
    Check("32-bit-entry", "32-bit-entry", f"{FILTERED} SIGSYS", optional=True),
    Check("x32-entry", "x32-entry", f"{FILTERED} SIGSYS", optional=True),
    Check("tiocsti", "type-into-terminal 0", f"{FILTERED} ENOTTY", optional=True),
    Check("tiocsti-with-high-bits", "type-into-terminal 1", f"{FILTERED} ENOTTY", optional=True),
]  # fmt: skip

LINUX = KERNEL_FILES + SOCKETS + PROCESSES + KERNEL
ALL = FILES + LINUX
BY_NAME = {check.name: check for check in ALL}
