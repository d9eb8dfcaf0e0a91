"""Commits the steps of calls, each with its audit row and its claims. Calls share commits."""

import time
from collections.abc import Sequence
from typing import NamedTuple

import msgspec

from audit.log import AuditLog, Row
from core.bulk import BULKY_BYTES
from core.database import QUERY_TIMEOUT, Connection, Database
from core.group_commit import GroupCommit
from core.sql import Queries
from gateway.attempt import Attempt
from gateway.calls.steps import Seen, Step
from gateway.claims.claim import Again, Claim, Earlier, Fields, HeldClaim, Refusal
from policies.decision import Denial

SQL = Queries(__file__)
LANES = 4
_UNCHECKED = (None,) * len(Seen._fields)
_NO_WRITE = None, None, False
_encode = msgspec.json.Encoder().encode


class _Ready(NamedTuple):
    """A step, with its event encoded, its details encrypted, and what it asks of each claim."""

    step: Step
    row: Row | None
    claims: dict[str, Fields]
    write: tuple[bytes | None, str | None, bool]

    def size(self) -> int:
        return len(self.row.details or b"") if self.row else 0

    def as_call_step(self) -> tuple[object, ...]:
        step, seen = self.step, self.step.seen or _UNCHECKED
        return step.call_id, step.was, step.becomes, step.due_in, *seen, *self.write, self.row


class _Verdict(NamedTuple):
    """Why a step was not taken, or the lease that it was taken under. Most steps get none."""

    claim: str | None  # None: it was out of date.
    facts: Fields | None  # None: a neighbour in its batch, which might yet fail, was in its way.
    is_taken: bool


class Ledger:
    """A batch is one statement. In lanes, so that a plain call waits for no hot or huge row."""

    def __init__(self, database: Database, log: AuditLog, claims: Sequence[Claim]) -> None:
        self._database = database
        self._log = log
        self._claims = {claim.name: claim for claim in claims}
        self._held_claims = [claim for claim in claims if isinstance(claim, HeldClaim)]
        self._plain = GroupCommit(self._take, _Ready.size)
        self._reserving = GroupCommit(self._reserve_and_take, _Ready.size)
        self._settling = GroupCommit(self._take_and_settle, _Ready.size)
        self._bulky = GroupCommit(self._take_and_settle, _Ready.size)

    async def admit(self, attempt: Attempt) -> Step:
        """Commits the decision, which a claim may change. Raises `Again` if it is out of date."""
        give_up = time.monotonic() + QUERY_TIMEOUT
        while time.monotonic() < give_up:
            step = attempt.step()
            wants = {name: want for name, it in self._claims.items() if (want := it.want(attempt))}
            if not attempt.intent.approved:  # Or it also has what it claimed before it waited.
                step.claims = wants.keys()
            lane = self._reserving.submit(self._ready(step, wants)) if wants else self._submit(step)
            if (verdict := await lane) is None or verdict.is_taken:
                attempt.fence = verdict.facts["fence"] if verdict and verdict.facts else None
                return step
            if verdict.claim is None:
                break
            if verdict.facts is not None:
                _apply(self._claims[verdict.claim].refusal(attempt, verdict.facts), attempt)
        raise Again

    async def record(self, step: Step) -> bool:
        """Whether the step was taken."""
        return await self._submit(step) is None

    async def record_within(self, connection: Connection, steps: Sequence[Step]) -> list[bool]:
        batch = [self._ready(step, self._endings(step)) for step in steps]
        return [each is None for each in await self._run(connection, SQL.take_and_settle, batch)]

    async def _submit(self, step: Step) -> _Verdict | None:
        ready = self._ready(step, self._endings(step))
        if ready.size() > BULKY_BYTES:
            return await self._bulky.submit(ready)
        return await (self._settling if ready.claims else self._plain).submit(ready)

    def _endings(self, step: Step) -> dict[str, Fields]:
        if not step.may_settle_claims:
            return {}
        return {claim.name: end for claim in self._held_claims if (end := claim.ending(step))}

    def _ready(self, step: Step, claims: dict[str, Fields]) -> _Ready:
        row = self._log.row(*step.moment, step.moment.resource) if step.moment else None
        write = (self._log.index(step.write.resource), *step.write[1:]) if step.write else _NO_WRITE
        return _Ready(step, row, claims, write)

    async def _take(self, batch: list[_Ready]) -> list[_Verdict | None]:
        steps = [each.as_call_step() for each in batch]
        return _in_order(await self._database.fetchval(SQL.take_steps, steps), batch)

    async def _take_and_settle(self, batch: list[_Ready]) -> list[_Verdict | None]:
        return await self._run(self._database, SQL.take_and_settle, batch)

    async def _reserve_and_take(self, batch: list[_Ready]) -> list[_Verdict | None]:
        """Any refusal means that the batch was rolled back, so the others go again."""
        verdicts: list[_Verdict | None] = [None] * len(batch)
        give_up = time.monotonic() + QUERY_TIMEOUT  # Each round may wait on other replicas' locks.
        while left := [place for place, verdict in enumerate(verdicts) if verdict is None]:
            if time.monotonic() > give_up:
                raise TimeoutError
            given = await self._run(self._database, SQL.reserve_and_take, [batch[n] for n in left])
            for place, verdict in zip(left, given, strict=True):
                verdicts[place] = verdict
            if all(verdict is None or verdict.is_taken for verdict in given):
                break
        return verdicts

    async def _run(
        self, connection: Connection | Database, statement: str, batch: list[_Ready]
    ) -> list[_Verdict | None]:
        items: dict[str, list[Fields]] = {name: [] for name in self._claims}
        for place, each in enumerate(batch, 1):
            for name, fields in each.claims.items():
                items[name].append(fields | {"place": place})
        steps = [each.as_call_step() for each in batch]
        claims = [(name, _encode(asked)) for name, asked in items.items() if asked]
        return _in_order(await connection.fetchval(statement, steps, claims), batch)


def _in_order(
    verdicts: list[tuple[int, str | None, Fields | None, bool]], batch: list[_Ready]
) -> list[_Verdict | None]:
    ordered: list[_Verdict | None] = [None] * len(batch)
    for place, claim, facts, is_taken in verdicts:
        ordered[place - 1] = _Verdict(claim, facts, is_taken)
    return ordered


def _apply(refusal: Refusal, attempt: Attempt) -> None:
    if isinstance(refusal, Denial):
        attempt.refuse(refusal)
    elif isinstance(refusal, Earlier):
        attempt.earlier = refusal.call_id
    else:
        raise refusal
