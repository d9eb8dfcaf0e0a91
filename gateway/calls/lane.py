"""A group commit for steps that may charge a task, whose row the board may be holding."""

from collections.abc import Awaitable, Callable, Sequence

from asyncpg import LockNotAvailableError

from core.group_commit import GroupCommit
from gateway.calls.batch import Ready, Statements, Verdict, Verdicts, size_of

_TRIES = 3


class Lane:
    """The steps of a task that is held wait in a siding, and so keep no other task's waiting."""

    def __init__(
        self,
        commit: Callable[[Statements, list[Ready]], Awaitable[Verdicts]],
        brisk: Statements,
        patient: Statements,
    ) -> None:
        self._commit, self._brisk, self._patient = commit, brisk, patient
        self._main = GroupCommit(self._commit_briskly, size_of)
        self._siding = GroupCommit(self._commit_patiently, size_of)
        self._held: set[str] = set()

    async def submit(self, ready: Ready) -> Verdict | None:
        for _ in range(_TRIES):
            if ready.task_id in self._held:
                break
            try:
                return await self._main.submit(ready)
            except LockNotAvailableError:
                continue
        return await self._siding.submit(ready)

    async def _commit_briskly(self, batch: list[Ready]) -> Sequence[Verdict | Exception | None]:
        try:
            return await self._commit(self._brisk, batch)
        except LockNotAvailableError as error:
            self._held.update(await self._brisk.held_tasks(batch))
            return [error] * len(batch)

    async def _commit_patiently(self, batch: list[Ready]) -> Verdicts:
        try:
            await self._patient.wait_for_tasks(batch)  # First, while it holds nothing else.
        finally:
            self._held.difference_update(each.task_id for each in batch)
        return await self._commit(self._patient, batch)
