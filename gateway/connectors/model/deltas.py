"""One message, put together from the deltas of a stream."""

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import msgspec

from core.scrub_stream import PieceScrubber

Json: TypeAlias = dict[str, Any]

# These come whole, wherever they stand. Any other text comes in pieces.
_WHOLE = frozenset(("role", "id", "type", "name", "format", "signature", "thought_signature"))
_INDEXED = frozenset(("tool_calls", "reasoning_details"))


class _Text:
    def __init__(self, secrets: Sequence[str]) -> None:
        self.scrubber = PieceScrubber(secrets)
        self.parts: list[str] = []

    def add(self, text: str) -> str:
        self.parts.append(text)
        return text


class _Indexed(dict[int, Json]):
    def place_of(self, delta: Json) -> Json:
        """Some servers send no index. Then an id starts the next entry."""
        if not isinstance(delta.get("index"), int):
            delta["index"] = len(self) if delta.get("id") or not self else len(self) - 1
        return self.setdefault(delta["index"], {})


class Message:
    """Holds just what was passed on, so the record is what the agent saw."""

    def __init__(self, secrets: Sequence[str], grow: Callable[[int], None]) -> None:
        self._secrets = secrets
        self._grow = grow  # Told the size of all that is kept.
        self._whole: Json = {"role": "assistant", "content": None}
        self.pieces = 0  # Of text. Each is at least one token.

    def add(self, delta: Json) -> None:
        """Rewrites the delta's texts to what may be passed on now."""
        self._merge(self._whole, delta)

    def rest(self) -> Json:
        """The delta of all the text that was held back."""
        return _rest(self._whole)

    def whole(self) -> Json:
        message: Json = _plain(self._whole)
        for call in message.get("tool_calls") or ():
            del call["index"]
        return message

    def _merge(self, whole: Json, delta: Json) -> None:
        for key, value in delta.items():
            if isinstance(value, str) and key not in _WHOLE:
                delta[key] = self._pass_on(whole, key, value)
            elif key in _INDEXED and value:
                entries = whole[key] = whole.get(key) or _Indexed()
                for entry in value:
                    self._merge(entries.place_of(entry), entry)
            elif isinstance(value, dict):
                self._merge(self._nested(whole, key), value)
            elif value not in (None, "", [], whole.get(key)):
                self._keep(whole, key, value)

    def _pass_on(self, whole: Json, key: str, piece: str) -> str:
        self._grow(len(piece) + 1)
        self.pieces += bool(piece)
        text = whole[key] = whole.get(key) or _Text(self._secrets)
        return text.add(text.scrubber.feed(piece))

    def _nested(self, whole: Json, key: str) -> Json:
        if key not in whole:
            self._grow(len(key) + 1)
        nested: Json = whole.setdefault(key, {})
        return nested

    def _keep(self, whole: Json, key: str, value: Any) -> None:
        self._grow(len(key) + len(msgspec.json.encode(value)))
        if key in whole and (key == "name" or isinstance(value, list)):
            whole[key] += value
        else:
            whole[key] = value


def _rest(whole: Json) -> Json:
    delta: Json = {}
    for key, value in whole.items():
        if isinstance(value, _Text):
            delta[key] = value.add(value.scrubber.rest())
        elif isinstance(value, _Indexed):
            rests = {index: _rest(entry) for index, entry in value.items()}
            delta[key] = [{"index": index} | rest for index, rest in rests.items() if rest]
        elif isinstance(value, dict):
            delta[key] = _rest(value)
    return {key: value for key, value in delta.items() if value}


def _plain(value: Any) -> Any:
    if isinstance(value, _Text):
        return "".join(value.parts)
    if isinstance(value, _Indexed):
        return [_plain(value[index]) for index in sorted(value)]
    if isinstance(value, dict):
        return {key: _plain(member) for key, member in value.items()}
    return value
