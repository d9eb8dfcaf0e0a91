"""Every change to a task, with its audit row and all that follows from it.

This checks no permission, and works in its caller's transaction. Code that Remit runs by itself
adds tasks with `Drafts.for_remit` and `add`, and changes one with `rows.lock`, a function of
`moves`, and `apply`.
"""

from collections import deque
from collections.abc import Awaitable, Callable, Iterable, Sequence
from typing import Any, NamedTuple, TypeAlias

import msgspec
from msgspec.structs import replace

from audit.events import Actor, Event
from audit.log import AuditLog
from core.caller import SYSTEM, Caller
from core.database import Connection
from core.problems import Conflict, Problem
from core.signals import signal
from tasks.board import graph, moves, rows
from tasks.board.labels import Labels
from tasks.board.task import ENDED, OPEN, Cause, State, Task
from tasks.board.texts import Brief, TextStore

READY = "tasks ready"  # Signalled when a task becomes pending.
CREATED = "task.created"
# The event of a move is named for the state that it leads to.
MOVED_TO = {
    State.PENDING: "task.ready",
    State.BLOCKED: "task.blocked",
    State.IN_PROGRESS: "task.claimed",
    State.IN_REVIEW: "task.submitted",
    State.COMPLETED: "task.completed",
    State.FAILED: "task.failed",
    State.CANCELLED: "task.cancelled",
}

Listener: TypeAlias = Callable[[Connection, Task, Event], Awaitable[None]]


class Draft(NamedTuple):
    """A task whose authority has been checked, and that is not on the board yet."""

    task: Task
    brief: Brief
    depends_on: Sequence[str] = ()

    def with_inputs(self, more: Sequence[str]) -> "Draft":
        return self._replace(brief=replace(self.brief, inputs=[*self.brief.inputs, *more]))


class Board:
    def __init__(self, log: AuditLog, texts: TextStore, labels: Labels) -> None:
        self._log = log
        self.texts = texts
        self.labels = labels
        self._listeners: list[Listener] = []

    def on_change(self, listener: Listener) -> None:
        """It is called for each new task and each move, in the transaction that makes it."""
        self._listeners.append(listener)

    async def add(
        self, connection: Connection, drafts: Sequence[Draft], by: Caller = SYSTEM
    ) -> list[Task]:
        """The drafts are one person's, and may depend on one another."""
        (person_id,) = {draft.task.person_id for draft in drafts}
        edges = [(draft.task.id, needed) for draft in drafts for needed in draft.depends_on]
        if edges:
            await rows.lock_person(connection, person_id)
        earlier = {needed for _, needed in edges} - {draft.task.id for draft in drafts}
        done = await _completed(connection, drafts[0].task, earlier)
        tasks = [await self._insert(connection, draft, done, by) for draft in drafts]
        await graph.add_dependencies(connection, edges)
        for task, draft in zip(tasks, drafts, strict=True):
            await self.labels.inherit(connection, task, done & set(draft.depends_on), by)
            event = event_of(CREATED, task, by, **_terms(task), depends_on=draft.depends_on)
            await self._log.append(connection, event)
            await self._announce(connection, task, event)
        return tasks

    async def depend(self, connection: Connection, task: Task, on: set[str], by: Caller) -> Task:
        done = await _completed(connection, task, on)
        waiting = moves.blocked(task)
        await graph.add_dependencies(connection, [(task.id, needed) for needed in on])
        await self.labels.inherit(connection, task, done, by)
        await self.record(connection, "task.dependencies_added", task, by, depends_on=sorted(on))
        is_stopped_short = task.state is State.PENDING and on - done
        return await self.apply(connection, waiting, by) if is_stopped_short else task

    async def apply(
        self, connection: Connection, task: Task, by: Caller = SYSTEM, remark: str | None = None
    ) -> Task:
        """Saves what a move made of a locked task. One that may end it needs `rows.lock`."""
        if remark is not None:
            await self.labels.written(connection, task, by)
            await self.texts.put(connection, task.id, remark, by)
        await self._save(connection, task, by)
        await self._follow_all(connection, [task] if task.state in ENDED else [])
        return task

    async def unblock(self, connection: Connection, task_id: str) -> None:
        """If it waits for nothing any more."""
        task = await rows.lock_alone(connection, task_id)
        if task.state is State.BLOCKED and not await graph.is_waiting(connection, task.id):
            await self._save(connection, moves.unblocked(task), SYSTEM)

    async def settle_plan(self, connection: Connection, parent: Task, is_approved: bool) -> None:
        """Lets the subtasks that wait for approval go, or cancels them."""
        held = [each for each in await rows.subtasks(connection, parent.id) if each.awaits_plan]
        if is_approved:
            for task in held:
                await rows.save(connection, replace(task, awaits_plan=False))
                await self.unblock(connection, task.id)
        else:
            cancelled = [await self._cancel(connection, each.id, "plan_rejected") for each in held]
            await self._follow_all(connection, filter(None, cancelled))

    async def record(
        self, connection: Connection, type: str, task: Task, by: Caller, **facts: Any
    ) -> None:
        await self._log.append(connection, event_of(type, task, by, **facts))

    async def _insert(
        self, connection: Connection, draft: Draft, done: set[str], by: Caller
    ) -> Task:
        task = draft.task
        if task.awaits_plan or not done.issuperset(draft.depends_on):
            task = moves.blocked(task)
        await rows.add(connection, task)
        await self.texts.put(connection, task.id, draft.brief, by)
        await self.labels.written(connection, task, by)
        return task

    async def _follow_all(self, connection: Connection, tasks: Iterable[Task]) -> None:
        ended = deque(tasks)
        while ended:
            ended += await self._follow(connection, ended.popleft())

    async def _follow(self, connection: Connection, ended: Task) -> list[Task]:
        """What the end of a task does to its neighbours. Returns those that it ends in turn."""
        doomed: dict[str, Cause] = {}
        for dependent in await graph.open_dependents(connection, ended.id):
            if ended.state is State.COMPLETED:
                waiting = await rows.lock_alone(connection, dependent)
                await self.labels.inherit(connection, waiting, [ended.id], SYSTEM)
                await self.unblock(connection, dependent)
            else:
                doomed[dependent] = "dependency_ended"
        subtasks = await rows.subtasks(connection, ended.id)
        doomed |= {each.id: "parent_ended" for each in subtasks if each.state in OPEN}
        cancelled = [await self._cancel(connection, id, cause) for id, cause in doomed.items()]
        if ended.parent_id and ended.cause != "parent_ended":
            await rows.close_empty_plan(connection, ended.parent_id)
            await self.unblock(connection, ended.parent_id)
        return [task for task in cancelled if task]

    async def _cancel(self, connection: Connection, task_id: str, cause: Cause) -> Task | None:
        task = await rows.lock_alone(connection, task_id)
        if task.state in ENDED:  # A listener was quicker.
            return None
        await self._save(connection, task := moves.ended(task, State.CANCELLED, cause), SYSTEM)
        return task

    async def _save(self, connection: Connection, task: Task, by: Caller) -> None:
        facts = {"claim": task.claim, "cause": task.cause, "category": task.category}
        event = event_of(MOVED_TO[task.state], task, by, **facts)
        await rows.save(connection, task, self._log.row(event))
        await self._announce(connection, task, event)

    async def _announce(self, connection: Connection, task: Task, event: Event) -> None:
        if task.state is State.PENDING:
            await signal(connection, READY)
        for listener in self._listeners:
            await listener(connection, task, event)


def event_of(type: str, task: Task, by: Caller, **facts: Any) -> Event:
    facts |= {"state": task.state, "assignee": task.assignee_id, "parent": task.parent_id}
    facts |= msgspec.to_builtins(task.origin)
    return Event(
        type=type,
        actor=Actor.of(by),
        agent_id=task.agent_id,
        on_behalf_of=task.person_id,
        initiator=task.initiator,
        chain=task.chain,
        delegation_id=task.delegation_id,
        run_id=task.id,
        task_id=task.id,
        facts={name: value for name, value in facts.items() if value not in (None, [], ())},
    )


def _terms(task: Task) -> dict[str, Any]:
    budget = msgspec.to_builtins(task.left) | {"minutes": task.minutes}
    terms = {"scopes": task.scopes, "budget": budget, "deadline": task.deadline}
    return terms | {"reviewer": task.reviewer}


async def _completed(connection: Connection, waiting: Task, needed: set[str]) -> set[str]:
    """Those of the needed tasks that are done. Each must exist, and be able to complete."""
    found = await rows.find(connection, needed) if needed else []
    tasks = {task.id: task for task in found if task.person_id == waiting.person_id}
    for task_id in sorted(needed):
        if (task := tasks.get(task_id)) is None:
            raise Problem(f"`depends_on` names {task_id}, which is no task for the same person.")
        if task.state in (State.FAILED, State.CANCELLED):
            raise Conflict(f"`depends_on` names {task_id}, which is {task.state}.")
        # Within one family, a person has accepted whatever a live leader waited for.
        if task.ended_at and task.cause == "shadowed" and not waiting.parent_id:
            raise Conflict(f"`depends_on` names {task_id}, which was completed only in shadow.")
    return {task.id for task in tasks.values() if task.state is State.COMPLETED}
