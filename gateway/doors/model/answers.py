"""A call, as the answer that an OpenAI client expects: whole, or as a stream."""

import asyncio
from collections.abc import AsyncIterator, Callable, Coroutine
from typing import Any

from litestar.response.base import ASGIResponse
from litestar.response.streaming import ASGIStreamingResponse

from gateway.calls.call import Call
from gateway.calls.details import NULL
from gateway.doors.model import errors
from gateway.doors.model.backlog import Backlog, frame
from gateway.doors.model.chunks import Recorded
from gateway.doors.model.order import Order
from policies.decision import Status

_EVENTS = "text/event-stream"
_UNBUFFERED = {"Cache-Control": "no-store", "X-Accel-Buffering": "no"}


def whole(call: Call, order: Order, has_key: bool) -> ASGIResponse:
    body, kind, status, headers = bytes(call.result), "application/json", 200, _naming(call.id)
    if not _has_completion(call):
        failure = errors.of_call(call, has_key)
        body, status, headers = failure.body, failure.status, headers | failure.headers
    elif order.streams:
        recorded = Recorded(call)
        body, kind = recorded.messages() + recorded.closing(order.wants_usage), _EVENTS
    return ASGIResponse(body=body, status_code=status, media_type=kind, headers=headers)


async def streamed(
    complete: Callable[[Backlog], Coroutine[Any, Any, Call]], order: Order, has_key: bool
) -> ASGIResponse:
    """The status waits for the first piece, so that whatever goes wrong earlier has its own."""
    backlog = Backlog()
    calling = asyncio.create_task(complete(backlog))
    calling.add_done_callback(lambda _: backlog.close())
    if not await backlog.begun():
        return whole(await calling, order, has_key)
    assert backlog.call_id
    return ASGIStreamingResponse(
        iterator=_frames(backlog, calling, order, has_key),
        status_code=200,
        media_type=_EVENTS,
        headers=_naming(backlog.call_id) | _UNBUFFERED,
    )


async def _frames(
    backlog: Backlog, calling: asyncio.Task[Call], order: Order, has_key: bool
) -> AsyncIterator[bytes]:
    try:
        async for frames in backlog.frames():
            yield frames
    finally:
        backlog.close()
    try:
        call = await calling  # Step 6 is done.
    except Exception as error:
        yield frame(errors.of_problem(error).body)
        return
    if not _has_completion(call):
        yield frame(errors.of_call(call, has_key).body)
    elif backlog.has_gap:
        yield frame(errors.of_slow_reader(call).body)
    else:
        yield Recorded(call).closing(order.wants_usage)


def _has_completion(call: Call) -> bool:
    """One that succeeded has none if it was erased, or a person settled it."""
    return call.status is Status.SUCCEEDED and call.result != NULL


def _naming(call_id: str) -> dict[str, str]:
    """OpenAI's clients show the second as the request's id."""
    return {"Remit-Call-Id": call_id, "x-request-id": call_id}
