"""The rows of runs. A run ends in the transaction that ends its claim, whoever ends that."""

import hashlib
from datetime import datetime
from typing import NamedTuple

import asyncpg
import msgspec
from msgspec import Struct

from audit.events import Event
from core.caller import SYSTEM, Caller
from core.database import Connection, Database
from core.failures import Category
from core.ids import is_id
from core.signals import signal
from core.sql import Queries
from tasks.board.board import Board
from tasks.board.task import State, Task
from tasks.runs.wire import Halt, Outcome

SQL = Queries(__file__)
ENDED = "run.ended"


class RunRow(Struct, frozen=True, kw_only=True):
    id: str
    task_id: str
    claim: int
    agent_id: str
    worker: str
    retries: int
    started_at: datetime
    ended_at: datetime | None
    outcome: Outcome | None
    category: Category | None
    halt: Halt | None
    will_retry: bool
    report_id: str | None


class End(NamedTuple):
    outcome: Outcome
    halt: Halt


def end_of(task: Task) -> End:
    """What it means for a run that its task has moved so."""
    if task.state in (State.COMPLETED, State.IN_REVIEW):
        return End("completed", "reported")
    if task.cause == "reported":
        return End("failed", "reported")
    if task.cause == "lapsed":
        return End("lost", "lost")
    if task.cause == "released" or task.state is State.BLOCKED:
        return End("released", "reported")
    if task.state is State.FAILED:
        return End("failed", "deadline" if task.cause == "deadline" else "cancelled")
    return End("cancelled", "cancelled")


class Records(Struct):
    board: Board

    async def follow(self, connection: Connection, task: Task, move: Event) -> None:
        """Listens to the board."""
        if not task.claim or task.state is State.IN_PROGRESS:
            return
        end = end_of(task)
        if await self.close(connection, task, end) and end.outcome == "released":
            await connection.execute(SQL.slow_down, task.id)

    async def close(
        self, connection: Connection, task: Task, end: End, by: Caller = SYSTEM
    ) -> bool:
        """`task` is as its move leaves it. False if its claim has no run, or that has ended."""
        will_retry = task.state is State.PENDING
        values = task.id, task.claim, *end, task.category, will_retry
        if run_id := await connection.fetchval(SQL.close, *values):
            facts = {"worker_run": run_id, "outcome": end.outcome, "category": task.category}
            await self.board.record(connection, ENDED, task, by, **facts)
            await signal(connection, topic_of(run_id))
        return bool(run_id)


def topic_of(run_id: str) -> str:
    return f"run {run_id}"


def digest_of(ticket: str) -> bytes:
    return hashlib.sha256(ticket.encode()).digest()


async def find(connection: Connection | Database, run_id: str) -> RunRow | None:
    row = await connection.fetchrow(SQL.find, run_id) if is_id(run_id) else None
    return _run_of(row) if row else None


async def by_ticket(database: Database, ticket: str) -> RunRow | None:
    row = await database.fetchrow(SQL.by_ticket, digest_of(ticket))
    return _run_of(row) if row else None


async def of_task(database: Database, task_id: str) -> list[RunRow]:
    return [_run_of(row) for row in reversed(await database.fetch(SQL.of_task, task_id))]


def _run_of(row: asyncpg.Record) -> RunRow:
    return msgspec.convert(dict(row), RunRow)
