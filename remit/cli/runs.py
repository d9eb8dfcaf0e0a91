"""Commands for running agents on tasks, and for seeing how that went."""

import sys
from typing import Annotated, Any
from urllib.parse import quote

from cyclopts import App, Parameter, validators

from core.text import visible
from remit.cli.client import Client
from remit.cli.output import AsJson, local_time, print_fields, print_json


def register(app: App) -> None:
    for command in (worker, runs):
        app.command(command)


def worker(
    *,
    agent: list[str] | None = None,
    task: str | None = None,
    job: str | None = None,
    user: str | None = None,
    commands: Annotated[bool, Parameter(negative="--no-commands")] = True,
    at_once: Annotated[int, Parameter(validator=validators.Number(gte=1, lte=100))] = 4,
    drain: Annotated[float, Parameter(validator=validators.Number(gte=0))] = 60,
) -> None:
    """Take tasks from the board, and start the agents that have a runner.

    Args:
        agent: Run only this agent. Repeat it for more.
        task: Run this one task, once, and exit: with 0 if the agent completed it.
        job: Work as this job of remit.yaml. Default, in local mode: as the operator.
        user: Start commands as this Unix user. The worker must be root.
        commands: Whether to start agents that are commands. If not, their runs fail.
        at_once: The most runs at a time.
        drain: Seconds that runs may go on after SIGTERM, before their tasks are handed back.
    """
    import msgspec

    from remit.working import work

    if task is None:
        return work(job, user, commands, drain, lambda worker: worker.serve(agent or (), at_once))
    run = work(job, user, commands, drain, lambda worker: worker.run_task(task))
    _print_run(msgspec.to_builtins(run))
    sys.exit(run.outcome != "completed")


def runs(task: str, /, *, as_json: AsJson = False) -> None:
    """Show a task's runs, each with its outcome and the end of its output."""
    listed = Client.find().get(f"/v1/tasks/{quote(task, safe='')}/runs")
    if as_json:
        return print_json(listed)
    for run in listed["runs"]:
        _print_run(run)
        print()
    if not listed["runs"]:
        print("No worker has run this task.")
    return None


def _print_run(run: dict[str, Any]) -> None:
    retry = ", and back on the board" if run["will_retry"] else ""
    print_fields(
        {
            "run": run["id"],
            "agent": run["agent"],
            "worker": run["worker"],
            "started": local_time(run["started_at"]),
            "ended": run["ended_at"] and local_time(run["ended_at"]),
            "outcome": (run["outcome"] or "running") + retry,
            "category": run["category"],
            "message": run["message"],
        }
    )
    for line in (run["output"] or "").splitlines():
        print(f"  | {visible(line.expandtabs())}")
