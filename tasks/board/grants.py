"""The ways to a task's token that start from no token."""

from msgspec.structs import replace

from core.caller import Caller
from core.database import Database, transaction
from core.problems import Problem
from identity.tokens.scopes import narrowed
from policies.request import Initiator, Mandate
from tasks.board.claiming import Claimant, Claiming


class TaskGrants:
    def __init__(self, database: Database, claiming: Claiming) -> None:
        self._database = database
        self._claiming = claiming

    async def for_operator(
        self,
        operator: Caller,
        task_id: str,
        agent_id: str,
        person_id: str,
        initiator: Initiator | None,
        scopes: list[str] | None,
    ) -> Mandate:
        """`remit token --task`, in local mode."""
        async with transaction(self._database) as connection:
            claimant = Claimant(agent_id, person_id)
            task = await self._claiming.take_or_join(connection, claimant, task_id, operator)
            if initiator not in (None, task.initiator):
                raise Problem("A task's token names the task's own initiator; omit --initiator.")
            mandate = task.mandate()
            return replace(mandate, scopes=narrowed(mandate.scopes, scopes, "the task's scopes"))
