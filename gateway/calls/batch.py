"""A batch of steps, as one statement."""

import time
from operator import attrgetter
from typing import NamedTuple, TypeAlias

import msgspec

from core.database import Connection, Database
from core.sql import Queries
from gateway.claims.claim import Fields

SQL = Queries(__file__)
_encode = msgspec.json.Encoder().encode

Asked: TypeAlias = dict[str, Fields]  # By claim.


class Ready(NamedTuple):
    """A step, with its event encoded, its details encrypted, and what it asks of each claim."""

    call_step: tuple[object, ...]
    size: int  # Of its details.
    task_id: str | None
    wants: Asked
    endings: Asked
    give_up: float  # By `monotonic`. After it, no try at its wants begins.


class Verdict(NamedTuple):
    """Why a step was not taken, or the lease that it was taken under. Most steps get none."""

    claim: str | None  # None: it was out of date.
    facts: Fields | None  # None: it may go again, as when a neighbour in its batch was in its way.
    is_taken: bool


size_of = attrgetter("size")
Verdicts: TypeAlias = list[Verdict | None]
_TOO_LATE = Verdict("", None, is_taken=False)


class Statements:
    """`patience` is how long one may wait for a task's row. Empty is as long as any query."""

    def __init__(self, database: Connection | Database, claims: list[str], patience: str = ""):
        self._database = database
        self._claims = claims
        self._patience = patience

    async def take(self, batch: list[Ready]) -> Verdicts:
        return await self._run(SQL.take_steps, batch)

    async def take_and_settle(self, batch: list[Ready]) -> Verdicts:
        endings = self._by_claim([each.endings for each in batch])
        return await self._run(SQL.take_and_settle, batch, endings, self._patience)

    async def reserve_and_take(self, batch: list[Ready]) -> Verdicts:
        """Any refusal means that the batch was rolled back, so the others go again."""
        verdicts: Verdicts = [None] * len(batch)
        while left := _left(batch, verdicts):
            given = await self._try_to_reserve([batch[place] for place in left])
            for place, verdict in zip(left, given, strict=True):
                verdicts[place] = verdict
            if all(verdict is None or verdict.is_taken for verdict in given):
                break
        return verdicts

    async def held_tasks(self, batch: list[Ready]) -> list[str]:
        held: list[str] = await self._database.fetchval(SQL.held_tasks, _tasks_of(batch))
        return held

    async def wait_for_tasks(self, batch: list[Ready]) -> None:
        await self._database.execute(SQL.wait_for_tasks, _tasks_of(batch))

    async def _try_to_reserve(self, batch: list[Ready]) -> Verdicts:
        wants = self._by_claim([each.wants for each in batch])
        endings = self._by_claim([each.endings for each in batch])
        return await self._run(SQL.reserve_and_take, batch, wants, endings, self._patience)

    def _by_claim(self, asked: list[Asked]) -> list[tuple[str, bytes]]:
        items: dict[str, list[Fields]] = {name: [] for name in self._claims}
        for place, each in enumerate(asked, 1):
            for name, fields in each.items():
                items[name].append(fields | {"place": place})
        return [(name, _encode(fields)) for name, fields in items.items() if fields]

    async def _run(self, statement: str, batch: list[Ready], *more: object) -> Verdicts:
        verdicts: Verdicts = [None] * len(batch)
        steps = [each.call_step for each in batch]
        for place, *verdict in await self._database.fetchval(statement, steps, *more):
            verdicts[place - 1] = Verdict(*verdict)
        return verdicts


def _left(batch: list[Ready], verdicts: Verdicts) -> list[int]:
    """The places with no verdict, once those whose time is up have theirs."""
    now = time.monotonic()
    for place, each in enumerate(batch):
        if verdicts[place] is None and each.give_up < now:
            verdicts[place] = _TOO_LATE
    return [place for place, verdict in enumerate(verdicts) if verdict is None]


def _tasks_of(batch: list[Ready]) -> list[str]:
    return [each.task_id for each in batch if each.task_id]
