"""The relay under hard peers, by each of the three ways into it."""

import hashlib
import queue
import random
import socket
import struct
import textwrap
import threading
from pathlib import Path

import pytest
from network_world import read_all

from support import read_until

PATIENCE = 60


@pytest.fixture(params=["port", "loopback", "proxy"])
def through(request, world, python):
    """The flags and command for a script in which connect() reaches a server at 127.0.0.2 or .1."""

    def words(serve, handler, script):
        address = "127.0.0.2" if request.param == "proxy" else "127.0.0.1"
        port = serve(handler, address).port
        flag, connect = "--allow-loopback", f"return socket.create_connection{((address, port),)}"
        if request.param == "port":
            flag = f"--allow-port={port}"
        if request.param == "proxy":
            flag = f"--allow-host={address}:{port}"
            connect = f"""s = socket.create_connection(("127.0.0.1", PROXY))
                s.sendall(b"CONNECT {address}:{port} HTTP/1.1\\r\\n\\r\\n")
                assert b" 200 " in s.recv(39, socket.MSG_WAITALL)
                return s"""
        prelude = f"""
            import os, resource, sys
            PROXY = int(os.environ.get("HTTP_PROXY", "0").split(":")[-1])
            resource.setrlimit(resource.RLIMIT_NOFILE, (4096, 4096))
            def connect():
                {connect}
        """
        return [flag, *python(textwrap.dedent(prelude) + textwrap.dedent(script))]

    return words


def descendants(pid):
    for child in Path(f"/proc/{pid}/task/{pid}/children").read_text().split():
        yield child
        yield from descendants(child)


def peak_kib(pid):
    return int(Path(f"/proc/{pid}/status").read_text().split("VmHWM:")[1].split()[0])


def test_the_host_may_half_close_first(box, serve, through):
    heard = queue.Queue()

    def handler(connection):
        connection.sendall(b"all of it")
        connection.shutdown(socket.SHUT_WR)
        heard.put(read_all(connection))

    script = "s = connect(); s.sendall(s.makefile('rb').read().upper())"
    box.json(*through(serve, handler, script)).ok()
    assert heard.get(timeout=PATIENCE) == b"ALL OF IT"


def test_a_reset_is_not_passed_off_as_an_end(box, serve, through):
    def handler(connection):
        connection.recv(1)
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))

    script = "s = connect(); s.send(b'x'); s.recv(1)"
    assert "ConnectionResetError" in box.json(*through(serve, handler, script))["stderr"]


@pytest.mark.slow
def test_a_child_stuck_in_a_write_learns_that_the_host_has_gone(box, serve, through):
    def handler(connection):
        connection.settimeout(0.3)
        connection.sendall(bytes(64 << 20))

    script = "connect().sendall(bytes(64 << 20))"
    assert "ConnectionResetError" in box.json(*through(serve, handler, script))["stderr"]


def test_urgent_data_does_not_end_or_stall_the_stream(box, serve, through):
    script = """
        s = connect()
        s.send(b"a"), s.send(b"!", socket.MSG_OOB), s.send(b"b"), s.shutdown(socket.SHUT_WR)
        print(s.recv(9))
    """
    words = through(serve, lambda connection: connection.sendall(read_all(connection)), script)
    assert box.json(*words).ok() == "b'ab'\n"


def test_what_a_child_sent_just_before_it_ended_arrives(box, serve, through):
    heard = queue.Queue()
    script = "connect().sendall(bytes(4_000_000)); os._exit(0)"
    box.json(*through(serve, lambda connection: heard.put(len(read_all(connection))), script)).ok()
    assert heard.get(timeout=PATIENCE) == 4_000_000


def test_a_peer_that_never_reads_does_not_hold_up_the_deadline(box, serve, through):
    over = threading.Event()
    words = through(serve, lambda _: over.wait(PATIENCE), "connect().sendall(bytes(64 << 20))")
    assert box.json("--timeout", "300ms", *words)["status"] == "timed_out"
    over.set()


def test_slow_peers_lose_nothing_and_block_nobody(box, serve, through):
    """More of them stall than the relay has pipes, so both ways of moving bytes are used."""
    data = random.Random(1).randbytes(1 << 20)

    def handler(connection):
        connection.sendall(data[connection.recv(1)[0] :] * 2)

    script = """
        import hashlib
        peers = [connect() for _ in range(24)]
        for n, s in enumerate(peers):
            s.send(bytes([n]))
            s.recv(1, socket.MSG_PEEK)
        for s in reversed(peers):
            print(hashlib.sha1(s.makefile("rb").read()).hexdigest())
    """
    expected = [hashlib.sha1(data[n:] * 2).hexdigest() for n in reversed(range(24))]
    assert box.json(*through(serve, handler, script)).ok().split() == expected


@pytest.mark.slow
def test_a_thousand_stalled_connections_take_little_memory(
    box, serve, through, many_descriptors, sanitized
):
    everyone = threading.Barrier(1000)
    size = 512 << 10

    def handler(connection):
        everyone.wait(PATIENCE)
        connection.sendall(connection.recv(4, socket.MSG_WAITALL) * (size // 4))

    script = f"""
        peers = [connect() for _ in range(1000)]
        for n, s in enumerate(peers):
            s.send(b"%4d" % n)
        for s in peers:
            s.recv(1, socket.MSG_PEEK)
        for n, s in enumerate(peers):
            assert s.makefile("rb").read() == b"%4d" % n * {size // 4}
        print("whole", flush=True)
        sys.stdin.read()
    """
    box.prefix = ["prlimit", "--nofile=1024:4096"]  # what most callers have
    process = box.start_run(*through(serve, handler, script), stdin=-1)
    read_until(process.stdout, b"whole")
    supervisor, init, *_ = descendants(process.pid)
    assert sanitized or max(peak_kib(supervisor), peak_kib(init)) < 8192
    assert process.communicate(timeout=PATIENCE)[1] == b"" and process.returncode == 0


@pytest.mark.slow
def test_a_thousand_connections_may_begin_at_once(box, serve, through, many_descriptors):
    everyone = threading.Barrier(1000)

    def handler(connection):
        everyone.wait(PATIENCE)
        connection.sendall(b"x")

    script = """
        import threading
        start, heard = threading.Barrier(1000), []
        def visit():
            start.wait()
            heard.append(connect().recv(1))
        threading.stack_size(1 << 18)
        threads = [threading.Thread(target=visit) for _ in range(1000)]
        [thread.start() for thread in threads], [thread.join() for thread in threads]
        print(heard.count(b"x"))
    """
    box.prefix = ["prlimit", "--nofile=1024:4096"]
    assert box.json(*through(serve, handler, script)).ok() == "1000\n"
