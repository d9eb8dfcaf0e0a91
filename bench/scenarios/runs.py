"""What a worker adds to a run, and how soon it acts on a new task and on a stop."""

import asyncio
import statistics
import time
from collections.abc import Iterator
from pathlib import Path

from bench import governance
from bench.echo import echo_upstream
from bench.processes import scratch
from bench.remit import PERSON, remit
from bench.report import Row, at_most
from bench.wrk import Wrk
from core.environment import Environment
from core.process_log import configure_logging
from remit.cli.client import Client
from remit.local_servers import running_servers
from tasks.runs.runners.protocol import Site
from tasks.runs.worker import Worker

_SAMPLES = 15
_AGENT = "runner-bench"
# It ends at once unless its task says to linger. Then it leaves a file for as long as it lives.
_SCRIPT = """grep -q Linger || exit 0; trap 'rm "$1"; exit' TERM; touch "$1"; sleep 60 & wait"""


def run(wrk: Wrk) -> Iterator[Row]:
    configure_logging()  # The worker runs in this process, and must not log among the figures.
    with echo_upstream() as upstream, scratch() as folder:
        agent = governance.standard_files(upstream)[f"agents/{governance.AGENT}.yaml"]
        assert isinstance(agent, dict)
        sign = folder / "alive"
        runner = {"command": ["sh", "-c", _SCRIPT, "-", str(sign)], "retries": 0}
        with remit(upstream, {f"agents/{_AGENT}.yaml": agent | {"runner": runner}}) as server:
            (local,) = running_servers(Path(server.env["REMIT_HOME"]))
            person = Client(server.url, server.command("token", "--person", PERSON))
            whole, starts, stops = asyncio.run(_measure(person, local.operator_secret, sign))
    yield Row("A whole run of an empty command, median", whole, "ms", at_most(300))
    yield Row("From posting a task to its agent running, median", starts, "ms")
    yield Row("From a stop to its agent's SIGTERM, median", stops, "ms", at_most(1000))


async def _measure(person: Client, secret: str, sign: Path) -> list[float]:
    whole, starts, stops = [], [], []
    async with Worker(Site(url=person.url, environment=Environment({})), secret) as worker:
        for _ in range(_SAMPLES):
            task, began = await _post(person, "End"), time.perf_counter()
            await worker.run_task(task)
            whole.append(time.perf_counter() - began)
        serving = asyncio.create_task(worker.serve())
        for _ in range(_SAMPLES):
            await asyncio.sleep(0.3)  # So that the worker is waiting.
            began = time.perf_counter()
            task = await _post(person, "Linger")
            starts.append(await _until(sign, exists=True) - began)
            began = time.perf_counter()
            await asyncio.to_thread(person.post, "/v1/stops", task=task, reason="Measuring.")
            stops.append(await _until(sign, exists=False) - began)
        worker.drain()
        await serving
    return [1000 * statistics.median(each) for each in (whole, starts, stops)]


async def _post(person: Client, goal: str) -> str:
    task = await asyncio.to_thread(person.post, "/v1/tasks", goal=goal, authority={"agent": _AGENT})
    return str(task["id"])


async def _until(sign: Path, exists: bool) -> float:
    async with asyncio.timeout(30):
        while sign.exists() != exists:  # noqa: ASYNC110, ASYNC240
            await asyncio.sleep(0.002)
    return time.perf_counter()
