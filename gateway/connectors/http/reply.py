"""Turns an HTTP answer into JSON, and says what its status means."""

import codecs
import re

import msgspec
from msgspec import Raw

from core.scrub import scrub_bytes
from gateway.connectors.json_text import decoded
from gateway.connectors.protocol import Category, Reply, SendError
from gateway.connectors.transport import Answer, error_of

_NULL = Raw(b"null")
_CHARSET = re.compile(r'charset="?([\w.:-]+)')
_TEXTUAL = re.compile(r"^$|^text/|[/+-](json|ndjson|xml|yaml|javascript|urlencoded)$")
_check_json = msgspec.json.Decoder(Raw).decode


def reply_from(answer: Answer, chosen_headers: list[str], secrets: list[str]) -> Reply:
    status, succeeded = answer.status, 200 <= answer.status < 300
    refused = 400 <= status < 500
    if answer.lost and not refused:
        raise answer.lost
    return Reply(
        status=status,
        body=_as_json(answer, secrets, strict=succeeded) if answer.body else _NULL,
        error=None if succeeded else error_of(status),
        refused=refused,
        in_doubt=not 200 <= status < 500,
        headers=_chosen(answer, chosen_headers) if chosen_headers else None,
    )


def _chosen(answer: Answer, names: list[str]) -> dict[str, str]:
    present = (name for name in names if name in answer.headers)
    return {name: _printable(", ".join(answer.headers.getall(name))) for name in present}


def _printable(header: str) -> str:
    return header.encode(errors="replace").decode()


def _as_json(answer: Answer, secrets: list[str], *, strict: bool) -> Raw:
    media_type, _, parameters = answer.headers.get("Content-Type", "").lower().partition(";")
    media_type = media_type.strip()
    if not media_type or media_type.endswith(("/json", "+json")):
        if document := decoded(answer.body.removeprefix(codecs.BOM_UTF8), _checked):
            return document
        if strict and media_type == "application/json":
            raise SendError(Category.UNKNOWN, "The upstream's answer is not the JSON it claims.")
    text = _as_text(answer.body, media_type, parameters)
    if text is not None:
        return Raw(msgspec.json.encode(text))
    # Scrubbed before it is encoded, so that the base64 stays whole.
    binary = {"content_type": _printable(media_type), "base64": scrub_bytes(answer.body, secrets)}
    return Raw(msgspec.json.encode(binary))


def _checked(document: bytes) -> Raw:
    _check_json(document)
    return Raw(document)


def _as_text(body: bytes, media_type: str, parameters: str) -> str | None:
    charset = _CHARSET.search(parameters)
    if not charset and not _TEXTUAL.search(media_type):
        return None
    try:
        return body.decode(charset[1] if charset else "utf-8")
    except (LookupError, ValueError):
        return None
