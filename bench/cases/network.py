"""What a network grant adds to a run, and what the relay carries."""

import contextlib
import socket
import statistics
import threading
from collections.abc import Iterator

from bench.frame import Bench, User, Word

# Reads all that a server sends, and prints the rate in GiB a second.
READER = """
import os, socket, sys, time
address, port = "127.0.0.1", int(sys.argv[1])
if proxy := os.environ.get("SOCKS_PROXY"):
    peer = socket.create_connection(("127.0.0.1", int(proxy.split(":")[-1])))
    peer.sendall(f"CONNECT {address}:{port} HTTP/1.1\\r\\n\\r\\n".encode())
else:
    peer = socket.create_connection((address, port))
chunk, total, start = bytearray(1 << 17), 0, time.perf_counter()
while size := peer.recv_into(chunk):
    total += size
print(total / (time.perf_counter() - start) / 2**30)
"""


def launch(bench: Bench, user: User) -> None:
    grants = ["--allow-port=8000", "--allow-loopback", "--allow-host=example.test"]
    start: list[Word] = [bench.nyxbox, "run", "--no-toolchains"]
    commands = {flag: [*start, flag, "/usr/bin/true"] for flag in grants}
    commands["none"] = [*start, "/usr/bin/true"]
    times = bench.race(commands, 300, user=user, cwd=bench.folder("empty", user))
    for flag in grants:
        bench.record(
            f"Milliseconds added by `{flag.partition('=')[0]}`, as {user.name}",
            times[flag].median - times["none"].median,
            f"{times[flag]} against {times['none']}",
            at_most=1,
        )


@contextlib.contextmanager
def source(mebibytes: int) -> Iterator[int]:
    """The port of a loopback server that sends that much to each client."""

    def serve(listener: socket.socket) -> None:
        chunk = bytes(1 << 17)
        with contextlib.suppress(OSError):
            while True:
                with listener.accept()[0] as peer:
                    for _ in range(mebibytes * 8):
                        peer.sendall(chunk)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=serve, args=[listener], daemon=True).start()
        yield listener.getsockname()[1]
        listener.shutdown(socket.SHUT_RDWR)


def throughput(bench: Bench) -> None:
    workspace = bench.folder("empty")
    with source(bench.count(1024)) as port:
        reader: list[Word] = ["/usr/bin/python3", "-IS", "-c", READER, str(port)]
        grants = [f"--allow-port={port}", "--allow-loopback", f"--allow-host=127.0.0.1:{port}"]
        commands: dict[str, list[Word]] = {
            flag: [bench.nyxbox, "run", "--no-toolchains", flag, *reader] for flag in grants
        }
        commands["direct"] = reader
        rounds = [
            {
                name: float(bench.call(argv, cwd=workspace, env={}))
                for name, argv in commands.items()
            }
            for _ in range(5)
        ]
    rates = {name: statistics.median(row[name] for row in rounds) for name in commands}
    for flag in grants:
        bench.record(
            f"Throughput with `{flag.partition('=')[0]}` / direct loopback",
            rates[flag] / rates["direct"],
            f"{rates[flag]:.2f} GiB/s against {rates['direct']:.2f}",
            at_least=0.5,
        )


def run(bench: Bench) -> None:
    for user in bench.users:
        launch(bench, user)
    throughput(bench)
