"""Runs the nyxbox command for one test."""

import contextlib
import json
import os
import secrets
import subprocess

from .processes import PATIENCE, kill_marked, marked_processes, wait_until

# What a test's nyxbox inherits from the suite's environment.
INHERITED = ("PATH", "NYX_", "DOCKER_", "ASAN_", "UBSAN_", "LSAN_", "TSAN_", "NYXBOX_")


class Result(dict):
    """The JSON that nyxbox printed. `returncode` and `messages` are nyxbox's own."""

    def __init__(self, process):
        try:
            super().__init__(json.loads(process.stdout))
        except ValueError:
            raise AssertionError(f"nyxbox printed no JSON: {process}") from None
        self.returncode = process.returncode
        self.messages = process.stderr.decode(errors="replace")

    def __missing__(self, key):
        raise AssertionError(f"no {key!r} in {self}")

    def ok(self):
        """Asserts a clean exit 0, and returns the child's standard output."""
        __tracebackhide__ = True
        assert (self.get("status"), self.get("exit_code"), self.returncode) == ("exited", 0, 0), (
            f"{self} {self.messages}"
        )
        return self["stdout"]

    def error(self, kind):
        """Asserts that nothing ran, for this kind of reason, and returns the message."""
        __tracebackhide__ = True
        assert list(self) == ["error"] and self["error"]["kind"] == kind, str(self)
        return self["error"]["message"]


class Nyxbox:
    """The command, one user, and private folders.

    workspace  the current folder of every call
    outside    a sibling of the workspace, which no child is granted
    home, tmp, state, cache  HOME, TMPDIR, XDG_STATE_HOME and XDG_CACHE_HOME
    env        the environment of every call
    flags      what `run`, `json` and `sh` put first: the backend, if the test has one
    prefix     a command that wraps nyxbox, such as bwrap
    mark       a random word: put it in a command line to find that process again
    hand_over  whether each call first gives the user what the test wrote in these folders

    A call's keywords are those of subprocess.Popen, except that `env` adds to the environment,
    and None as a value removes from it.
    """

    def __init__(self, programs, root, user, flags=()):
        self.programs, self.root, self.user = programs, root, user
        self.program = programs / "nyxbox"
        self.children = programs / "children"
        self.flags = list(flags)
        self.prefix = []
        self.popen_arguments = user.popen_arguments
        self.mark = "mark" + secrets.token_hex(8)
        self.hand_over = True
        self._started = []
        self._folders = [root / name for name in ("ws", "outside", "home", "tmp", "state", "cache")]
        self.workspace, self.outside, self.home, self.tmp, self.state, self.cache = self._folders
        for folder in self._folders:
            folder.mkdir()
            user.own(folder)
        self.env = {name: value for name, value in os.environ.items() if name.startswith(INHERITED)}
        self.env.update(
            PATH=self._system_path(),
            HOME=str(self.home),
            TMPDIR=str(self.tmp),
            XDG_STATE_HOME=str(self.state),
            XDG_CACHE_HOME=str(self.cache),
            LANG="C.UTF-8",
        )

    @staticmethod
    def _system_path():
        """Leaves out the developer's own toolchains, which another user cannot reach."""
        home = os.path.expanduser("~") + "/"
        folders = os.environ.get("PATH", os.defpath).split(":")
        tools = os.environ["NYXBOX_TOOLS"] + "/bin"
        return ":".join(path for path in folders if path == tools or not path.startswith(home))

    def spawn(self, argv, *, env=None, **keywords):
        """Starts any program as the test's user. It is killed when the test ends."""
        if self.hand_over:
            for folder in (self.workspace, self.outside, self.home):
                self.user.own(folder)
        environment = {**self.env, **(env or {})}
        defaults = {
            "stdin": subprocess.DEVNULL,
            "stdout": subprocess.PIPE,
            "stderr": subprocess.PIPE,
            "cwd": self.workspace,
            "env": {name: value for name, value in environment.items() if value is not None},
            **self.popen_arguments,
        }
        words = [str(word) if isinstance(word, (int, float)) else word for word in argv]
        process = subprocess.Popen(words, **{**defaults, **keywords})
        self._started.append(process)
        return process

    def host(self, argv, *, input=None, timeout=PATIENCE, **keywords):
        """Runs any program to its end, unconfined, as the test's user."""
        if input is not None:
            keywords["stdin"] = subprocess.PIPE
        if isinstance(input, str) and not keywords.get("text"):
            input = input.encode()
        process = self.spawn(argv, **keywords)
        stdout, stderr = process.communicate(input, timeout)
        return subprocess.CompletedProcess(process.args, process.returncode, stdout, stderr)

    def __call__(self, *arguments, **keywords):
        """`nyxbox ARGUMENTS`, as a CompletedProcess holding bytes (or, with text=True, text)."""
        return self.host([*self.prefix, self.program, *arguments], **keywords)

    def start(self, *arguments, **keywords):
        """`nyxbox ARGUMENTS`, as a Popen."""
        return self.spawn([*self.prefix, self.program, *arguments], **keywords)

    def run(self, *arguments, **keywords):
        """`nyxbox run FLAGS ARGUMENTS`, as a CompletedProcess."""
        return self("run", *self.flags, *arguments, **keywords)

    def start_run(self, *arguments, **keywords):
        """`nyxbox run FLAGS ARGUMENTS`, as a Popen."""
        return self.start("run", *self.flags, *arguments, **keywords)

    def json(self, *arguments, **keywords):
        """`nyxbox run FLAGS --json ARGUMENTS`, as a Result."""
        return Result(self.run("--json", *arguments, **keywords))

    def sh(self, script, *flags, **keywords):
        """A shell script under `json`. Its $0 is the mark."""
        return self.json(*flags, "--", "sh", "-c", script, self.mark, **keywords)

    def child(self, name, *arguments):
        """The words that grant and run a program of tests/children; they go after any flags."""
        return ["--allow-read", self.children, "--", self.children / name, *arguments]

    def leftovers(self):
        """What runs have left: files in TMPDIR, and marked processes."""
        return [*self.tmp.iterdir(), *marked_processes(self.mark)]

    def assert_nothing_left(self):
        """Allows for clean-up that goes on after the caller has returned or died."""
        __tracebackhide__ = True
        with contextlib.suppress(AssertionError):
            wait_until(lambda: not self.leftovers(), "nothing is left")
        assert self.leftovers() == []

    def close(self):
        for process in self._started:
            process.kill()
            process.wait()
            for stream in filter(None, (process.stdin, process.stdout, process.stderr)):
                with contextlib.suppress(OSError):
                    stream.close()
        kill_marked(self.mark)
