"""Servers on loopback, and a link to them that can break."""

import contextlib
import socket
import socketserver
import subprocess
import threading
import time


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def wait_until(is_true, seconds=30):
    deadline = time.monotonic() + seconds
    while not is_true():
        assert time.monotonic() < deadline, "it did not happen in time"
        time.sleep(0.02)


@contextlib.contextmanager
def serving(command, port, env=None):
    def is_up():
        assert server.poll() is None, f"{command[0]} did not start"
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    with subprocess.Popen(command, stdin=subprocess.DEVNULL, env=env) as server:
        try:
            wait_until(is_up)
            yield
        finally:
            server.kill()


class Relay(socketserver.ThreadingTCPServer):
    """Passes connections on to a port, and counts their bytes in both directions."""

    daemon_threads = True

    def __init__(self, target):
        super().__init__(("127.0.0.1", 0), None)
        self.target, self.port = target, self.server_address[1]
        self.closing = threading.Event()
        self.mend()
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()

    def __exit__(self, *_):
        self.closing.set()
        self.shutdown()
        self.server_close()

    def after(self, count, action):
        """Calls `action` before each piece past `count` bytes. It may raise OSError to cut."""
        self.carried, self.limit, self.action = 0, count, action

    def cut_after(self, count):
        def cut():
            raise ConnectionResetError

        self.after(count, cut)

    def stall_after(self, count):
        self.after(count, self.closing.wait)

    def once_after(self, count, action):
        def once():
            self.action = lambda: None
            action()

        self.after(count, once)

    def mend(self):
        self.after(0, lambda: None)

    def finish_request(self, request, client_address):
        with socket.create_connection(("127.0.0.1", self.target)) as server:
            back = threading.Thread(target=self.carry, args=[server, request], daemon=True)
            back.start()
            self.carry(request, server)
            back.join()

    def carry(self, source, sink):
        sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        with contextlib.suppress(OSError):
            while piece := source.recv(16384):
                self.carried += len(piece)
                if self.carried > self.limit:
                    self.action()
                sink.sendall(piece)
        for end in (source, sink):
            with contextlib.suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)
