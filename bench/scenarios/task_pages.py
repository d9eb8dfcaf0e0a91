"""The console's pages for tasks, on a large board: for its person, an auditor and a newcomer."""

import asyncio
from collections.abc import Iterator
from pathlib import Path

from bench import governance
from bench.backlog import ENVELOPE, fill_board
from bench.echo import echo_upstream
from bench.remit import PERSON, Remit, remit
from bench.report import Row, at_most
from bench.scenarios.console import median_ms, signed_in
from bench.wrk import Wrk
from core.cluster import join_private_cluster
from core.sql import Queries
from remit.cli.client import Client

SQL = Queries(__file__)
_TASKS, _JOINED, _OPENED = 100_000, 50, 100
_AUDITOR, _NEWCOMER = "auditor-1@example.com", "newcomer-1@example.com"
_LISTS = "/", "/glance", "/tasks", "/tasks?state=pending", f"/tasks?assignee={governance.AGENT}"


def run(wrk: Wrk) -> Iterator[Row]:
    with echo_upstream() as upstream, remit(upstream) as server:
        server.add_person(_AUDITOR, "compliance")
        server.add_person(_NEWCOMER, "support")
        leader = _post_real_tasks(server)
        with join_private_cluster(Path(server.env["REMIT_HOME"])) as url:
            asyncio.run(fill_board(url, SQL.copy, leader, _TASKS))
        of_leader = f"/tasks/{leader}", f"/tasks/{leader}/graph"
        for person in (PERSON, _AUDITOR, _NEWCOMER):
            browser = signed_in(server, person)
            for path in (*_LISTS, *(() if person == _NEWCOMER else of_leader)):
                name = f"{path.replace(leader, 'ID')}, for {person.partition('@')[0]}, median"
                yield Row(name, median_ms(browser, server.url + path), "ms", at_most(100))


def _post_real_tasks(server: Remit) -> str:
    """The newest, so pages have envelopes to decrypt. Returns a leader with a tree of subtasks."""
    person = Client(server.url, server.command("token", "--person", PERSON))
    for _ in range(_OPENED):
        person.post("/v1/tasks", goal="Check the answer", authority={"person": PERSON})
    leader = str(person.post("/v1/tasks", **ENVELOPE)["id"])
    token = server.command("token", "--agent", governance.AGENT, "--for", PERSON, "--task", leader)
    plan = [
        {**ENVELOPE, "name": f"s{n}", "depends_on": [f"s{n // 3}"] if n else []}
        for n in range(_JOINED)
    ]
    Client(server.url, token).post(f"/v1/tasks/{leader}/split", subtasks=plan, wait=True)
    return leader
