"""The signatures of webhooks, for those that Remit sends and those that it receives."""

import hmac
from base64 import b64decode, b64encode

SHORTEST_SECRET = 16  # Characters.
SHORTEST_KEY = 24  # Bytes, as Standard Webhooks asks.


def standard_key(secret: str) -> bytes:
    """Raises `ValueError` if it is not base64."""
    return b64decode(secret.removeprefix("whsec_"), validate=True)


def standard_signature(key: bytes, message_id: str, timestamp: str, body: bytes) -> str:
    signed = f"{message_id}.{timestamp}.".encode() + body
    return f"v1,{b64encode(hmac.digest(key, signed, 'sha256')).decode()}"


def github_signature(secret: str, body: bytes) -> str:
    return f"sha256={hmac.digest(secret.encode(), body, 'sha256').hex()}"


def is_same(given: str, wanted: str) -> bool:
    return hmac.compare_digest(given.encode(), wanted.encode())
