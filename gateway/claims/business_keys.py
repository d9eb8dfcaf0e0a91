"""An action's `business_key` names a real-world act, which happens once, whoever asks for it."""

from functools import partial

from core.background import Duty
from core.database import Database
from core.sql import Queries
from gateway.attempt import Attempt
from gateway.calls.steps import Step
from gateway.claims.claim import Earlier, Fields, Refusal, bytea
from policies.decision import Code, Denial

SQL = Queries(__file__)


class BusinessKeys:
    name = "business_key"

    def __init__(self, database: Database) -> None:
        self._database = database

    def duties(self) -> list[Duty]:
        return [Duty("business keys", 60, partial(self._database.execute, SQL.forget))]

    def want(self, attempt: Attempt) -> Fields | None:
        intent, key = attempt.intent, attempt.decision.business_key
        if key is None or not attempt.goes_ahead:
            return None
        assert attempt.declared
        return {
            "key": bytea(attempt.digest(intent.action, key)),
            "request": bytea(attempt.fingerprint),
            "call_id": intent.call_id,
            "hold_for": f"{attempt.declared.action.business_key_window.total_seconds():f} s",
            "is_approved": intent.approved is not None,
        }

    def refusal(self, attempt: Attempt, facts: Fields) -> Refusal:
        holder = facts["call_id"]
        if facts["is_same_request"] and not attempt.intent.approved:
            return Earlier(holder)
        reason = f"The call {holder} has already done this, or is about to: same business key."
        return Denial(Code.DUPLICATE, reason)

    def ending(self, step: Step) -> Fields | None:
        if step.becomes is None and step.may_hold(self.name):
            return {"call_id": step.call_id, "did_nothing": step.did_nothing}
        return None
