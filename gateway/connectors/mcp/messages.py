"""JSON-RPC, as MCP uses it. A result stays the bytes that the upstream sent."""

from typing import Any

import msgspec
from msgspec import Raw, Struct

from gateway.connectors.json_text import decoded


class RpcError(Struct):
    code: int
    message: str = ""


class Incoming(Struct):
    id: int | str | None = None
    method: str | None = None
    result: Raw = Raw()
    error: RpcError | None = None

    def answers(self, request: "Outgoing") -> bool:
        return self.method is None and self.id == request.id


class Outgoing(Struct, tag_field="jsonrpc", tag="2.0", omit_defaults=True):
    id: int | str | None = None
    method: str | None = None
    params: dict[str, Any] | None = None
    result: dict[str, Any] | None = None
    error: RpcError | None = None


encode = msgspec.json.Encoder().encode
_decode = msgspec.json.Decoder(Incoming).decode


def parse(data: bytes) -> Incoming | None:
    """None for anything else, such as the banner that a server prints as it starts."""
    return decoded(data, _decode)
