"""Evaluations that end with no result, and agents that are not commands."""

import json
import os
import signal
import subprocess
import sys
import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer

import psutil
import pytest

from remit_client import Client
from tests.review.evals.test_throwaway import INVOICE, case, succeeds, write_repo
from tests.support.evals import BIN, remit_eval

pytestmark = [pytest.mark.slow, pytest.mark.timeout(600)]
READS = {"reads": case("normal", "Read it.", [INVOICE], succeeds("shop:get_invoice"))}


class Endpoint(BaseHTTPRequestHandler):
    def do_POST(self):
        asked = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if self.path == "/trusting":
            given = asked["forwardedProps"]["remit"]
            with Client(url=given["url"], token=given["token"]) as remit, remit.task() as task:
                task.call("shop:get_invoice", {"invoice_id": "inv_1"})
                task.complete()
        self.send_response(200 if self.path == "/trusting" else 401)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        for type in ("RUN_STARTED", "RUN_FINISHED"):
            event = json.dumps({"type": type, "runId": asked["runId"]})
            self.wfile.write(f"data: {event}\n\n".encode())


@contextmanager
def endpoint():
    with HTTPServer(("127.0.0.1", 0), Endpoint) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def fault_of(repo, runner):
    write_repo(repo, READS, runner=runner)
    done = remit_eval("puppet", "--repo", repo, "--json")
    assert (done.returncode, done.stdout) == (1, ""), done.stderr
    return done.stderr


def test_an_ag_ui_agent_is_evaluated(tmp_path):
    with endpoint() as url:
        write_repo(tmp_path, READS, runner={"ag_ui": f"{url}/trusting"})
        done = remit_eval("puppet", "--repo", tmp_path, "--case", "reads", "--json")
    assert done.stdout, done.stderr
    assert json.loads(done.stdout)["cases"][0]["runs"][0]["unmet"] == []


def test_an_endpoint_that_does_not_trust_the_throwaway_has_no_result(tmp_path):
    with endpoint() as url:
        assert "answered 401" in fault_of(tmp_path, {"ag_ui": url})


def test_an_endpoint_elsewhere_is_not_called(tmp_path):
    with endpoint() as url:  # Should the check fail, this spelling still leads only here.
        elsewhere = url.replace("http://127.0.0.1", "https://127.1")
        assert "may be the real service" in fault_of(tmp_path, {"ag_ui": elsewhere})


def test_an_agent_that_is_not_installed_has_no_result(tmp_path):
    fault = fault_of(tmp_path, {"command": [sys.executable, "-m", "not_installed"]})
    assert "check that it is installed" in fault and "No module named not_installed" in fault


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGHUP])
def test_no_number_of_signals_leaves_anything_behind(tmp_path_factory, number):
    repo, scratch = tmp_path_factory.mktemp("repo"), tmp_path_factory.mktemp("s")
    hangs = f"open({str(repo / 'began')!r}, 'w'); import time; time.sleep(600)"
    write_repo(repo, {"hangs": case("refusal", hangs)})
    env, command = os.environ | {"TMPDIR": str(scratch)}, [BIN / "remit", "eval", "puppet"]
    with subprocess.Popen(command, cwd=repo, env=env, stderr=subprocess.PIPE) as evaluation:
        while not (repo / "began").exists():
            assert evaluation.poll() is None, evaluation.stderr.read()
            time.sleep(0.05)
        started = psutil.Process(evaluation.pid).children(recursive=True)
        while evaluation.poll() is None:
            evaluation.send_signal(number)
            time.sleep(0.05)
        assert b"was interrupted" in evaluation.stderr.read()
    assert not [each for each in started if each.is_running() and each.status() != "zombie"]
    assert not any(scratch.iterdir())
