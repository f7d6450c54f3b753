"""Servers for the network tests, and a private host to run them on."""

import concurrent.futures
import contextlib
import ctypes
import functools
import http.server
import socket
import struct
import subprocess
import threading
from pathlib import Path

CLONE_NEWNS, CLONE_NEWNET = 0x20000, 0x40000000

# These exist only on a World's own loopback device, and a World has no route anywhere else.
PUBLIC, PUBLIC6, PRIVATE, LINK_LOCAL = "203.0.113.10", "2001:db8::10", "10.9.8.7", "169.254.7.7"
NAME_SERVER = "127.0.0.53"

PYTHON = "/usr/bin/python3"


def family_of(address):
    return socket.AF_INET6 if ":" in address else socket.AF_INET


def read_all(connection):
    return b"".join(iter(lambda: connection.recv(1 << 16), b""))


def shout(connection):
    """Answers only after a half-close."""
    connection.sendall(b"host:" + read_all(connection).upper())


def web(folder=None, tls=None):
    """A handler that serves `folder`, or else answers with the request's Host and path."""

    class Handler(http.server.SimpleHTTPRequestHandler):
        protocol_version = "HTTP/1.1"

        def answer(self, body):
            self.send_response(200)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def do_GET(self):
            if folder:
                super().do_GET()
            else:
                self.answer(f"{self.headers['Host']}{self.path}".encode())

        def do_POST(self):
            self.answer(b"got %d" % len(self.rfile.read(int(self.headers["Content-Length"]))))

        def log_message(self, *_):
            pass

    def handle(connection):
        with tls.wrap_socket(connection, server_side=True) if tls else connection as stream:
            Handler(stream, ("", 0), None, directory=folder)

    return handle


class Server:
    """Calls `handler` on a thread for each connection, and counts them in `visits`."""

    def __init__(self, handler, address, port):
        self.listener = socket.create_server(
            (address, port), family=family_of(address), backlog=2048
        )
        self.port = self.listener.getsockname()[1]
        self.visits = 0
        threading.Thread(target=self._accept, args=[handler], daemon=True).start()

    def _accept(self, handler):
        def serve(connection):
            with connection, contextlib.suppress(OSError):
                handler(connection)

        with self.listener, contextlib.suppress(OSError):
            while True:
                connection, _ = self.listener.accept()
                self.visits += 1
                threading.Thread(target=serve, args=[connection], daemon=True).start()

    def close(self):
        with contextlib.suppress(OSError):
            self.listener.shutdown(socket.SHUT_RDWR)


class NameServer:
    """`names` maps a name to its addresses, to a function that gives them, or to None for silence.

    `asked` lists the name of each question.
    """

    def __init__(self):
        self.names, self.asked = {}, []
        self.socket = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
        self.socket.bind((NAME_SERVER, 53))
        threading.Thread(target=self._serve, daemon=True).start()

    def _answer(self, query):
        labels, at = [], 12
        while query[at]:
            labels.append(query[at + 1 : at + 1 + query[at]].decode())
            at += 1 + query[at]
        name, kind = ".".join(labels), query[at + 2]
        family = socket.AF_INET if kind == 1 else socket.AF_INET6
        self.asked.append(name)
        addresses = self.names.get(name, [])
        if addresses is None:
            return None
        if callable(addresses):
            addresses = addresses(family)
        found = [socket.inet_pton(family, one) for one in addresses if family_of(one) == family]
        flags = 0x8180 if name in self.names else 0x8183
        records = [struct.pack(">HHHIH", 0xC00C, kind, 1, 0, len(ip)) + ip for ip in found]
        head = query[:2] + struct.pack(">5H", flags, 1, len(found), 0, 0)
        return head + query[12 : at + 5] + b"".join(records)

    def _serve(self):
        with self.socket:
            while (packet := self.socket.recvfrom(512))[0]:
                if answer := self._answer(packet[0]):
                    self.socket.sendto(answer, packet[1])

    def close(self):
        with contextlib.suppress(OSError):  # it reports that it is not connected, but does wake
            self.socket.shutdown(socket.SHUT_RD)


class World:
    """A thread with network and mount namespaces of its own, and so its own addresses and /etc.

    Whatever `call` opens or starts is inside them. As on systemd hosts, resolv.conf is a link.
    """

    def __init__(self):
        self._thread = concurrent.futures.ThreadPoolExecutor(1)
        self.call(self._build)
        self.dns = self.call(NameServer)

    def call(self, function, *arguments, **keywords):
        return self._thread.submit(function, *arguments, **keywords).result()

    def bound(self, function):
        return functools.partial(self.call, function)

    @staticmethod
    def _build():
        if ctypes.CDLL(None, use_errno=True).unshare(CLONE_NEWNS | CLONE_NEWNET) != 0:
            raise OSError(ctypes.get_errno(), "cannot make namespaces")
        script = f"""
            mount --make-rprivate /
            mount -t tmpfs -o mode=755 none /run
            mkdir /run/upper /run/work
            mount -t overlay -o lowerdir=/etc,upperdir=/run/upper,workdir=/run/work none /etc
            ip link set lo up
            for ip in {PUBLIC} {PRIVATE} {LINK_LOCAL}; do ip address add $ip dev lo; done
            ip address add {PUBLIC6} dev lo nodad
        """
        subprocess.run(["sh", "-ec", script], check=True, umask=0o022)
        files = {
            Path("/run/stub-resolv.conf"): f"nameserver {NAME_SERVER}\noptions timeout:30\n",
            Path("/etc/nsswitch.conf"): "passwd: files\ngroup: files\nhosts: files dns\n",
            Path("/etc/hosts"): f"127.0.0.1 localhost\n::1 localhost\n{PUBLIC} listed.test\n",
        }
        for path, text in files.items():
            path.unlink(missing_ok=True)
            path.write_text(text)
            path.chmod(0o644)
        Path("/etc/resolv.conf").unlink(missing_ok=True)
        Path("/etc/resolv.conf").symlink_to("../run/stub-resolv.conf")

    def close(self):
        self.dns.close()
        self._thread.shutdown()
