"""An agent's `rate_limit`, across all replicas: a full allowance at once, then evenly refilled."""

from audit.tally import Tally
from core.problems import SlowDown
from gateway.attempt import Attempt
from gateway.claims.claim import Fields, Refusal


class RateLimits:
    name = "rate_limit"

    def __init__(self, throttled: Tally) -> None:
        self._throttled = throttled

    def want(self, attempt: Attempt) -> Fields | None:
        """Denied calls count too, as each costs a row. Repeats and approved calls do not."""
        intent, limit = attempt.intent, attempt.agent.rate_limit if attempt.agent else None
        if limit is None or attempt.earlier or intent.approved:
            return None
        return {"agent_id": intent.mandate.agent_id, "calls": limit.calls, "seconds": limit.seconds}

    def refusal(self, attempt: Attempt, facts: Fields) -> Refusal:
        limit = attempt.agent.rate_limit if attempt.agent else None
        assert limit
        self._throttled.count(agent_id := attempt.intent.mandate.agent_id)
        detail = f"{agent_id} may make {limit.calls} calls in {limit.seconds} s; slow down."
        return SlowDown(detail, retry_after=int(facts["wait"]))
