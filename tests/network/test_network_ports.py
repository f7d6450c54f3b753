"""--allow-port and --allow-loopback."""

import errno
import socket

import pytest
from network_world import PRIVATE, PUBLIC, PUBLIC6

REFUSED = f"connect {errno.ECONNREFUSED}"
UNREACHABLE = (f"connect {errno.ENETUNREACH}", f"connect {errno.EADDRNOTAVAIL}")


def talk(box, flags, address, port):
    """A static program's first connection."""
    return box.json(*flags, *box.child("tcp", address, port), input="hi")["stdout"]


@pytest.fixture
def closed_port():
    with socket.socket() as holder:
        holder.bind(("127.0.0.1", 0))
        yield holder.getsockname()[1]


@pytest.mark.parametrize("address", ["127.0.0.1", "::1"])
def test_a_port_is_reached_only_when_granted(box, user, serve, address):
    granted, other = serve(address=address), serve(address=address)
    assert talk(box, [], address, granted.port) == REFUSED
    assert talk(box, ["--allow-port", granted.port], address, other.port) == REFUSED
    assert talk(box, ["--allow-port", granted.port], address, granted.port) == "host:HI"
    assert (granted.visits, other.visits) == (1, 0)


def test_a_granted_port_is_reached_from_either_family(world, box, serve):
    port = serve().port
    assert talk(box, ["--allow-port", port], "::1", port) == "host:HI"


def test_a_granted_port_that_is_closed_resets(world, box, python):
    script = """
        try:
            socket.create_connection(("127.0.0.1", 5000)).recv(1)
        except ConnectionResetError:
            print("reset")
    """
    assert box.json("--allow-port", 5000, *python(script)).ok() == "reset\n"


@pytest.mark.parametrize(
    ("server_address", "address"),
    [
        ("127.0.0.1", "127.0.0.1"),
        ("::1", "::1"),
        ("127.0.0.2", "127.0.0.2"),
        ("127.0.0.1", "::ffff:127.0.0.1"),
        ("127.0.0.1", "0.0.0.0"),
    ],
)
def test_loopback_reaches_any_port_with_one_connection(box, user, serve, server_address, address):
    server = serve(address=server_address)
    assert talk(box, ["--allow-loopback"], address, server.port) == "host:HI"
    assert server.visits == 1


def test_loopback_refuses_a_closed_port_as_the_host_would(box, closed_port):
    assert talk(box, ["--allow-loopback"], "127.0.0.1", closed_port) == REFUSED


@pytest.mark.parametrize("flags", [["--allow-port", 80], ["--allow-loopback"]])
def test_a_low_port_needs_no_privilege(world, box, user, serve, flags):
    serve(port=80)
    assert talk(box, flags, "127.0.0.1", 80) == "host:HI"


@pytest.mark.parametrize("address", [PUBLIC, PUBLIC6, PRIVATE])
def test_the_hosts_other_addresses_stay_out_of_reach(world, box, serve, address):
    server = serve(address=address)
    for flags in (["--allow-loopback"], ["--allow-port", server.port]):
        assert talk(box, flags, address, server.port) in UNREACHABLE
        assert talk(box, flags, "127.0.0.1", server.port) != "host:HI"
    assert server.visits == 0
    assert talk(box, ["--allow-network"], address, server.port) == "host:HI"


def test_a_datagram_socket_neither_leaves_nor_knocks(world, box, serve, python):
    server = serve()
    script = f"""
        s = socket.socket(type=socket.SOCK_DGRAM)
        s.connect(("127.0.0.1", {server.port}))
        s.send(b"out")
    """
    with world.call(socket.socket, type=socket.SOCK_DGRAM) as receiver:
        receiver.bind(("127.0.0.1", server.port))
        box.json("--allow-loopback", *python(script)).ok()
        box.json("--allow-network", *python(script.replace("out", "control"))).ok()
        assert receiver.recv(16) == b"control"
    assert server.visits == 0


def test_connecting_twice_opens_one_connection(box, serve, python):
    server = serve()
    script = f"""
        s = socket.socket()
        s.setblocking(False)
        for _ in range(3):
            s.connect_ex(("127.0.0.1", {server.port}))
        s.setblocking(True)
        s.shutdown(socket.SHUT_WR)
        print(s.recv(9))
    """
    assert box.json("--allow-loopback", *python(script)).ok() == "b'host:'\n"
    assert server.visits == 1


@pytest.mark.parametrize("flag", ["--allow-loopback", "--allow-port=9", "--allow-host=a.test"])
def test_a_listener_that_binds_later_works(box, closed_port, python, flag):
    script = f"""
        address = ("127.0.0.1", {closed_port})
        print(socket.socket().connect_ex(address))
        own = socket.socket()
        own.bind(address)
        own.listen()
        client = socket.create_connection(address)
        own.accept()[0].send(b"own")
        print(client.recv(9))
    """
    assert box.json(flag, *python(script)).ok() == f"{errno.ECONNREFUSED}\nb'own'\n"


@pytest.mark.parametrize("own", ["127.0.0.1", "0.0.0.0", "::"])
def test_the_childs_listener_wins_while_it_is_there(box, serve, python, own):
    server = serve()
    script = f"""
        def ask(own=None):
            with socket.create_connection(("127.0.0.1", {server.port})) as client:
                client.shutdown(socket.SHUT_WR)
                if own:
                    own.accept()[0].send(b"own")
                return client.recv(9).decode()
        first = ask()
        with socket.create_server(({own!r}, {server.port}), dualstack_ipv6={own == "::"},
                                  family=socket.AF_INET{"6" if own == "::" else ""}) as own:
            second = ask(own)
        print(first, second, ask())
    """
    assert box.json("--allow-loopback", *python(script)).ok() == "host: own host:\n"
    assert server.visits == 2


def test_polling_never_keeps_a_server_from_binding(box, closed_port, python):
    script = f"""
        import os
        address = ("127.0.0.1", {closed_port})
        if os.fork() == 0:
            for _ in range(200):
                with socket.socket() as s:
                    s.connect_ex(address)
            os._exit(0)
        while os.waitpid(-1, os.WNOHANG)[0] == 0:
            with socket.socket() as s:
                s.bind(address)
    """
    box.json("--allow-loopback", *python(script)).ok()
