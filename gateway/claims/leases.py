"""An action's `lease` makes its call take the lease on its resource.

That a write respects other tasks' leases is no claim, as nearly every write would need it. It is a
condition of the call's step, whose refusal also comes here to be put in words.
"""

from audit.vault import Vault
from gateway.attempt import Attempt
from gateway.calls.steps import Step
from gateway.claims.claim import Fields, Refusal, bytea
from policies.decision import Code, Denial
from tasks.leases.lease import in_the_way, wanted


class Leases:
    name = "lease"

    def __init__(self, vault: Vault) -> None:
        self._vault = vault

    def want(self, attempt: Attempt) -> Fields | None:
        ttl = attempt.declared.action.lease if attempt.declared else None
        if ttl is None or (write := attempt.write) is None:
            return None
        assert write.writer
        mandate, shown = attempt.intent.mandate, attempt.without_secrets(write.resource)
        want = wanted(self._vault, mandate, write.writer, write.resource, ttl, shown)
        return want._asdict() | {"resource": bytea(want.resource), "sealed": bytea(want.sealed)}

    def refusal(self, attempt: Attempt, facts: Fields) -> Refusal:
        return Denial(Code.LEASE_HELD, in_the_way(facts))

    def ending(self, step: Step) -> Fields | None:
        """Outside any task, a call holds the lease itself, until it is settled."""
        if step.task_id is None and step.becomes is None and step.may_hold(self.name):
            return {"call_id": step.call_id}
        return None
