"""A worker that serves, in a thread or as the real command."""

import asyncio
import signal
import socket
import time
from pathlib import Path

import psutil
import pytest
from msgspec.structs import replace

import remit_client as sdk
from core.environment import Environment
from tasks.runs import supervisor
from tasks.runs.runners.protocol import Site
from tasks.runs.worker import Worker
from tests.support import eventually
from tests.support.deployment import ok
from tests.support.oauth import post
from tests.support.processes import is_alive
from tests.support.provider import Provider
from tests.support.runs import give_runner, reported, runs_of, worker_process, working
from tests.support.tasks import act, envelope, fall_silent, post_task, shown_task, start_task
from tests.tasks.runs.briefs import brief_for

DAEMON = "import signal; signal.signal(15, signal.SIG_IGN); os.fork() or os.setsid()"


def states(remit, tasks):
    return [shown_task(remit, task)["state"] for task in tasks]


def test_it_runs_several_at_once_up_to_its_limit(remit, gate):
    give_runner(remit)
    with working(remit, at_once=2):
        tasks = [post_task(remit, goal=f"{gate.wait}; act('complete')") for _ in range(3)]
        gate.reached_by(2)
        assert states(remit, tasks) == ["in_progress", "in_progress", "pending"]
        gate.open()
        assert [reported(remit, task)["outcome"] for task in tasks] == ["completed"] * 3


@pytest.mark.slow
def test_two_workers_on_two_replicas_run_each_task_once(remit, replica):
    give_runner(remit)
    with working(remit), working(replica):
        tasks = [post_task(remit, goal="act('complete')") for _ in range(8)]
        assert {reported(remit, task)["outcome"] for task in tasks} == {"completed"}
    assert len(remit.events(type="run.started")) == 8


@pytest.mark.parametrize("scope", ["task", "agent"])
def test_a_stop_ends_the_agent_and_its_task_runs_again_after_the_resume(remit, gate, scope):
    give_runner(remit)
    task = post_task(
        remit, goal=f"{DAEMON if scope == 'task' else 0}; {gate.wait}; act('complete')"
    )
    with working(remit):
        pids = gate.reached_by(2 if scope == "task" else 1)
        name = {"task": task, "agent": "refund-bot"}[scope]
        stop = ok(remit.post("/v1/stops", reason="Loop.", **{scope: name}))
        assert reported(remit, task)["outcome"] == "stopped"
        assert not any(map(is_alive, pids))
    assert ok(remit.post("/v1/runs", agents=[]))["run"] is None

    gate.open()
    remit.request("DELETE", f"/v1/stops/{stop['id']}")
    remit.deployment.sql("UPDATE tasks SET ready_at = now()")
    with working(remit):
        assert reported(remit, task, 2)["outcome"] == "completed"


def test_a_cancellation_ends_the_agent(remit, gate):
    give_runner(remit)
    parent, leader = start_task(remit)
    task = ok(remit.post("/v1/tasks", leader, **envelope(goal=gate.wait)))["id"]
    with working(remit):
        (pid,) = gate.reached_by()
        ok(act(remit, "fail", parent, leader))
        assert reported(remit, task)["outcome"] == "cancelled"
        assert not is_alive(pid)


def test_a_lost_claim_ends_the_agent(remit, gate):
    give_runner(remit)
    task = post_task(remit, goal=gate.wait)
    with working(remit):
        (pid,) = gate.reached_by()
        eventually(lambda: fall_silent(remit, task) or runs_of(remit, task)[0]["outcome"])
        assert reported(remit, task)["outcome"] == "lost"
        assert not is_alive(pid)


def test_a_long_run_gets_new_tokens_and_an_agent_that_lingers_is_ended(remit, monkeypatch):
    monkeypatch.setattr(supervisor, "_LATEST_RENEWAL", 0.1)
    monkeypatch.setattr(supervisor, "_TO_EXIT", 0.1)
    give_runner(remit)
    goal = """
token = lambda: open(os.environ["REMIT_TOKEN_FILE"]).read()
first = token()
while token() == first: time.sleep(0.01)
act("complete"); time.sleep(100)"""
    with working(remit):
        assert reported(remit, post_task(remit, goal=goal))["outcome"] == "completed"


@pytest.mark.slow
def test_if_the_worker_is_killed_its_agents_die_and_their_tasks_return(remit, gate):
    give_runner(remit)
    task = post_task(remit, goal=f"{DAEMON}; {gate.wait}")
    with worker_process(remit) as worker:
        pids = gate.reached_by(2)
        home = Path(psutil.Process(pids[0]).cwd())
        worker.kill()
    eventually(lambda: not any(map(is_alive, pids)) and not home.parent.exists())

    fall_silent(remit, task)
    eventually(lambda: states(remit, [task]) == ["pending"])
    assert [run["outcome"] for run in runs_of(remit, task)] == ["lost"]


@pytest.mark.slow
def test_sigterm_drains_and_a_second_signal_hands_tasks_back(remit, gate):
    give_runner(remit)
    short = post_task(remit, goal=f"{gate.wait}; act('complete')")
    long = post_task(remit, goal=f"{gate.wait}; time.sleep(100)")
    late = post_task(remit, goal="act('complete')")
    with worker_process(remit, "--at-once", "2") as worker:
        pids = gate.reached_by(2)
        worker.terminate()
        gate.open()
        assert reported(remit, short)["outcome"] == "completed"
        worker.send_signal(signal.SIGINT)
        assert worker.wait(30) == 0
    assert not any(map(is_alive, pids))
    assert [run["outcome"] for run in runs_of(remit, long)] == ["interrupted"]
    assert (states(remit, [long]), runs_of(remit, late)) == (["pending"], [])


def test_a_job_runs_only_the_agents_that_it_is_declared_to(remit, repo):
    platform = Provider()
    repo.write(
        "agents/other-bot.yaml", repo.read("agents/refund-bot.yaml") + "runner: {command: [a]}"
    )
    workload = f"{{issuer: '{platform.url}', audience: remit, subject: pod, reusable: true}}"
    job = f"{{roles: [worker], agents: [refund-bot], workloads: [{workload}]}}"
    repo.append("remit.yaml", f"jobs: {{support-worker: {job}}}\n")
    give_runner(remit)
    other, own = post_task(remit, agent="other-bot"), post_task(remit, goal="act('complete')")
    now = int(time.time())
    proof = platform.sign({"iss": platform.url, "aud": "remit", "sub": "pod", "exp": now + 600})
    env = {"REMIT_WORKLOAD_TOKEN": proof, "REMIT_HOME": "/nonexistent", "REMIT_DATABASE_URL": ""}

    with worker_process(remit, "--job", "support-worker", **env):
        assert reported(remit, own)["worker"] == "job:support-worker"
    form = {"grant_type": "client_credentials", "client_id": "job:support-worker"}
    token = ok(post(remit, proof, **form))["access_token"]
    platform.close()

    assert remit.post("/v1/runs", token, task=other).status_code == 404
    assert remit.post("/v1/runs", token, agents=["other-bot"]).status_code == 400
    taken = ok(remit.post("/v1/runs", task=post_task(remit)))["run"]
    assert remit.post(f"/v1/runs/{taken['id']}/heartbeat", token, quiet_for=0).status_code == 404
    assert runs_of(remit, other) == []


@pytest.mark.slow
def test_a_run_outlives_a_restart_of_the_server(deployment, gate):
    server = deployment.start()
    give_runner(server)
    task = post_task(server, goal=f"{gate.wait}; act('complete')")
    with worker_process(server):
        gate.reached_by()
        assert server.stop() == 0
        server = deployment.start("--port", server.url.rpartition(":")[2])
        gate.open()
        assert reported(server, task)["outcome"] == "completed"


def test_a_worker_that_is_cut_off_ends_its_agent_by_the_time_the_claim_lapses():
    sent = []

    class CutOff:
        async def beat(self, run_id, beat):
            raise sdk.Unreachable("No answer.")

        async def end(self, run_id, report):
            sent.append(report)

    brief = brief_for(command=["sleep", "100"])
    run = replace(brief.assignment, claim_seconds=0.1)
    asyncio.run(supervisor.Supervisor(CutOff(), brief.site, run).supervise(asyncio.Event()))
    assert [(report.halt, report.ending) for report in sent] == [("lost", None)]


def test_an_idle_worker_drains_without_waiting_for_a_server_that_is_down():
    async def serving(url):
        async with Worker(Site(url=url, environment=Environment({})), "a-token") as worker:
            asyncio.get_running_loop().call_later(0.05, worker.drain)
            await asyncio.wait_for(worker.serve(), 20)  # Less than its patience with an outage.

    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        asyncio.run(serving(f"http://127.0.0.1:{closed.getsockname()[1]}"))
