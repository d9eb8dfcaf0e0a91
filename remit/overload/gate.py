"""Turns requests away before they execute. Each lane has its own places, so that a flood of calls
keeps out no probe, stop or vote."""

import re

import msgspec
from litestar.response.base import ASGIResponse
from litestar.types import ASGIApp, HTTPRequestEvent, Receive, ReceiveMessage, Scope, Send

from core import metrics
from core.problems import Problem, Unavailable
from core.web import PROBLEM_JSON, describe_problem

PLACES = {"calls": 1024, "probes": 128, "stops": 128, "votes": 256, "others": 1024}
MOST_BYTES = 64 * 1024 * 1024
SMALL_BODY = 16 * 1024  # Never refused for its size: large bodies must not keep out the rest.

_LANE = re.compile(
    r"(?P<calls>/v1/calls|/mcp|/v1/chat/completions)/?"
    r"|(?P<probes>/healthz|/readyz|/metrics)"
    r"|(?P<stops>(?:/v1)?/stops(?:/.*)?)"
    r"|(?P<votes>/v1/approvals|/v1/calls/[^/]+/(?:approve|reject)|/calls/[^/]+)"
)


class Gate:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app
        self.taken = dict.fromkeys(PLACES, 0)
        self.bytes = 0
        for limit in (*PLACES, "bytes"):  # A series that appears at 1 shows no increase.
            metrics.SHED.labels(limit)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if "path" not in scope:  # Start-up and shutdown.
            return await self._app(scope, receive, send)
        found = _LANE.fullmatch(scope["path"])
        lane = (found and found.lastgroup) or "others"
        if self.taken[lane] >= PLACES[lane]:
            return await _answer(_overloaded(lane))(scope, receive, send)
        self.taken[lane] += 1
        body = _Body(self, lane, receive)
        try:
            await self._app(scope, body.receive, send)
        finally:
            self.taken[lane] -= 1
            self.bytes -= body.size


class _Body:
    """Counts what has come, not what was announced: a slow sender holds nothing but that."""

    __slots__ = ("_gate", "_is_whole", "_lane", "_receive", "size")

    def __init__(self, gate: Gate, lane: str, receive: Receive) -> None:
        self._gate, self._lane, self._receive = gate, lane, receive
        self._is_whole = False
        self.size = 0

    async def receive(self) -> ReceiveMessage:
        if self._is_whole:
            return await self._receive()
        self._gate.taken[self._lane] -= 1
        try:
            message = await self._receive()
        finally:
            self._gate.taken[self._lane] += 1
        if message["type"] != "http.request":
            raise Problem("The connection closed before the whole request had come.")
        self._count(message)
        return message

    def _count(self, message: HTTPRequestEvent) -> None:
        gate, size = self._gate, len(message["body"])
        self._is_whole = not message["more_body"]
        self.size += size
        gate.bytes += size
        if self.size > SMALL_BODY and gate.bytes > MOST_BYTES:
            raise _overloaded("bytes")
        if gate.taken[self._lane] > PLACES[self._lane]:
            raise _overloaded(self._lane)


def _overloaded(limit: str) -> Unavailable:
    metrics.SHED.labels(limit).inc()
    return Unavailable("Remit is overloaded. Nothing was executed; try again shortly.")


def _answer(problem: Problem) -> ASGIResponse:
    body, headers = describe_problem(problem)
    return ASGIResponse(
        body=msgspec.json.encode(body),
        status_code=problem.status,
        media_type=PROBLEM_JSON,
        headers=headers,
    )
