"""One connector's share of the gateway, so that a slow upstream cannot starve the rest."""

import asyncio
from collections import deque

from core.problems import SlowDown

_QUEUED_PER_SLOT = 4
_LEAST_QUEUE = 100


class Limiter:
    """First come, first served. Unlike a semaphore, it can be resized while in use."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._limit = 0
        self._taken = 0
        self._queue: deque[asyncio.Future[None]] = deque()

    def resize(self, limit: int) -> None:
        self._limit = limit
        self._admit()

    @property
    def is_full(self) -> bool:
        return self._taken >= self._limit

    def take_if_free(self) -> bool:
        if self.is_full:
            return False
        self._taken += 1
        return True

    async def wait_and_take(self, seconds: float) -> None:
        if len(self._queue) >= max(_LEAST_QUEUE, _QUEUED_PER_SLOT * self._limit):
            raise self._busy()
        turn = asyncio.get_running_loop().create_future()
        self._queue.append(turn)
        try:
            await asyncio.wait([turn], timeout=seconds)
        except asyncio.CancelledError:
            self._leave(turn)
            raise
        if not turn.done():
            self._leave(turn)
            raise self._busy()

    def give_back(self) -> None:
        self._taken -= 1
        self._admit()

    def _admit(self) -> None:
        while self._queue and self.take_if_free():
            self._queue.popleft().set_result(None)

    def _leave(self, turn: asyncio.Future[None]) -> None:
        if turn.done():
            self.give_back()
        else:
            self._queue.remove(turn)

    def _busy(self) -> SlowDown:
        return SlowDown(
            f"The connector {self._name} is at its `concurrency` of {self._limit} calls. "
            "Nothing was executed; try again shortly.",
            retry_after=1,
        )
