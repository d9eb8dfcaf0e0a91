"""What the lists that are paged by id share."""

from core.ids import is_id
from core.problems import Problem


def require_cursor(after: str | None) -> None:
    if after is not None and not is_id(after):
        raise Problem("`after` must be the `next` of an earlier page.")
