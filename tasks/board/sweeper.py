"""Takes back the claims of silent agents, and ends the tasks that can no longer be done."""

from core.background import Duty
from core.database import Database, transaction
from core.sql import Queries
from tasks.board import moves, rows
from tasks.board.board import Board
from tasks.board.task import OPEN, State, Task

SQL = Queries(__file__)


class Sweeper:
    def __init__(self, database: Database, board: Board) -> None:
        self._database = database
        self._board = board

    def duties(self) -> list[Duty]:
        return [Duty("task sweep", 1, self._sweep), Duty("task authority", 10, self._cancel_void)]

    async def _cancel_void(self) -> None:
        """Their tokens are dead already, and nothing revives them: nothing waits for this."""
        for row in await self._database.fetch(SQL.void):
            async with transaction(self._database) as connection:
                task = await rows.lock(connection, row["id"])
                if task.state in OPEN and task.delegation_id == row["delegation_id"]:
                    cancelled = moves.ended(task, State.CANCELLED, "no_authority")
                    await self._board.apply(connection, cancelled)

    async def _sweep(self) -> None:
        for row in await self._database.fetch(SQL.due, moves.STALE_AFTER):
            async with transaction(self._database) as connection:
                if swept := _swept(await rows.lock(connection, row["id"])):
                    await self._board.apply(connection, swept)


def _swept(task: Task) -> Task | None:
    """None if a heartbeat, or another replica, came first."""
    if task.is_overdue and task.state in OPEN - {State.IN_REVIEW}:
        return moves.overdue(task)
    if task.heartbeat_at and task.now - task.heartbeat_at >= moves.STALE_AFTER:
        return moves.lapsed(task) if task.state is State.IN_PROGRESS else None
    return None
