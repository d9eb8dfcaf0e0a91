"""The process of `remit worker`: its credential, its user and its signals."""

import asyncio
import os
import pwd
import signal
from collections.abc import Awaitable, Callable
from functools import partial
from typing import TypeVar

import structlog

import remit_client as sdk
from core.environment import Environment
from core.problems import Problem, Unavailable
from core.process_log import configure_logging
from core.settings import is_safe_for_secrets
from remit.cli.client import Client
from remit.cli.job_login import job_form
from tasks.runs.runners.protocol import Site
from tasks.runs.worker import Worker

T = TypeVar("T")
log = structlog.get_logger()


def work(
    job: str | None,
    user: str | None,
    commands: bool,
    drain: float,
    on: Callable[[Worker], Awaitable[T]],
) -> T:
    configure_logging()
    url = os.environ.get("REMIT_URL", "").rstrip("/") if job else Client.find().url
    if not is_safe_for_secrets(url):
        raise Problem("Set REMIT_URL to Remit's https:// address (or http://, for localhost).")
    environment = Environment(os.environ, "worker")
    site = Site(url=url, environment=environment, user=_account(user), runs_commands=commands)
    try:
        return asyncio.run(_work(Worker(site, partial(_credential, url, job)), drain, on))
    except sdk.RemitError as error:
        raise Problem(getattr(error, "detail", None) or str(error)) from None


async def _work(worker: Worker, drain: float, on: Callable[[Worker], Awaitable[T]]) -> T:
    loop = asyncio.get_running_loop()

    def on_signals(handler: Callable[[], None]) -> None:
        for number in (signal.SIGTERM, signal.SIGINT):
            loop.add_signal_handler(number, handler)

    def start_draining() -> None:
        log.info("draining; a second signal ends the runs at once", seconds=drain)
        worker.drain()
        loop.call_later(drain, worker.leave)
        on_signals(worker.leave)

    on_signals(start_draining)
    async with worker:
        log.info("working", pid=os.getpid())
        return await on(worker)


def _credential(url: str, job: str | None) -> str:
    """Asked anew: a job's token expires, and a restart changes the operator's secret."""
    try:
        if job:
            return str(sdk.Issuer(url).grant(job_form(url, job))["access_token"])
        if (client := Client.find()).url != url:
            raise Problem(f"Remit has moved from {url} to {client.url}; start the worker again.")
        return client.token
    except Unavailable as outage:
        raise sdk.Unreachable(outage.detail) from None
    except Problem as problem:
        raise sdk.Unauthenticated(401, problem.detail) from None


def _account(name: str | None) -> pwd.struct_passwd | None:
    if name is None:
        return None
    if os.geteuid() != 0:
        raise Problem("Only root can start commands as another user; run as root, or drop --user.")
    try:
        return pwd.getpwnam(name)
    except KeyError:
        raise Problem(f"This machine has no user {name}; create it first.") from None
