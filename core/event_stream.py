"""Server-sent events, read in time and memory that are linear in one event's size."""

import codecs
from collections.abc import Callable, Iterator


class EventStream:
    def __init__(self, require_bounded: Callable[[int], None]) -> None:
        self._require_bounded = require_bounded  # Raises if an event may not be so large.
        self.last_id: str | None = None
        self.retry = 1.0  # Seconds to wait before resuming.
        self.restart()

    def restart(self) -> None:
        """Drops the event that a broken connection left unfinished."""
        self._line, self._data = bytearray(), bytearray()
        self._id = self.last_id
        self._after_return = False

    def feed(self, chunk: bytes) -> Iterator[bytes]:
        """The data of each event that this chunk completes."""
        rest = chunk.removeprefix(b"\n") if self._after_return else chunk
        self._after_return = chunk.endswith(b"\r")
        for piece in rest.splitlines(keepends=True):
            self._line += piece
            self._require_bounded(len(self._line) + len(self._data))
            if piece.endswith((b"\n", b"\r")):
                line, self._line = bytes(self._line).rstrip(b"\r\n"), bytearray()
                if line:
                    self._take_field(line.removeprefix(codecs.BOM_UTF8))
                elif data := self._finish_event():
                    yield data

    def _take_field(self, line: bytes) -> None:
        name, _, value = line.partition(b":")
        value = value.removeprefix(b" ")
        if name == b"data":
            self._data += value + b"\n"
        elif name == b"id" and (text := value.decode(errors="replace")).isprintable():
            self._id = text
        elif name == b"retry" and value.isdigit():
            self.retry = float(value) / 1000

    def _finish_event(self) -> bytes:
        data, self._data, self.last_id = bytes(self._data[:-1]), bytearray(), self._id
        return data
