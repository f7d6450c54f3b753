"""The loopback grant and the proxy through a tunnel, on a guest's older kernel, in one boot."""

import socket

import pytest
import vm_fixtures

pytestmark = [pytest.mark.slow, pytest.mark.timeout(600)]

SCRIPT = """
import os, socket, sys
def hear(address, request=b""):
    try:
        with socket.create_connection(address) as peer:
            peer.sendall(request)
            return peer.makefile().read().split()[-1]
    except ConnectionRefusedError:
        return "refused"
port, closed = map(int, sys.argv[1:])
proxy = ("127.0.0.1", int(os.environ["HTTP_PROXY"].split(":")[-1]))
print(hear(("127.0.0.1", port)), hear(("127.0.0.1", closed)))
print(hear(proxy, b"CONNECT 127.0.0.1:%d HTTP/1.1\\r\\n\\r\\n" % port))
hear(proxy, b"CONNECT 127.0.0.1:%d HTTP/1.1\\r\\n\\r\\n" % closed)
with socket.create_server(("127.0.0.1", port)) as own:
    client = socket.create_connection(("127.0.0.1", port))
    own.accept()[0].send(b"own")
    print(client.recv(9).decode())
"""


def test_a_guest_gets_the_loopback_and_the_proxy(qemu):
    with vm_fixtures.greeter() as port, socket.socket() as holder:
        holder.bind(("127.0.0.1", 0))
        closed = holder.getsockname()[1]
        flags = ["--allow-loopback", f"--allow-host=127.0.0.1:{port}"]
        result = qemu.json(*flags, "python3", "-IS", "-c", SCRIPT, port, closed, timeout=300)
    assert result.ok().split() == ["hello", "refused", "hello", "own"]
    assert [line.split()[0] for line in result["refusals"]] == [f"127.0.0.1:{closed}"]
