from litestar import get, post
from litestar.params import FromPath

from core.web import PEOPLE, PUBLIC, Asked, Routes, read_body
from tasks.schedules.events import Events, Receipt, require_small
from tasks.schedules.launcher import Started
from tasks.schedules.proofs import Delivery
from tasks.schedules.service import Schedules, ScheduleService

_TAGS = ["Schedules"]


def routes(schedules: ScheduleService, events: Events) -> Routes:
    @get("/v1/schedules", opt=PEOPLE, tags=_TAGS)
    async def list_schedules(request: Asked) -> Schedules:
        """Those in the caller's names or for their agents; all, for an admin or an auditor."""
        return await schedules.standings(request.user)

    @post("/v1/schedules/{name:str}/run", opt=PEOPLE, tags=_TAGS)
    async def run_schedule(request: Asked, name: FromPath[str]) -> Started:
        """Starts its work now. Its slots stay as they are."""
        return await schedules.run(request.user, name)

    @post(
        "/v1/events/{name:str}", opt=PUBLIC, tags=_TAGS, status_code=200, request_max_body_size=None
    )
    async def receive_event(request: Asked, name: FromPath[str]) -> Receipt:
        """For the sender of a schedule's `webhook`, which proves itself with that secret."""
        body = await read_body(request, require_small)
        return await events.receive(name, Delivery(request.headers, body))

    return [list_schedules, run_schedule, receive_event]
