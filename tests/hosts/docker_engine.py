"""A private Docker engine for tests and benchmarks, and images that need no registry.

    with DockerEngine() as engine:
        subprocess.run(["docker", "run", engine.busybox_image(), "true"], env=engine.environ())

The engine has network, mount and PID namespaces of its own, and ends with the process that made it.
It sees the host's files, but for /run and /opt. To try things by hand:

    python3 tests/hosts/docker_engine.py bash
"""

from __future__ import annotations

import contextlib
import io
import os
import re
import shutil
import subprocess
import sys
import tarfile
import tempfile
import time
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

START_SECONDS = 90
SYSTEM_PATH = "/usr/sbin:/usr/bin:/sbin:/bin"
PACKAGES = "scripts/packages/docker.txt"

# Once our end of standard input closes, PID 1 exits and takes every container with it.
BOOT = """
set -e
mount -t tmpfs tmpfs /run
mount -t tmpfs tmpfs /opt
mount --bind "$1/etc" /etc/docker
for shared in kernel vm fs; do mount --bind -o ro /proc/sys/$shared /proc/sys/$shared; done
mount --make-rshared /
ip link set lo up
dockerd --data-root "$1/data" --exec-root "$1/x" --pidfile "$1/pid" -H "unix://$1/docker.sock" \
    --dns 127.0.0.1 --exec-opt native.cgroupdriver=cgroupfs --cgroup-parent "$2" </dev/null &
read -r _
"""


def why_unavailable() -> str | None:
    """The reason why no engine can be started here, or None."""
    if sys.platform != "linux" or os.geteuid() != 0:
        return "a private Docker engine needs root on Linux"
    for program in ("dockerd", "docker", "tini", "unshare", "nsenter", "ip", "busybox"):
        if not shutil.which(program, path=SYSTEM_PATH):
            return f"{program} is not installed (see {PACKAGES})"
    return None


def find_compose() -> Path | None:
    """$NYXBOX_TEST_COMPOSE, or else the docker-compose on PATH."""
    found = os.environ.get("NYXBOX_TEST_COMPOSE") or shutil.which("docker-compose")
    return Path(found) if found else None


def shared_libraries(program: str) -> list[str]:
    listing = subprocess.run(["ldd", program], capture_output=True, text=True, check=False)
    return re.findall(r"(/\S+) \(0x", listing.stdout)


def own_cgroups() -> Iterator[Path]:
    """This process's folder in each cgroup hierarchy."""
    top = Path("/sys/fs/cgroup")
    for line in Path("/proc/self/cgroup").read_text().splitlines():
        _, controllers, path = line.split(":", 2)
        unified = top / "unified" if (top / "unified").is_dir() else top
        root = top / controllers.removeprefix("name=") if controllers else unified
        yield root / path.lstrip("/")


class DockerEngine:
    """A context manager. `env` holds the variables that lead a client to this engine alone."""

    def __init__(self) -> None:
        self.dir = Path()
        self.env: dict[str, str] = {}
        self.compose = find_compose()
        self._process: subprocess.Popen[bytes] | None = None
        self._images: set[str] = set()

    def __enter__(self) -> DockerEngine:
        if reason := why_unavailable():
            raise RuntimeError(reason)
        # Not under $TMPDIR: the engine's socket paths must fit in 104 bytes.
        self.dir = Path(tempfile.mkdtemp(prefix="nyxd", dir="/tmp"))
        try:
            self._start()
            self._wait_until_ready()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        if self._process and self._process.stdin:
            self._process.stdin.close()
            self._process.wait()
        for own in own_cgroups():
            for folder, _folders, _files in os.walk(own / self.dir.name, topdown=False):
                with contextlib.suppress(OSError):
                    os.rmdir(folder)
        shutil.rmtree(self.dir, ignore_errors=True)

    @property
    def socket(self) -> Path:
        return self.dir / "docker.sock"

    def environ(self, base: Mapping[str, str] | None = None) -> dict[str, str]:
        """`base` or our own environment, with this engine in place of any other."""
        given = os.environ if base is None else base
        return {k: v for k, v in given.items() if not k.startswith("DOCKER_")} | self.env

    def docker(self, *arguments: str, stdin: bytes = b"", check: bool = True) -> str:
        """Runs the client and returns its standard output."""
        done = subprocess.run(
            ["docker", *arguments],
            env=self.environ(),
            input=stdin,
            capture_output=True,
            timeout=180,
            check=False,
        )
        if check and done.returncode != 0:
            raise RuntimeError(f"docker {' '.join(arguments)}: {done.stderr.decode()}")
        return done.stdout.decode()

    def containers(self) -> list[str]:
        """The ids of all containers, running or not."""
        return self.docker("ps", "--all", "--quiet", "--no-trunc").split()

    def in_network(self) -> list[str]:
        """A prefix that runs a command in the engine's network, as on a host with Docker."""
        assert self._process
        return ["nsenter", f"--net=/proc/{self._process.pid}/ns/net"]

    def admit(self, uid: int) -> None:
        """Lets one other user talk to the engine."""
        self.dir.chmod(0o711)
        os.chown(self.socket, uid, -1)

    def make_image(
        self,
        name: str,
        *,
        programs: Iterable[str] = (),
        files: Mapping[str, bytes] | None = None,
        links: Mapping[str, str] | None = None,
        changes: Iterable[str] = (),
    ) -> str:
        """Imports an image, once for each name, and returns the name.

        `programs` are copied from the host with their shared libraries. `files` are executable.
        `changes` are Dockerfile lines, such as "EXPOSE 80".
        """
        if name not in self._images:
            copied = {path for one in programs for path in [one, *shared_libraries(one)]}
            contents = {path: Path(path).read_bytes() for path in copied} | dict(files or {})
            flags = [f"--change={change}" for change in changes]
            self.docker("import", *flags, "-", name, stdin=pack(contents, links or {}))
            self._images.add(name)
        return name

    def busybox_image(
        self,
        name: str = "nyxbox-test/busybox",
        *,
        programs: Iterable[str] = (),
        changes: Iterable[str] = (),
    ) -> str:
        """A shell and the usual tools in /bin, and any further `programs` of the host."""
        busybox = shutil.which("busybox", path=SYSTEM_PATH) or "busybox"
        tools = set(subprocess.check_output([busybox, "--list"], text=True).split()) - {"busybox"}
        files = {
            "/bin/busybox": Path(busybox).read_bytes(),
            "/etc/passwd": b"root:x:0:0::/root:/bin/sh\nnobody:x:65534:65534::/:/bin/false\n",
        }
        links = {f"/bin/{tool}": "busybox" for tool in tools}
        return self.make_image(name, programs=programs, files=files, links=links, changes=changes)

    def redis_image(self, name: str = "nyxbox-test/redis") -> str:
        """Debian's Redis, which listens on 6379 and keeps its data in the volume /data."""
        return self.busybox_image(
            name,
            programs=["/usr/bin/redis-server", "/usr/bin/redis-cli"],
            changes=[
                "EXPOSE 6379",
                "VOLUME /data",
                'CMD ["redis-server", "--protected-mode", "no", "--dir", "/data"]',
            ],
        )

    def host_image(self, name: str = "nyxbox-test/host") -> str:
        """Only links into /usr: with the host's /usr mounted, it runs the host's programs."""
        links = {f"/{top}": f"usr/{top}" for top in ("bin", "sbin", "lib", "lib64")}
        return self.make_image(name, links=links)

    def _cgroup_parent(self) -> str:
        """Keeps containers below our own cgroup. On v2, runc puts a relative name beside it."""
        lines = Path("/proc/self/cgroup").read_text().splitlines()
        return f"{lines[0][3:].rstrip('/')}/{self.dir.name}" if len(lines) == 1 else self.dir.name

    def _start(self) -> None:
        plugins = self.dir / "client" / "cli-plugins"
        plugins.mkdir(parents=True)
        if self.compose:
            (plugins / "docker-compose").symlink_to(self.compose.resolve())
        (self.dir / "etc").mkdir()
        self.env = {"DOCKER_HOST": f"unix://{self.socket}", "DOCKER_CONFIG": str(plugins.parent)}
        unshare = ["unshare", "--net", "--mount", "--pid", "--fork", "--kill-child", "--mount-proc"]
        with (self.dir / "log").open("wb") as log:
            self._process = subprocess.Popen(
                [*unshare, "tini", "--", "sh", "-c", BOOT, "sh", self.dir, self._cgroup_parent()],
                env={"PATH": SYSTEM_PATH},
                stdin=subprocess.PIPE,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )

    def _wait_until_ready(self) -> None:
        assert self._process
        deadline = time.monotonic() + START_SECONDS
        while time.monotonic() < deadline and self._process.poll() is None:
            log = (self.dir / "log").read_text(errors="replace")
            if "API listen on" in log:
                return
            if "failed to start daemon" in log:
                break
            time.sleep(0.05)
        log = (self.dir / "log").read_text(errors="replace")
        raise RuntimeError(f"the Docker engine did not start:\n{log[-3000:]}")


def pack(files: Mapping[str, bytes], links: Mapping[str, str]) -> bytes:
    """A root file system as a tar archive."""
    archive = io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w") as tar:
        parents = {str(parent) for path in [*files, *links] for parent in Path(path).parents}
        for folder in sorted((parents | {"/tmp"}) - {"/", "."}):
            entry = tarfile.TarInfo(folder.lstrip("/"))
            entry.type, entry.mode = tarfile.DIRTYPE, 0o1777 if folder == "/tmp" else 0o755
            tar.addfile(entry)
        for path, content in files.items():
            entry = tarfile.TarInfo(path.lstrip("/"))
            entry.size, entry.mode = len(content), 0o755
            tar.addfile(entry, io.BytesIO(content))
        for path, target in links.items():
            entry = tarfile.TarInfo(path.lstrip("/"))
            entry.type, entry.linkname = tarfile.SYMTYPE, target
            tar.addfile(entry)
    return archive.getvalue()


if __name__ == "__main__":
    with DockerEngine() as private:
        private.busybox_image()
        sys.exit(subprocess.call(sys.argv[1:] or ["sh"], env=private.environ()))
