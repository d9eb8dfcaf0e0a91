"""The labels that stick to a run: those of its actions, their answers, and calls it read back.

A run's labels only ever grow. So their number is the run's counter, which admission checks for
every call, and a replica's copy can lack labels but never has a wrong one.
"""

from collections.abc import Sequence
from typing import NamedTuple

from audit.events import agent_event
from audit.log import AuditLog
from core.database import Connection, Database, transaction
from core.sql import Queries
from gateway.attempt import Attempt
from gateway.calls.call import Call
from gateway.calls.steps import Step
from gateway.claims.claim import Again, Refusals
from policies.policy import Policy
from policies.request import Mandate

SQL = Queries(__file__)
_MOST_CACHED = 20_000


class _Run(NamedTuple):
    """With its person, so that one name given to two people's runs does not join them."""

    person_id: str
    key: str


def _run_of(mandate: Mandate) -> _Run:
    return _Run(mandate.person_id, mandate.run_key)


class RunLabels:
    def __init__(self, database: Database, log: AuditLog) -> None:
        self._database = database
        self._log = log
        self._known: dict[_Run, list[str]] = {}

    def cached(self, policy: Policy, mandate: Mandate) -> list[str] | None:
        """None under a policy that has no use for labels: then admission looks none up."""
        return self._known.get(_run_of(mandate), []) if policy.uses_labels else None

    async def refresh(self, policy: Policy, mandate: Mandate) -> None:
        if policy.uses_labels:
            run = _run_of(mandate)
            self._remember(run, await self._database.fetchval(SQL.labels, *run) or [])

    def is_wanted_by(self, attempt: Attempt) -> bool:
        return bool(attempt.new_labels)

    async def reserve(self, connection: Connection, attempts: Sequence[Attempt]) -> Refusals:
        """One call at a time adds to a run. Its rivals are decided again, and see what it added."""
        firsts = {_run_of(attempt.intent.mandate): attempt for attempt in reversed(attempts)}
        changes = [
            (*run, len(attempt.request.run_labels), attempt.labels_after)
            for run, attempt in sorted(firsts.items())
        ]
        winners = {firsts[_Run(*row)] for row in await connection.fetch(SQL.advance, changes)}
        return {attempt: Again() for attempt in attempts if attempt not in winners}

    async def settle(self, connection: Connection, steps: Sequence[Step]) -> None:
        """What an answer brings commits with its `call.finished`, so before anyone can see it."""
        bringing = [(step.brought, step.call_id) for step in steps if step.brought]
        for (mandate, labels), call_id in sorted(bringing, key=lambda b: _run_of(b[0].mandate)):
            await self._add(connection, mandate, labels, answer_to=call_id)

    def admitted(self, attempt: Attempt) -> None:
        """Spares the run's next call a second decision."""
        if attempt.new_labels:
            self._remember(_run_of(attempt.intent.mandate), attempt.labels_after)

    async def inherit(self, policy: Policy, mandate: Mandate, call: Call) -> None:
        """To be committed before an agent is shown `call`, which may be from another run."""
        labels, run = set(call.labels), _run_of(mandate)
        if call.has_run and (declared := policy.actions.get(call.action)):
            labels.update(declared.action.labels)  # It may have been labelled since.
        if labels.issubset(self._known.get(run, ())):
            return
        async with transaction(self._database) as connection:
            await self._add(connection, mandate, sorted(labels), read_back=call.id)
        await self.refresh(policy, mandate)

    async def _add(
        self, connection: Connection, mandate: Mandate, labels: list[str], **cause: str
    ) -> None:
        if await connection.fetchval(SQL.add, *_run_of(mandate), labels):
            event = agent_event("run.labelled", mandate, **cause, labels=labels)
            await self._log.append(connection, event)

    def _remember(self, run: _Run, labels: list[str]) -> None:
        if len(self._known) >= _MOST_CACHED:
            self._known = dict(list(self._known.items())[_MOST_CACHED // 2 :])
        self._known.pop(run, None)
        if labels:
            self._known[run] = sorted(labels)
