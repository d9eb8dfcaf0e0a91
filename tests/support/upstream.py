import json
import threading
from collections.abc import Generator
from contextlib import suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import chain


@dataclass
class Received:
    method: str
    path: str
    headers: dict  # By lower-case name.
    body: bytes

    @property
    def json(self):
        return json.loads(self.body)


def accept(request):
    return 200, {"ok": True}


class Upstream(ThreadingHTTPServer):
    """Keeps each request in `received`, then answers with `answer(request)`.

    That gives (status, JSON or bytes), or (status, JSON or bytes, headers), or None to hang up.
    In place of bytes, a generator of them is sent as an event stream, each as it comes.
    """

    request_queue_size = 256

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self._gate = threading.Event()
        self.reset()
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def reset(self):
        self.release()
        self.received, self.answer = [], accept

    def hold(self):
        """Requests are received, but not answered until `release`."""
        self._gate.clear()

    def release(self):
        self._gate.set()

    def close(self):
        self.release()
        self.shutdown()
        self.socket.close()

    def handle_error(self, request, client_address):
        """Tests kill Remit in mid-request."""


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def respond(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        headers = {name.lower(): value for name, value in self.headers.items()}
        self.server.received.append(request := Received(self.command, self.path, headers, body))
        self.server._gate.wait()
        if (answer := self.server.answer(request)) is None:
            self.close_connection = True
            return
        with suppress(OSError):
            self.send(*answer)

    def send(self, status, content, headers=None):
        if isinstance(content, Generator):
            self.stream(status, content)
            return
        is_json = not isinstance(content, bytes)
        body = json.dumps(content).encode() if is_json else content
        self.send_response_only(status)  # With no `Date` of its own: an answer may give one.
        kind = {"Content-Type": "application/json" if is_json else "text/html"}
        for name, value in (kind | {"Content-Length": len(body)} | (headers or {})).items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body)

    def stream(self, status, pieces):
        self.send_response_only(status)
        self.send_header("Content-Type", "text/event-stream")
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()
        for piece in chain(pieces, [b""]):
            self.wfile.write(b"%x\r\n%b\r\n" % (len(piece), piece))

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = respond  # noqa: N815

    def log_message(self, *arguments):
        pass
