"""Counts calls for the bill from the sealed log, and so off the governed path."""

from core.background import Duty
from core.database import Database
from core.sql import Queries

SQL = Queries(__file__)
_AT_ONCE = 5000


class CallCounter:
    def __init__(self, database: Database) -> None:
        self._database = database

    def duties(self) -> list[Duty]:
        return [Duty("usage", 2, self._catch_up)]

    async def _catch_up(self) -> None:
        while await self._database.fetchval(SQL.count_some, _AT_ONCE) == _AT_ONCE:
            pass
