"""What the kill switch, a layer below, needs to know about work."""

from msgspec import Struct

from core.caller import Caller, Role
from core.database import Database
from core.problems import Problem
from core.sql import Queries
from registry.live import Registry
from registry.snapshot import owns
from registry.stops.stop import Scope
from tasks.board.access import Access
from tasks.board.task import ENDED

SQL = Queries(__file__)


class StoppableWork(Struct, frozen=True):
    database: Database
    registry: Registry
    access: Access

    async def require(self, caller: Caller, scope: Scope, name: str) -> None:
        """That it exists, and that the caller may stop it."""
        if scope == "task":
            return await self._require_task(caller, name)
        caller.require(Role.ADMIN, to=f"stop a {scope}")
        snapshot = (await self.registry.fresh()).snapshot
        is_declared = name in (snapshot.schedules if scope == "schedule" else snapshot.pipelines)
        if not (is_declared or await self.database.fetchval(SQL.has_origin, {scope: name})):
            fault = f"the repo declares none, and no task has come from a {scope} of this name"
            raise Problem(f"Nothing was stopped: {fault}.")
        return None

    async def _require_task(self, caller: Caller, task_id: str) -> None:
        task, sight = await self.access.seen(caller, task_id)
        agent = self.registry.cached.snapshot.policy.agents.get(task.agent_id or "")
        if task.person_id not in sight.names and not owns(caller, agent):
            caller.require(Role.ADMIN, to="stop a task that is neither yours nor your agent's")
        if task.state in ENDED:
            raise Problem(f"Nothing was stopped: the task is {task.state} already.")
