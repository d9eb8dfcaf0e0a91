"""One lane of a throwaway: the real services, on a database and a port of their own."""

import asyncio
import secrets
import socket
from collections.abc import AsyncIterator, Iterator
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager, suppress
from typing import Self

import aiohttp
import asyncpg
import uvicorn
from litestar.types import Message, Receive, Scope, Send
from msgspec import Struct, structs

from core.database import Connection
from core.keys import MasterKey
from core.sql import Queries
from gateway.connectors.kinds import installed_kinds
from migrations.prepare import connected, prepare
from remit.app import create_app
from remit.services import Services, open_services
from remit.start import LOOPBACK
from remit.wiring.base import Launch
from review.evals.api import Api
from review.evals.recordings import RealModels, Recordings
from review.evals.trial import Lane
from tasks.runs.runners.protocol import Site
from tasks.runs.worker import Worker

SQL = Queries(__file__)
_UNLOGGED = (400, 409, 413)  # Answers to `POST /v1/calls` that leave no row.
_MOST_TRIES = 5


class Plan(Struct, frozen=True, kw_only=True):
    repo: str
    master_key: str
    site: Site
    real: RealModels


class _Server(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        yield


class _Stage:
    """The application, and what it takes to start a run afresh."""

    def __init__(self, services: Services, owner: Connection, tables: list[str]) -> None:
        self._services, self._owner, self._app = services, owner, create_app(services)
        self._reset = SQL.reset.format(deletes="".join(f"DELETE FROM {t};" for t in tables))
        self._turned_away = self._throttled = 0

    @classmethod
    async def open(cls, services: Services, owner: Connection) -> Self:
        """Whatever is empty at the start is emptied for each run: so a new feature's state is."""
        tables = [name for (name,) in await owner.fetch(SQL.tables)]
        empty = [t for t in tables if not await owner.fetchval(f"SELECT EXISTS (TABLE {t})")]
        return cls(services, owner, empty)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def counting(message: Message) -> None:
            self._turned_away += message.get("status") in _UNLOGGED
            await send(message)

        is_call = scope.get("path", "").rstrip("/") == "/v1/calls"
        await self._app(scope, receive, counting if is_call else send)

    async def reset(self) -> None:
        self._turned_away = 0
        for _ in range(_MOST_TRIES - 1):
            with suppress(asyncpg.DeadlockDetectedError):  # With a sweeper, or a job.
                await self._owner.execute(self._reset)
                return
        await self._owner.execute(self._reset)

    async def settle(self) -> int:
        base = self._services.base
        while base.calls_in_flight.are_running or await self._owner.fetchval(SQL.is_busy):  # noqa: ASYNC110
            await asyncio.sleep(0.01)
        await base.flush()
        before = self._throttled
        self._throttled = int(await self._owner.fetchval(SQL.throttled))
        return self._turned_away + self._throttled - before


@asynccontextmanager
async def open_lane(plan: Plan, owner_url: str) -> AsyncIterator[Lane]:
    """Its operator's secret is in this process's memory, and nowhere else."""
    recordings, secret = Recordings(), secrets.token_urlsafe(32)
    async with AsyncExitStack() as stack:
        listener = stack.enter_context(socket.create_server((LOOPBACK, 0)))
        url = f"http://{LOOPBACK}:{listener.getsockname()[1]}"
        launch = await _launch(plan, owner_url, url, secret)
        kinds = recordings.kinds(installed_kinds(), plan.real)
        services = await stack.enter_async_context(open_services(launch, kinds))
        stage = await _Stage.open(services, await stack.enter_async_context(connected(owner_url)))
        await stack.enter_async_context(_serving(stage, services, listener))
        http = await stack.enter_async_context(aiohttp.ClientSession())
        worker = Worker(structs.replace(plan.site, url=url), secret)
        yield Lane(
            api=Api(http, url, secret),
            worker=await stack.enter_async_context(worker),
            recordings=recordings,
            reset=stage.reset,
            settle=stage.settle,
        )


async def _launch(plan: Plan, owner_url: str, url: str, secret: str) -> Launch:
    return Launch(
        database_url=await prepare(owner_url, None, MasterKey(plan.master_key)),
        master_keys=(plan.master_key, None),
        operator_secret=secret,
        oidc=None,
        repo=plan.repo,
        branch=None,
        base_url=url,
    )


@asynccontextmanager
async def _serving(
    stage: _Stage, services: Services, listener: socket.socket
) -> AsyncIterator[None]:
    config = uvicorn.Config(
        stage, interface="asgi3", ws="none", lifespan="on", log_config=None, access_log=False
    )
    config.timeout_keep_alive = 24 * 3600  # An agent may think for long between two calls.
    server = _Server(config)
    services.base.start_background()
    serving = asyncio.create_task(server.serve([listener]))
    try:
        yield
    finally:
        services.governance.reader.release_waiters()
        services.runs.waiters.release()
        server.should_exit = True
        await serving
