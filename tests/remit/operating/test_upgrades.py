"""Two servers behind Traefik, which retries nothing."""

import itertools
import json
import threading
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

from tests.support import eventually
from tests.support.browser import http
from tests.support.conda import installed
from tests.support.deployment import ok
from tests.support.programs import free_port, running

pytestmark = pytest.mark.slow
NEWER_SCHEMA = """DO $$ BEGIN
    SET LOCAL lock_timeout = '3s';
    CREATE TABLE newer (id uuid);
    ALTER TABLE open_calls ADD COLUMN newer text;
    UPDATE alembic_version SET version_num = '9999';
END $$"""


def proxy_to(ports, port, folder):
    check = {"path": "/readyz", "interval": "200ms", "timeout": "5s"}
    servers = [{"url": f"http://127.0.0.1:{each}"} for each in ports]
    routes = {"routers": {"remit": {"rule": "PathPrefix(`/`)", "service": "remit"}}}
    routes["services"] = {"remit": {"loadBalancer": {"servers": servers, "healthCheck": check}}}
    (folder / "routes.yaml").write_text(json.dumps({"http": routes}))
    command = [
        installed("traefik") / "bin/traefik",
        f"--entrypoints.web.address=127.0.0.1:{port}",
        f"--providers.file.filename={folder / 'routes.yaml'}",
        "--global.checknewversion=false",
        "--global.sendanonymoususage=false",
    ]
    return running(command, port, folder / "traefik.log")


def test_replacing_every_replica_and_the_schema_under_load_drops_no_call(deployment, tmp_path):
    ports, front = [free_port(), free_port()], free_port()
    servers = [deployment.start("--drain", "2", "--port", str(port)) for port in ports]
    bearer = {"Authorization": f"Bearer {servers[0].agent_token()}"}
    url, numbers, done = f"http://127.0.0.1:{front}", itertools.count(), threading.Event()

    def make_calls():
        answers = []
        with httpx.Client(base_url=url, headers=bearer, trust_env=False, timeout=60) as client:
            while not done.wait(0.02):
                args = {"invoice_id": f"inv_{next(numbers)}", "text": "Called."}
                answers.append(
                    client.post("/v1/calls", json={"action": "billing:add_note", "args": args})
                )
        return answers

    with proxy_to(ports, front, tmp_path), ThreadPoolExecutor(4) as pool:
        eventually(lambda: http.get(f"{url}/readyz").is_success)
        callers = [pool.submit(make_calls) for _ in range(4)]
        try:
            eventually(lambda: len(deployment.upstream.received) > 20)
            deployment.sql(NEWER_SCHEMA)
            for old, port in zip(servers, ports, strict=True):
                old.process.terminate()
                eventually(lambda old=old: old.get("/readyz").status_code == 503)
                eventually(lambda old=old: old.get("/healthz").headers.get("Connection"))
                late = old.call("billing:get_invoice", {"invoice_id": "inv_0"})
                assert ok(late) and late.headers["Connection"] == "close"
                assert old.process.wait(60) == 0
                new = deployment.start("--drain", "2", "--port", str(port))
                eventually(lambda new=new: "billing:add_note" in new.log)
        finally:
            done.set()
        calls = [ok(answer)["id"] for caller in callers for answer in caller.result()]

    notes = [each for each in deployment.upstream.received if each.method == "POST"]
    assert sorted(note.headers["remit-call-id"] for note in notes) == sorted(calls)
    for server in deployment.servers:
        server.kill()


def test_replicas_that_a_migration_leaves_below_the_floor_stop(deployment):
    servers = [deployment.start("--workers", count) for count in "12"]

    deployment.sql("UPDATE schema_floor SET revision = '9999'")

    for server in servers:
        assert server.process.wait(60) == 1
        assert "A newer Remit has upgraded this database" in server.log
