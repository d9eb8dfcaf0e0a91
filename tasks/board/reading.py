"""Showing tasks to those who may see them."""

from core.caller import Caller
from core.database import Database, one_row
from core.sql import Queries
from tasks.board.access import Access
from tasks.board.board import Board
from tasks.board.task import Task
from tasks.board.views import Shown, shown_of

SQL = Queries(__file__)


class Reading:
    def __init__(self, database: Database, board: Board, access: Access) -> None:
        self._database = database
        self._board = board
        self._access = access

    async def get(self, caller: Caller, task_id: str) -> Shown:
        task, _ = await self._access.seen(caller, task_id)
        return await self.show(caller, task)

    async def show(self, caller: Caller, task: Task) -> Shown:
        """Checks no permission."""
        texts = await self._board.texts.of(self._database, task.id)
        neighbours = await one_row(self._database, SQL.neighbours, task.id, task.person_id)
        await self._board.labels.read([task.id], caller)
        return shown_of(task, texts, *neighbours)
