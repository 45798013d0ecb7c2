"""A TCP proxy on loopback that misbehaves as real middleboxes do."""

import select
import socket
import threading
import time
from base64 import b64encode
from contextlib import suppress

from evenhand_core.service.kit import host_and_port


class Proxy:
    def __init__(self, target):
        self._target, self._listener = host_and_port(target), socket.create_server(("127.0.0.1", 0))
        self.address = f"127.0.0.1:{self._listener.getsockname()[1]}"
        self.idle_limit = None  # Cut a link that has been silent for this many seconds.
        self.upload_limits = []  # Cut, once for each of these, a link that uploads so many bytes unanswered.
        self.rate = None  # Carry this many bytes a second. The rest queue in the sockets' buffers.
        self.links = self.idle_cuts = self.upload_cuts = 0
        self._live, self._stalled, self._down_until = set(), set(), 0
        self._lock = threading.Lock()
        threading.Thread(target=self._accept, daemon=True).start()

    def cut(self, seconds=0):
        """Break every link, and turn new ones away for `seconds`."""
        self._down_until = time.monotonic() + seconds
        for link in self._live.copy():
            with suppress(OSError):
                link.shutdown(socket.SHUT_RDWR)

    def stall(self):
        """Lose all that present links carry, and tell neither end, like a router that forgot them."""
        self._stalled |= self._live

    def close(self):
        with suppress(OSError):
            self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()
        self.cut()

    def _accept(self):
        with suppress(OSError):
            while True:
                threading.Thread(target=self._carry, args=[self._listener.accept()[0]], daemon=True).start()

    def _carry(self, near):
        self._live.add(near)
        with near, suppress(OSError):
            if time.monotonic() >= self._down_until:
                self._connect(near)
        self._live.discard(near)

    def _connect(self, near):
        with socket.create_connection(self._target) as far:
            self.links += 1
            self._relay(near, far)

    def _relay(self, near, far):
        for end in (near, far):
            end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        uploaded, last_heard = 0, time.monotonic()
        while True:
            for end in select.select([near, far], [], [], 0.1)[0]:
                if not (chunk := end.recv(1 << 13 if self.rate else 1 << 16)):
                    return
                last_heard = time.monotonic()
                if end is near:
                    uploaded += len(chunk)
                    if self._takes_upload_limit(uploaded):
                        return
                elif len(chunk) > 4096:  # More than flow control, so the upload before it is over.
                    uploaded = 0
                if rate := self.rate:
                    time.sleep(len(chunk) / rate)
                if near not in self._stalled:
                    (far if end is near else near).sendall(chunk)
            if self.idle_limit and time.monotonic() - last_heard > self.idle_limit:
                self.idle_cuts += 1
                return

    def _takes_upload_limit(self, uploaded):
        with self._lock:
            if not self.upload_limits or uploaded < self.upload_limits[0]:
                return False
            del self.upload_limits[0]
            self.upload_cuts += 1
            return True


class HttpProxy(Proxy):
    """An organisation's web proxy. It wants a login, and alone knows the way to `name`, which is `target`."""

    def __init__(self, name, target, login):
        self._name, self._credentials, self.requests = name, b64encode(login.encode()), []
        super().__init__(target)

    def _connect(self, near):
        request = b""
        while not request.endswith(b"\r\n\r\n"):
            if not (byte := near.recv(1)):
                return
            request += byte
        self.requests.append(request.split()[:2])
        if self._credentials not in request.split():
            near.sendall(b"HTTP/1.1 407 Proxy Authentication Required\r\n\r\n")
        elif self.requests[-1] != [b"CONNECT", self._name.encode()]:
            near.sendall(b"HTTP/1.1 403 Forbidden\r\n\r\n")
        else:
            near.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
            super()._connect(near)
