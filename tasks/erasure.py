"""Erases a person from the board, in the transaction that erases them from the log."""

from msgspec import Struct

from audit.retention.mentions import Addresses
from core.caller import Caller
from core.database import Connection
from core.sql import Queries
from tasks.artifacts.service import ArtifactService
from tasks.board import moves, rows
from tasks.board.board import Board
from tasks.board.task import OPEN, State
from tasks.threads.store import ThreadStore

SQL = Queries(__file__)


class TaskEraser(Struct):
    board: Board
    threads: ThreadStore
    artifacts: ArtifactService

    async def __call__(
        self, connection: Connection, by: Caller, person_id: str, addresses: Addresses
    ) -> None:
        """All of the tasks in their name or started by them; of others, what they wrote or are in.

        An open task that loses its envelope is cancelled.
        """
        await rows.lock_person(connection, person_id)
        own = [row["id"] for row in await connection.fetch(SQL.lock_own, person_id)]
        for task_id in await self.board.texts.erase(connection, own, person_id, addresses):
            if (task := await rows.lock(connection, task_id)).state in OPEN:
                await self.board.apply(connection, moves.ended(task, State.CANCELLED, "erased"), by)
        await self.threads.erase(connection, own, person_id, addresses)
        await self.artifacts.erase(connection, own, person_id, addresses)
