"""A shadow agent's writes are not executed, so nothing that is live may build on its word."""

from collections.abc import Iterable

from msgspec import Struct
from msgspec.structs import replace

from core.database import Connection
from core.problems import Forbidden
from policies.request import Mandate
from registry.live import Registry
from tasks.board import graph, history, moves, rows
from tasks.board.task import Task


class Shadow(Struct):
    """By the commit as of the caller's last `Registry.fresh`."""

    registry: Registry

    async def submitted(self, connection: Connection, task: Task) -> Task:
        """Also if its agent was promoted while it held the claim."""
        if task.agent_id and (
            self._covers(task.agents) or await history.proposed(connection, task)
        ):
            return moves.submitted_in_shadow(task, await self._is_awaited(connection, task))
        return moves.submitted(task)

    async def reviewed(self, connection: Connection, task: Task, move: Task, by: Mandate) -> Task:
        """What an agent's verdict comes to. A person's stands as it is."""
        if task.cause != "shadowed":
            if self._covers(by.agents):
                raise Forbidden("An agent in shadow reviews only work that was done in shadow.")
            return move
        if move.ended_at and await self._is_awaited(connection, task):
            raise Forbidden(
                "This work was done in shadow, and live work waits for it: a person accepts it."
            )
        return replace(move, cause="shadowed") if move.ended_at else move

    async def _is_awaited(self, connection: Connection, task: Task) -> bool:
        waiting = [*await graph.open_dependents(connection, task.id), task.parent_id or ""]
        found = await rows.find(connection, waiting)
        return bool(task.origin.step) or not all(self._covers(each.agents) for each in found)

    def _covers(self, agents: Iterable[str]) -> bool:
        standings = self.registry.cached.standings
        return any(name in standings and not standings[name].is_live for name in agents)
