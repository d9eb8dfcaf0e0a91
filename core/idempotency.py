"""What an idempotency key may be, for a call and for a request to the board alike."""

from core.problems import Problem

_LONGEST = 512


def require_idempotency_key(key: str) -> None:
    if not 0 < len(key) <= _LONGEST:
        raise Problem(f"An idempotency key has 1 to {_LONGEST} characters.")
