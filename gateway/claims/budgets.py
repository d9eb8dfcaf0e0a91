"""A call's task must still be its token's, and the task's budget and the team's quotas have room.

A call is charged the most that it can use when it is admitted, to run or to wait for approval, and
is settled to what it did use.
"""

from gateway.attempt import Attempt
from gateway.calls.details import TEAM
from gateway.calls.steps import Stage, Step
from gateway.claims.claim import Fields, Refusal
from policies.decision import Code, Denial, Status
from policies.definitions import Quota
from policies.usage import NOTHING, Usage

_WITHOUT_STANDING = Code.STOPPED, Code.INACTIVE  # Such an agent must not keep its task and leases.
_CLAIM_ENDED = "This token's task has ended, or was taken back from its agent."
_OVERDUE = "The task's time is up: its deadline has passed, or its minutes are spent."


class Budgets:
    name = "budget"

    def want(self, attempt: Attempt) -> Fields | None:
        """A call that will not run is charged nothing, but is still a heartbeat of its task."""
        intent, mandate = attempt.intent, attempt.intent.mandate
        if attempt.decision.code in _WITHOUT_STANDING or _is_unlimited(attempt):
            return None
        charge = _charge(attempt) if attempt.goes_ahead else {}
        if intent.approved and not charge:
            return None
        return charge | {
            "task_id": mandate.task_id or None,
            "task_claim": mandate.task_claim,
            "needs_task": not attempt.earlier and attempt.decision.status is not Status.DENIED,
            "is_approved": intent.approved is not None,
        }

    def refusal(self, attempt: Attempt, facts: Fields) -> Refusal:
        if "measure" in facts:
            return Denial(Code.BUDGET_EXHAUSTED, _shortage(attempt.decision.most_usage, facts))
        if facts["is_overdue"]:
            return Denial(Code.BUDGET_EXHAUSTED, _OVERDUE)
        return Denial(Code.INACTIVE, _CLAIM_ENDED)

    def ending(self, step: Step) -> Fields | None:
        if not (step.usage or step.may_hold(self.name)):
            return None
        usage = NOTHING if step.usage is None and step.did_nothing else step.usage
        return {
            "call_id": step.call_id,
            "is_final": step.becomes is None,
            # One that ran counts even if its upstream refused it, or a loop of those would be free.
            "frees_tool_call": step.did_nothing and step.was is not Stage.RUNNING,
            **({} if usage is None else _amounts(usage)),
            **(_payer(step) if usage else {}),
        }


def _is_unlimited(attempt: Attempt) -> bool:
    """Whether it uses nothing that is limited, or billed by amount."""
    if attempt.intent.mandate.task_id or attempt.intent.approved:
        return False
    if not attempt.goes_ahead:
        return True
    quotas = attempt.live.snapshot.policy.quotas_over(attempt.team)
    return not (attempt.decision.most_usage or (quotas and _counting(quotas)))


def _counting(quotas: list[tuple[str, Quota]]) -> list[str]:
    return [team for team, quota in quotas if quota.tool_calls is not None]


def _charge(attempt: Attempt) -> Fields:
    intent, mandate, most = attempt.intent, attempt.intent.mandate, attempt.decision.most_usage
    quotas = attempt.live.snapshot.policy.quotas_over(attempt.team)
    return {
        "call_id": intent.call_id,
        "team": attempt.team,
        "quotas": [{"team": team, **quota.limits} for team, quota in quotas],
        "counting_teams": _counting(quotas),
        "agent_id": mandate.agent_id,
        "person_id": mandate.person_id,
        "action": intent.action,
        **_amounts(most),
    }


def _amounts(usage: Usage) -> Fields:
    tokens = {"input_tokens": usage.input_tokens, "output_tokens": usage.output_tokens}
    return {**tokens, "money": usage.money}


def _payer(step: Step) -> Fields:
    assert step.moment and step.moment.event.target
    event = step.moment.event
    return {
        "task_id": event.task_id,
        "team": event.facts[TEAM],
        "agent_id": event.agent_id,
        "person_id": event.on_behalf_of,
        "action": step.moment.event.target.action,
    }


def _shortage(most: Usage, facts: Fields) -> str:
    limit = f"This month's quota of {facts['team']}" if facts["team"] else "The task's budget"
    if facts["measure"] == "tool_calls":
        return f"{limit} has no tool calls left."
    if facts["measure"] == "tokens":
        return f"{limit} has {facts['left']} tokens left, and this call may use {most.tokens}."
    return f"{limit} has {facts['left']} left in money, and this call may cost {most.money:f}."
