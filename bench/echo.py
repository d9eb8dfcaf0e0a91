"""The upstream behind every gateway. It answers each request with that request's body.

It shares the machine with the gateway under load, so it is a bare protocol with no framework.
"""

import asyncio
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import cast

import httptools
import uvloop

from bench.processes import LOOPBACK, served

# What every gateway is asked to send it.
ARGS = {"ticket": "T-1042", "text": "The customer confirmed the new delivery date."}
INPUT_SCHEMA = {
    "type": "object",
    "required": ["ticket", "text"],
    "properties": {"ticket": {"type": "string", "maxLength": 64}, "text": {"type": "string"}},
}

_ANSWER = b"HTTP/1.1 200 OK\r\nContent-Type: application/json\r\nContent-Length: %d\r\n\r\n%b"


@contextmanager
def echo_upstream() -> Iterator[str]:
    """Yields the URL of an echo server in a process of its own."""
    with served("bench.echo") as url:
        yield url


class _Echo(asyncio.Protocol):
    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport = cast(asyncio.Transport, transport)
        self.parser = httptools.HttpRequestParser(self)
        self.chunks: list[bytes] = []

    def data_received(self, data: bytes) -> None:
        self.parser.feed_data(data)

    def on_body(self, chunk: bytes) -> None:
        self.chunks.append(chunk)

    def on_message_complete(self) -> None:
        body = b"".join(self.chunks) or b"{}"
        self.chunks.clear()
        self.transport.write(_ANSWER % (len(body), body))
        if not self.parser.should_keep_alive():
            self.transport.close()


async def _serve(port: int) -> None:
    server = await asyncio.get_running_loop().create_server(_Echo, LOOPBACK, port)
    await server.serve_forever()


if __name__ == "__main__":
    uvloop.run(_serve(int(sys.argv[1])))
