"""The people of a case, who answer whatever is put to them as the case says."""

import asyncio
from contextlib import suppress

from core.problems import Problem
from gateway.calls.call import Call
from gateway.calls.pages import CallPage
from registry.golden_sets import GoldenCase
from review.evals.api import Api

_LOOK_EVERY = 0.05  # Seconds.


async def answer_approvals(api: Api, case: GoldenCase) -> None:
    """Until it is cancelled."""
    while True:
        await asyncio.sleep(_LOOK_EVERY)
        for call in (await api.get("/v1/approvals", CallPage)).calls:
            with suppress(Problem):  # It has ended meanwhile, as with its task.
                await _vote(api, case, call)


async def _vote(api: Api, case: GoldenCase, call: Call) -> None:
    assert call.approval
    by, votes = call.approval.by, call.approval.quorum if case.approvals == "approve" else 1
    for number in range(1, votes + 1):
        if by == "self":
            token = await api.sign_in(case.on_behalf_of.email, [])
        else:
            token = await api.sign_in(f"approver-{number}@evaluation.invalid", by)
        await api.post(f"/v1/calls/{call.id}/{case.approvals}", {}, token)
