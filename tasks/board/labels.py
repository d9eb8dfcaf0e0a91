"""Run labels follow whatever passes through a task, so that the board cannot wash them off.

A task gains the labels of each run that writes to it. A run gains those of each task that it reads.
"""

from collections.abc import Collection

from audit.events import Actor, Event
from audit.log import AuditLog
from core.caller import Caller
from core.database import Connection, Database, transaction
from core.sql import Queries
from identity.tokens.claims import AgentCaller
from tasks.board.task import Task

SQL = Queries(__file__)


class Labels:
    def __init__(self, database: Database, log: AuditLog) -> None:
        self._database = database
        self._log = log

    async def written(self, connection: Connection, task: Task, by: Caller) -> None:
        """In the transaction that writes."""
        if isinstance(by, AgentCaller) and by.mandate.run_key != task.id:
            await self.inherit(connection, task, [by.mandate.run_key], by)

    async def inherit(
        self, connection: Connection, task: Task, runs: Collection[str], by: Caller
    ) -> None:
        if runs and (labels := await connection.fetchval(SQL.copy, task.person_id, task.id, runs)):
            event = _labelled(by, task.person_id, task.id, task.id, labels)
            await self._log.append(connection, event)

    async def add(self, connection: Connection, task: Task, labels: list[str], by: Caller) -> None:
        """For a task that is new in this transaction, and so has none."""
        await connection.execute(SQL.add, task.person_id, task.id, labels)
        await self._log.append(connection, _labelled(by, task.person_id, task.id, task.id, labels))

    async def read(self, task_ids: Collection[str], by: Caller) -> None:
        """After fetching what is to be shown, and before showing it."""
        if not isinstance(by, AgentCaller):
            return
        mandate = by.mandate
        if runs := [id for id in task_ids if id != mandate.run_key]:
            person_id, task_id = mandate.person_id, mandate.task_id or None
            async with transaction(self._database) as connection:
                if labels := await connection.fetchval(SQL.copy, person_id, mandate.run_key, runs):
                    event = _labelled(by, person_id, mandate.run_id, task_id, labels)
                    await self._log.append(connection, event)


def _labelled(
    by: Caller, person_id: str, run_id: str, task_id: str | None, labels: list[str]
) -> Event:
    return Event(
        type="run.labelled",
        actor=Actor.of(by),
        agent_id=by.id if by.kind == "agent" else None,
        on_behalf_of=person_id,
        run_id=run_id,
        task_id=task_id,
        facts={"labels": sorted(labels)},
    )
