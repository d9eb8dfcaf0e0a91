"""Putting tasks on the board: a person's own, and a leader's subtasks."""

from collections.abc import Collection, Sequence

from msgspec.structs import replace

from core.caller import Caller
from core.database import Connection, Database, transaction
from core.problems import Conflict, Forbidden, Problem
from core.sql import Queries
from identity.oauth.exchange import MOST_HAND_OVERS
from identity.tokens.claims import AgentCaller
from registry.work.envelope import Envelope, Plan
from tasks.board import moves, rows
from tasks.board.access import Access, Sight, require_holder
from tasks.board.board import Board, Draft
from tasks.board.drafts import Drafts
from tasks.board.shares import carve
from tasks.board.task import Task

SQL = Queries(__file__)
PLAN_PROPOSED = "task.plan_proposed"
MOST_SUBTASKS = 1000  # Beneath one topmost task, at all depths.


class Posting:
    def __init__(self, database: Database, board: Board, drafts: Drafts, access: Access) -> None:
        self._database = database
        self._board = board
        self._drafts = drafts
        self._access = access

    async def create(self, caller: Caller, envelope: Envelope) -> Task:
        """An agent's is a subtask of its own task."""
        if isinstance(caller, AgentCaller):
            if not caller.mandate.task_id:
                raise Forbidden("An agent posts only subtasks, with the token of its own task.")
            _, (task,) = await self.split(caller, caller.mandate.task_id, Plan(subtasks=[envelope]))
            return task
        draft = await self._drafts.for_person(caller, envelope)
        async with transaction(self._database) as connection:
            (task,) = await self._board.add(connection, [draft], caller)
        return task

    async def split(self, leader: Caller, task_id: str, plan: Plan) -> tuple[Task, list[Task]]:
        """The parent as it now is, and its new subtasks."""
        parent, sight = await self._access.seen(leader, task_id)
        if not isinstance(leader, AgentCaller):
            raise Forbidden("Only the agent that holds a task splits it; post tasks of your own.")
        require_holder(leader, parent)
        drafts = await self._drafts.for_leader(leader, parent, plan.subtasks)
        needed = {id for each in drafts for id in each.depends_on} - {d.task.id for d in drafts}
        await require_seen(self._database, sight, needed)
        async with transaction(self._database) as connection:
            require_holder(leader, parent := await rows.lock(connection, task_id))
            await _require_room(connection, parent, len(drafts))
            is_held = plan.needs_approval or parent.plan_approval
            added = await self._board.add(connection, _funded(parent, drafts, is_held), leader)
            if is_held:
                await self._propose(connection, parent, added, leader)
            parent = await rows.get(connection, task_id)
            if plan.wait:
                parent = await self._board.apply(connection, moves.waiting(parent), leader)
        return parent, added

    async def _propose(
        self, connection: Connection, parent: Task, subtasks: list[Task], by: Caller
    ) -> None:
        parent = replace(parent, plan=parent.plan + 1, is_plan_open=True)
        await rows.save(connection, parent)
        ids = [each.id for each in subtasks]
        await self._board.record(connection, PLAN_PROPOSED, parent, by, plan=parent.plan, tasks=ids)


async def require_seen(database: Database, sight: Sight, needed: Collection[str]) -> None:
    """A task may read those that it depends on, so naming one must not widen anyone's sight."""
    seen = {task.id for task in await rows.find(database, needed) if sight.includes(task)}
    if unseen := sorted(set(needed) - seen):
        raise Problem(f"`depends_on` names {unseen[0]}, which is no task that you can see.")


async def _require_room(connection: Connection, parent: Task, more: int) -> None:
    if parent.is_plan_open:
        raise Conflict("The task's last plan still waits for approval; add to it afterwards.")
    if len(parent.ancestors) >= MOST_HAND_OVERS:
        raise Conflict(f"Subtasks go at most {MOST_HAND_OVERS} levels deep; do this work here.")
    topmost = (*parent.ancestors, parent.id)[0]
    if await connection.fetchval(SQL.count_beneath, topmost) + more > MOST_SUBTASKS:
        raise Conflict(f"A task can have at most {MOST_SUBTASKS} subtasks, at all depths together.")


def _funded(parent: Task, drafts: Sequence[Draft], awaits_plan: bool) -> list[Draft]:
    shares = carve(parent.left, [draft.task.left for draft in drafts])
    return [
        draft._replace(
            task=replace(
                draft.task,
                max_tool_calls=share.tool_calls,
                max_tokens=share.tokens,
                max_money=share.money,
                awaits_plan=awaits_plan,
            )
        )
        for draft, share in zip(drafts, shares, strict=True)
    ]
