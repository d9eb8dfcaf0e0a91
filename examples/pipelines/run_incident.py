"""Runs the incident pipeline twice, on a Remit of its own. You are on call."""

import base64
import json
import os
import secrets
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path
from urllib.request import ProxyHandler, Request, build_opener

from remit_client.testing import LocalRemit, LocalServer

HERE = Path(__file__).resolve().parent
ON_CALL = "on-call-1@example.com"


def start(stack, *command, **options):
    process = stack.enter_context(subprocess.Popen(command, stdin=subprocess.DEVNULL, **options))
    stack.callback(process.terminate)
    return process


def set_up(stack):
    """The shop, Remit and a worker. Returns Remit, and the environment that they share."""
    folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
    database = str(folder / "traffic.duckdb")
    shop = start(stack, sys.executable, HERE / "stand_in.py", "0", database, stdout=subprocess.PIPE)
    if not (port := shop.stdout.readline().decode().strip()):
        sys.exit("The shop did not start. It needs DuckDB: pip install '.[metrics]'")
    env = {name: text for name, text in os.environ.items() if not name.startswith("REMIT_")} | {
        "REMIT_VAR_SHOP_PORT": port,
        "REMIT_VAR_PYTHON": sys.executable,
        "REMIT_VAR_EXAMPLE": str(HERE),
        "REMIT_SECRET_TRAFFIC_DATABASE": database,
        "REMIT_SECRET_ALERTS_KEY": f"whsec_{base64.b64encode(secrets.token_bytes(32)).decode()}",
    }
    server = stack.enter_context(LocalServer(HERE, folder, env))
    env |= {"REMIT_HOME": str(server.home), "no_proxy": "127.0.0.1"}
    log = stack.enter_context((folder / "worker.log").open("w"))
    command = Path(sys.executable).with_name("remit"), "worker", "--drain", "0"
    start(stack, *command, env=env, stdout=log, stderr=log)
    return LocalRemit(server), env


def task_of(remit, run, step, state):
    """Waits until the step's task is in that state."""
    while True:
        shown = remit.server.ask("GET", f"/v1/pipeline-runs/{run}")
        (tasks,) = (each["tasks"] for each in shown["steps"] if each["name"] == step)
        if tasks and (task := remit.task(tasks[0]["id"])).state == state:
            return task.shown
        if shown["ended_at"] or tasks[1:]:  # A second task is an escalation.
            runs = remit.server.ask("GET", f"/v1/tasks/{task.id}/runs")["runs"]
            sys.exit(f"The step {step} failed: {task.shown['remark']}\n{runs[0]['output'] or ''}")
        time.sleep(0.2)


def download(remit, path):
    token = remit.server.ask("POST", "/v1/tokens/person", {"person": ON_CALL})["token"]
    request = Request(remit.url + path, headers={"Authorization": f"Bearer {token}"})
    with build_opener(ProxyHandler({})).open(request) as answer:
        return answer.read().decode()


def handle_an_alert(remit, env):
    sent = subprocess.check_output([sys.executable, HERE / "send_alert.py", remit.url], env=env)
    run = json.loads(sent)["pipeline_run"]
    for step in ("alert", "triage", "locate", "fix"):
        task = task_of(remit, run, step, "completed")
        log = remit.server.ask("GET", f"/v1/audit?type=call.decided&task={task['id']}")
        actions = dict.fromkeys(event["target"]["action"] for event in log["events"])
        print(f"{step}: {', '.join(actions) or 'no calls'}")
        for name, text in {"summary": task["work"]["summary"], **task["work"]["outputs"]}.items():
            if text:
                print(f"  {name}: {text}", flush=True)
    print(download(remit, f"/v1/tasks/{task['id']}/artifacts/patch"))
    review = task_of(remit, run, "review", "pending")
    print(f"review: this work is labelled {', '.join(review['labels'])}. Release it? [y/N]")
    verdict = "Release it" if sys.stdin.readline().strip().lower() == "y" else "Hold it"
    remit.act_on_task(review["id"], "complete", by=ON_CALL, outputs={"verdict": verdict})
    print(f"  verdict: {verdict}")


with ExitStack() as running:
    local, environment = set_up(running)
    local.add_person(ON_CALL, "on-call")
    for heading in ("An alert fires.", "It fires again, and the team remembers."):
        print(f"\n{heading}\n", flush=True)
        handle_an_alert(local, environment)
