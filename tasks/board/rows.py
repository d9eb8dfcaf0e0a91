"""Reading, locking and writing the rows of tasks.

All the tasks that one change can reach are one person's. A change that may reach more than one
takes that person's lock first, so no two of them can deadlock, or close a cycle between them.
"""

from collections.abc import Collection, Iterable

import asyncpg
import msgspec

from audit.log import Row
from core.database import Connection, Database
from core.ids import is_id
from core.problems import NotFound
from core.sql import Queries
from tasks.board.task import Task

SQL = Queries(__file__)
_COLUMNS = [name for name in Task.__struct_fields__ if name != "now"]
_CHANGING = [
    *("state", "agent_id", "assignee_id", "delegation_id", "claim", "heartbeat_at", "ready_at"),
    *("lapses", "failures", "plan", "is_plan_open", "awaits_plan", "awaits_subtasks", "cause"),
    *("category", "changed_at", "started_at", "ended_at", "deadline"),
    *("reviewer_agent", "reviewer_id"),
]


def _with_columns(sql: str, columns: list[str]) -> str:
    places = ", ".join(f"${number}" for number in range(1, len(columns) + 1))
    return sql.format(columns=", ".join(columns), places=places, last=f"${len(columns) + 1}")


_ADD, _SAVE = _with_columns(SQL.add, _COLUMNS), _with_columns(SQL.save, _CHANGING)
_SAVE_AND_RECORD = SQL.save_and_record.format(save=_SAVE, number=len(_CHANGING) + 2)


class NoSuchTask(NotFound):
    def __init__(self) -> None:
        super().__init__(
            "No task with this id is yours to see; GET /v1/tasks lists those that are."
        )


def task_of(row: asyncpg.Record) -> Task:
    return msgspec.convert(dict(row), Task)


def tasks_of(rows: Iterable[asyncpg.Record]) -> list[Task]:
    return list(map(task_of, rows))


async def get(connection: Connection | Database, task_id: str) -> Task:
    return await _one(connection, SQL.get, task_id)


async def find(connection: Connection | Database, ids: Collection[str]) -> list[Task]:
    return tasks_of(await connection.fetch(SQL.find, list(filter(is_id, ids))))


async def lock_alone(connection: Connection, task_id: str) -> Task:
    """For a change that reaches no other task."""
    return await _one(connection, SQL.lock, task_id)


async def lock(connection: Connection, task_id: str) -> Task:
    """With its parent, open subtasks and dependents, in the order in which calls lock them."""
    task = await get(connection, task_id)
    await lock_person(connection, task.person_id)
    await connection.execute(SQL.lock_family, task.id, task.parent_id)
    return await get(connection, task_id)


async def lock_person(connection: Connection, person_id: str) -> None:
    await connection.execute(SQL.lock_person, person_id)


async def add(connection: Connection, task: Task) -> None:
    await connection.execute(_ADD, *(getattr(task, name) for name in _COLUMNS))


async def save(connection: Connection, task: Task, audit: Row | None = None) -> None:
    """Leaves what is spent alone. An audit row goes with it, to spare a round trip."""
    values = *(getattr(task, name) for name in _CHANGING), task.id
    if audit:
        await connection.execute(_SAVE_AND_RECORD, *values, [audit])
    else:
        await connection.execute(_SAVE, *values)


async def close_empty_plan(connection: Connection, task_id: str) -> None:
    await connection.execute(SQL.close_empty_plan, task_id)


async def subtasks(connection: Connection | Database, task_id: str) -> list[Task]:
    return tasks_of(await connection.fetch(SQL.subtasks, task_id))


async def _one(connection: Connection | Database, sql: str, task_id: str) -> Task:
    if not is_id(task_id) or not (row := await connection.fetchrow(sql, task_id)):
        raise NoSuchTask
    return task_of(row)
