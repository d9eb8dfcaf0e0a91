"""Commits the steps of calls, each with its audit row and its claims. Calls share commits."""

import time
from collections.abc import Awaitable, Sequence

from audit.log import AuditLog, Row
from core.bulk import BULKY_BYTES
from core.database import QUERY_TIMEOUT, Connection, Database
from core.group_commit import GroupCommit
from core.problems import Unavailable
from gateway.attempt import Attempt
from gateway.calls.batch import Asked, Ready, Statements, Verdict, size_of
from gateway.calls.lane import Lane
from gateway.calls.steps import Seen, Step
from gateway.claims.claim import Again, Claim, Earlier, HeldClaim, Refusal
from policies.decision import Denial

LANES = 4
_PATIENCE = "50ms"  # Enough for another replica's batch to let go of a task.
_UNCHECKED = (None,) * len(Seen._fields)
_NO_WRITE = None, None, False


class Ledger:
    """A batch is one statement. In lanes, so that a plain call waits for no hot or huge row."""

    def __init__(
        self, reserved: Database, shared: Database, log: AuditLog, claims: Sequence[Claim]
    ) -> None:
        """`reserved` has a connection for each lane."""
        self._log = log
        self._claims = {claim.name: claim for claim in claims}
        self._held_claims = [claim for claim in claims if isinstance(claim, HeldClaim)]
        brisk = Statements(reserved, list(self._claims), _PATIENCE)
        patient = Statements(shared, list(self._claims))
        self._plain = GroupCommit(brisk.take, size_of)
        self._reserving = Lane(Statements.reserve_and_take, brisk, patient)
        self._settling = Lane(Statements.take_and_settle, brisk, patient)
        self._bulky = Lane(Statements.take_and_settle, brisk, patient)

    async def admit(self, attempt: Attempt) -> Step:
        """Commits the decision, which a claim may change. Raises `Again` if it is out of date."""
        give_up, task_id = time.monotonic() + QUERY_TIMEOUT, attempt.intent.mandate.task_id
        while time.monotonic() < give_up:
            step = attempt.step()
            wants = {name: want for name, it in self._claims.items() if (want := it.want(attempt))}
            if not attempt.intent.approved:  # Or it also has what it claimed before it waited.
                step.claims = wants.keys()
            verdict = await self._submit(self._ready(step, task_id, wants, give_up))
            if verdict is None or verdict.is_taken:
                attempt.fence = verdict.facts["fence"] if verdict and verdict.facts else None
                return step
            if verdict.claim is None:
                raise Again
            if verdict.facts is not None:
                _apply(self._claims[verdict.claim].refusal(attempt, verdict.facts), attempt)
        raise Unavailable(
            "The database is too slow to take this call. Nothing was executed; retry."
        )

    async def record(self, step: Step) -> bool:
        """Whether the step was taken."""
        return await self._submit(self._ready(step, step.task_id, {})) is None

    async def record_within(self, connection: Connection, steps: Sequence[Step]) -> list[bool]:
        batch = [self._ready(step, step.task_id, {}) for step in steps]
        verdicts = await Statements(connection, list(self._claims)).take_and_settle(batch)
        return [each is None for each in verdicts]

    def _submit(self, ready: Ready) -> Awaitable[Verdict | None]:
        if ready.wants:
            return self._reserving.submit(ready)
        if ready.size > BULKY_BYTES:
            return self._bulky.submit(ready)
        return (self._settling if ready.endings else self._plain).submit(ready)

    def _ready(self, step: Step, task_id: str | None, wants: Asked, give_up: float = 0) -> Ready:
        row = self._log.row(*step.moment, step.moment.resource) if step.moment else None
        write = self._write(step, row) if step.write and row else _NO_WRITE
        seen = step.seen or _UNCHECKED
        call_step = step.call_id, step.was, step.becomes, step.due_in, *seen, *write, row
        endings = self._endings(step) if step.may_settle_claims else {}
        size = len(row.details or b"") if row else 0
        return Ready(call_step, size, task_id, wants, endings, give_up)

    def _write(self, step: Step, row: Row) -> tuple[bytes | None, str | None, bool]:
        assert step.write and step.moment
        resource, writer, takes_lease = step.write
        is_indexed = resource == step.moment.resource  # Unless it holds a secret.
        return row.resource if is_indexed else self._log.index(resource), writer, takes_lease

    def _endings(self, step: Step) -> Asked:
        return {claim.name: end for claim in self._held_claims if (end := claim.ending(step))}


def _apply(refusal: Refusal, attempt: Attempt) -> None:
    if isinstance(refusal, Denial):
        attempt.refuse(refusal)
    elif isinstance(refusal, Earlier):
        attempt.earlier = refusal.call_id
    else:
        raise refusal
