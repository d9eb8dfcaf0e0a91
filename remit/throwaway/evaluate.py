"""Evaluates a working tree's agent: makes a throwaway, runs the cases, and leaves nothing."""

import asyncio
import logging
import os
import secrets
import shutil
import signal
import sys
from collections.abc import Mapping
from contextlib import AsyncExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

import structlog
import uvloop

from core.cluster import DATABASE, private_cluster
from core.environment import Environment
from core.keys import MasterKey
from core.problems import Problem
from core.process_log import configure_logging
from core.settings import remit_home
from migrations.prepare import connected, prepare
from policies.definitions import Runner
from remit.throwaway.lane import Plan, open_lane
from remit.throwaway.setting import answers_in, commit, hiding, own_environment
from review.evals.evaluation import Evaluation
from review.evals.recordings import RealModels
from review.evals.report import CaseReport, Report
from review.evals.staging import staged
from tasks.runs.runners.protocol import Site


def evaluate(
    evaluation: Evaluation, folder: Path, files: Mapping[str, bytes], at_once: int
) -> Report:
    """`files` are those of the working tree in `folder`, as the evaluation's snapshot has them."""
    _log_faults_only()
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))  # Unwinds, so PostgreSQL is stopped.
    users, agent = Environment(os.environ, "evaluation"), evaluation.agent
    runner = _startable(evaluation, users)
    with TemporaryDirectory(prefix="remit-eval-") as scratch:
        home = Path(scratch)
        launcher = hiding([*answers_in(folder), remit_home(), home])
        copy = staged(files, evaluation.snapshot, agent, evaluation.real_models)
        with own_environment(home), private_cluster(home) as url:
            plan = Plan(
                repo=commit(copy, home / "repo"),
                master_key=secrets.token_urlsafe(32),
                site=Site(url="", environment=users, launcher=launcher),
                real=RealModels(evaluation.real_models, users),
            )
            cases = uvloop.run(_run(evaluation, plan, url, min(at_once, len(evaluation.runs))))
    return evaluation.report(cases, is_hidden=bool(launcher or runner.ag_ui))


async def _run(evaluation: Evaluation, plan: Plan, url: str, lanes: int) -> list[CaseReport]:
    task, loop = asyncio.current_task(), asyncio.get_running_loop()
    assert task
    loop.add_signal_handler(signal.SIGTERM, task.cancel)
    try:
        async with AsyncExitStack() as stack:
            urls = await _databases(url, MasterKey(plan.master_key), lanes)
            opened = [await stack.enter_async_context(open_lane(plan, each)) for each in urls]
            return await evaluation.run(opened)
    except asyncio.CancelledError:
        raise Problem("The evaluation was interrupted, and has no result.") from None


async def _databases(url: str, master: MasterKey, count: int) -> list[str]:
    await prepare(url, None, master)
    names = [f"lane_{number}" for number in range(1, count)]
    async with connected(url) as owner:
        for name in names:
            await owner.execute(f"CREATE DATABASE {name} TEMPLATE {DATABASE}")
    return [url, *(url.replace(f"@/{DATABASE}?", f"@/{name}?") for name in names)]


def _startable(evaluation: Evaluation, environment: Environment) -> Runner:
    """Said at once, and not left to a launcher, whose failure would pass for the agent's."""
    name = evaluation.agent
    if (runner := evaluation.snapshot.policy.agents[name].runner) is None:
        raise Problem(f"{name} has no `runner`, so it cannot be started; add one to its file.")
    env = {key: environment.expand(text) for key, text in runner.env.items()}
    if command := list(map(environment.expand, runner.command)):
        cwd = environment.expand(runner.cwd or "/")
        program = str(Path(cwd, command[0])) if "/" in command[0] else command[0]
        if not shutil.which(program, path=env.get("PATH")):
            raise Problem(f"There is no program {command[0]} to start {name}; check `runner`.")
    return runner


def _log_faults_only() -> None:
    configure_logging()
    structlog.configure(wrapper_class=structlog.make_filtering_bound_logger(logging.ERROR))
