import os
import re
import signal

import httpx
import pytest

from tests.support import eventually
from tests.support.deployment import AUDITOR, SUPPORT, ok
from tests.support.metrics import Scrape

INVOICE = {"invoice_id": "inv_1"}


def test_calls_are_counted_under_no_name_that_an_agent_chose(remit, upstream):
    before = Scrape(remit)
    remit.call("billing:get_invoice", INVOICE)
    remit.call("made-up:nonsense")
    remit.call("billing:nonsense")
    remit.call("billing:refund", INVOICE | {"amount": 900})
    upstream.answer = lambda request: None
    remit.call("billing:add_note", INVOICE | {"text": "nonsense"})
    after = Scrape(remit)

    def added(name, **labels):
        return after(name, **labels) - before(name, **labels)

    assert added("calls_total", agent="refund-bot", connector="billing", status="succeeded") == 1
    assert added("calls_total", connector="", status="denied", code="unknown_action") == 2
    assert added("call_overhead_seconds_count") == 5
    assert added("upstream_duration_seconds_count", connector="billing") == 2
    assert [after(name) for name in ("pending_calls", "unknown_calls", "database_up")] == [1, 1, 1]
    assert not re.search("made-up|nonsense|inv_1", after.text)


def test_a_waiting_call_is_counted_however_it_ends(remit):
    def counts():
        """Any replica may sweep."""
        running = [each for each in remit.deployment.servers if each.process.poll() is None]
        scrapes = list(map(Scrape, running))
        return [
            sum(scrape("calls_total", connector="billing", status=status) for scrape in scrapes)
            for status in ("rejected", "expired")
        ]

    before = counts()
    rejected, late = (
        remit.call("billing:refund", {"invoice_id": invoice, "amount": 40}).json()["id"]
        for invoice in ("inv_1", "inv_2")
    )
    ok(remit.vote("reject", rejected, SUPPORT))
    remit.deployment.sql("UPDATE open_calls SET due_at = now() WHERE id = $1", late)

    eventually(lambda: counts() == [count + 1 for count in before])


def test_an_auditor_may_read_them_and_other_people_may_not(remit):
    assert remit.get("/metrics", remit.person_token(AUDITOR)).status_code == 200
    assert remit.get("/metrics", remit.person_token(SUPPORT)).status_code == 403


@pytest.mark.slow
def test_counts_span_the_processes_and_outlive_them(deployment):
    server = deployment.start("--workers", "2")

    def processes():
        return list(map(int, re.findall(r'"pid": (\d+).*"serving"', server.log)))

    def call_while_frozen(*others):
        for other in others:
            os.kill(other, signal.SIGSTOP)
        try:
            body = {"action": "billing:get_invoice", "args": INVOICE}
            with httpx.Client(trust_env=False, timeout=30) as own:
                assert own.post(f"{server.url}/v1/calls", json=body, headers=bearer).is_success
            return Scrape(server)("calls_total")
        finally:
            for other in others:
                os.kill(other, signal.SIGCONT)

    bearer = {"Authorization": f"Bearer {server.agent_token()}"}
    first, second = eventually(lambda: len(processes()) == 2 and processes(), within=60)
    assert [call_while_frozen(second), call_while_frozen(first)] == [1, 2]

    os.kill(first, signal.SIGKILL)
    assert Scrape(server)("calls_total") == 2
    eventually(lambda: processes()[2:], within=60)
    assert call_while_frozen(second) == 3
    assert Scrape(server)("process_starts_total") == 3
