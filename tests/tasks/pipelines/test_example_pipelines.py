"""examples/pipelines from end to end, with a real `remit worker`."""

import json
import subprocess
import sys

import pytest

from tests.gateway.notifications.support import KEY
from tests.support import eventually
from tests.support.deployment import ok
from tests.support.repo import EXAMPLE
from tests.support.runs import worker_process
from tests.support.schedules import ending_of, step_tasks, tasks_of
from tests.support.tasks import act, shown_task

pytestmark = pytest.mark.slow
FOLDER = EXAMPLE.with_name("pipelines")
ENGINEER, ON_CALL = "engineer-1@example.com", "on-call-1@example.com"


@pytest.fixture
def shop():
    command = [sys.executable, FOLDER / "stand_in.py", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        yield process.stdout.readline().strip()
        process.kill()


@pytest.fixture
def server(deployment, shop):
    deployment.repo.become("pipelines")
    deployment.repo.commit()
    deployment.env |= {"REMIT_VAR_SHOP_PORT": shop, "REMIT_SECRET_ALERTS_KEY": KEY}
    server = deployment.start()
    server.add_person(ENGINEER, "engineering")
    server.add_person(ON_CALL, "on-call")
    with worker_process(server, REMIT_VAR_PYTHON=sys.executable, REMIT_VAR_EXAMPLE=str(FOLDER)):
        yield server


def test_delivery(server):
    me = server.person_token(ENGINEER)
    start = server.run("pipeline", "start", "delivery", "--input", "Slow", "--json", token=me)
    run = json.loads(start.stdout)["id"]
    (requirement,) = step_tasks(server, run, "requirement")
    ok(act(server, "complete", requirement, me, outputs={"needs": "A pool\nA cache"}))
    (design,) = step_tasks(server, run, "design")
    eventually(lambda: shown_task(server, design)["state"] == "in_review", within=60)
    ok(act(server, "accept", design, me, reason=""))

    (call,) = eventually(lambda: ok(server.get("/v1/approvals", me))["calls"], within=60)
    ok(server.vote("approve", call["id"], ENGINEER))

    assert ending_of(server, run, within=60) == ("completed", None, None)
    tested = shown_task(server, *step_tasks(server, run, "test"))
    assert sorted(tested["inputs"]) == ["build.commit:commit-1", "build.commit:commit-2"]
    (observe,) = step_tasks(server, run, "observe")
    assert ok(server.get(f"/v1/tasks/{observe}/artifacts/report", me)) == {"error_rate": 0.001}
    assert server.run("pipeline", "show", run, token=me).stdout.count("completed") == 8
    assert run in server.run("pipeline", "list", token=me).stdout


def test_incident(server):
    command = [sys.executable, FOLDER / "send_alert.py", server.url]
    run = json.loads(subprocess.check_output(command, env=server.deployment.env))["pipeline_run"]

    (review,) = step_tasks(server, run, "review", within=90)
    verdict = {"verdict": "Release it"}
    done = ok(act(server, "complete", review, server.person_token(ON_CALL), outputs=verdict))

    assert done["inputs"] == [
        "triage.severity:high",
        "locate.cause:the pool of 5 database connections is exhausted",
        "fix.build:build-1",
    ]
    assert ending_of(server, run) == ("completed", None, None)
    tasks = [shown_task(server, task["id"]) for task in tasks_of(server)]
    assert [(t["initiator"]["kind"], t["labels"]) for t in tasks] == [("event", ["untrusted"])] * 5
