"""A recorded completion, as the frames of a stream."""

from typing import Any

import msgspec

from core.web import decode_json
from gateway.calls.call import Call
from gateway.doors.model.backlog import frame


class Recorded:
    def __init__(self, call: Call) -> None:
        self._completion: dict[str, Any] = decode_json(bytes(call.result))
        self._choices = [
            {"index": index} | choice for index, choice in enumerate(self._completion["choices"])
        ]

    def messages(self) -> bytes:
        """For a reader who got no pieces: the call is a repeat, or its upstream did not stream."""
        return self._chunk([_choice(each, _as_delta(each["message"])) for each in self._choices])

    def closing(self, wants_usage: bool) -> bytes:
        reasons = [_choice(each, {}, each.get("finish_reason")) for each in self._choices]
        usage = self._completion.get("usage") if wants_usage else None
        used = self._chunk([], usage=usage) if usage else b""
        return self._chunk(reasons) + used + frame(b"[DONE]")

    def _chunk(self, choices: list[dict[str, Any]], **more: Any) -> bytes:
        heading = {name: self._completion.get(name) for name in ("id", "created", "model")}
        chunk = heading | {"object": "chat.completion.chunk", "choices": choices} | more
        return frame(msgspec.json.encode(chunk))


def _choice(of: dict[str, Any], delta: dict[str, Any], reason: str | None = None) -> dict[str, Any]:
    return {"index": of["index"], "delta": delta, "finish_reason": reason}


def _as_delta(message: dict[str, Any]) -> dict[str, Any]:
    calls = [call | {"index": index} for index, call in enumerate(message.get("tool_calls") or ())]
    return message | {"tool_calls": calls} if calls else message
