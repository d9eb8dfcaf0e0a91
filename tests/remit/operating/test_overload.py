import json
import select
import socket
from contextlib import ExitStack, suppress
from http.client import HTTPResponse

import psutil
import pytest

from gateway.calls.reader import MOST_WAITERS
from remit.overload.connections import MOST_CONNECTIONS, allow_many_files
from remit.overload.gate import MOST_BYTES, PLACES
from tests.support import eventually
from tests.support.deployment import LEADS, Deployment, ok
from tests.support.metrics import Scrape

INVOICE = {"invoice_id": "inv_1"}
READ = json.dumps({"action": "billing:get_invoice", "args": INVOICE}).encode()


@pytest.fixture
def connect():
    """Opens a connection to a server, and sends it something."""
    allow_many_files()
    with ExitStack() as stack:

        def send(server, data):
            address = "127.0.0.1", int(server.url.rpartition(":")[2])
            peer = stack.enter_context(socket.create_connection(address, timeout=60))
            with suppress(ConnectionError):
                peer.sendall(data)
            return peer

        yield send


@pytest.fixture(scope="module")
def crowded(postgres, tmp_path_factory):
    own = Deployment(tmp_path_factory.mktemp("crowded"), postgres.url_of(postgres.new_database()))
    own.repo.replace("connectors/billing.yaml", "timeout: 10s", "timeout: 60s\nconcurrency: 1000")
    own.repo.commit()
    own.upstream.socket.listen(2048)
    yield own.start()
    own.close()


def head(line, token, length=0):
    lines = [f"{line} HTTP/1.1", "Host: remit", f"Authorization: Bearer {token}"]
    return "\r\n".join([*lines, f"Content-Length: {length}", "", ""]).encode()


def answer_on(peer):
    answer = HTTPResponse(peer)
    answer.begin()
    answer.read()
    return answer


def answered(peers):
    poll = select.poll()
    for peer in peers:
        poll.register(peer, select.POLLIN)
    ready = {number for number, _ in poll.poll(0)}
    return [peer for peer in peers if peer.fileno() in ready]


def pending_call(server, invoice):
    return server.call("billing:refund", {"invoice_id": invoice, "amount": 900}).json()["id"]


def assert_urgent_work_gets_through(server, call_id):
    assert server.get("/healthz").status_code == server.get("/readyz").status_code == 200
    stop = ok(server.post("/v1/stops", reason="Overload", action="billing:add_note"))
    assert server.request("DELETE", f"/v1/stops/{stop['id']}").is_success
    ok(server.vote("approve", call_id, LEADS[0]))


def test_headers_that_never_end_are_refused(remit, connect):
    peer = connect(remit, b"GET /healthz HTTP/1.1\r\nPadding: " + b"x" * 66_000)

    assert answer_on(peer).status == 431


@pytest.mark.slow
def test_a_sender_who_hangs_up_is_no_fault_and_leaves_nothing_held(remit, connect, upstream):
    before = Scrape(remit)
    peer = connect(remit, head("POST /v1/calls", remit.agent_token(), 99_999) + b" " * 50_000)
    eventually(lambda: Scrape(remit)("request_bytes_in_flight") == 50_000)
    peer.close()

    eventually(lambda: Scrape(remit)("request_bytes_in_flight") == 0)
    assert Scrape(remit)("problems_total", status="500") == before("problems_total", status="500")


def test_requests_cannot_be_queued_without_end_on_one_connection(remit, connect):
    before = Scrape(remit)("shed_total", limit="pipeline")
    connect(remit, head("GET /healthz", "none") * 200)

    eventually(lambda: Scrape(remit)("shed_total", limit="pipeline") > before)


@pytest.mark.slow
def test_a_flood_of_calls_is_shed_unexecuted_while_urgent_work_goes_on(crowded, connect):
    upstream, call_id = crowded.deployment.upstream, pending_call(crowded, "flood")
    request = head("POST /v1/calls", crowded.agent_token(), len(READ)) + READ
    upstream.hold()
    peers = [connect(crowded, request) for _ in range(PLACES["calls"] + 200)]
    eventually(lambda: len(answered(peers)) >= 200)

    assert_urgent_work_gets_through(crowded, call_id)
    assert crowded.post("/v1/chat/completions", crowded.agent_token()).status_code == 503

    upstream.release()
    answers = list(map(answer_on, peers))
    statuses = [answer.status for answer in answers]
    assert statuses.count(503) == 200 and set(statuses) <= {200, 429, 503}
    assert all(answer.headers["Retry-After"] for answer in answers if answer.status != 200)
    assert len(upstream.received) == statuses.count(200)
    assert len(
        crowded.deployment.sql("SELECT FROM audit_events WHERE type = 'call.finished'")
    ) == len(upstream.received)


@pytest.mark.slow
def test_ten_times_the_bytes_that_fit_take_bounded_memory(crowded, connect):
    process, size = psutil.Process(crowded.process.pid), 4_000_000
    before = process.memory_info().rss
    almost = head("POST /v1/calls", crowded.agent_token(), size + 1) + b" " * size

    peers = [connect(crowded, almost) for _ in range(10 * MOST_BYTES // size)]

    eventually(lambda: len(answered(peers)) >= len(peers) - MOST_BYTES // size)
    assert {answer_on(peer).status for peer in answered(peers)} == {503}
    assert process.memory_info().rss - before < 3 * MOST_BYTES
    ok(crowded.call("billing:get_invoice", INVOICE))


@pytest.mark.slow
def test_waiters_past_the_limit_are_told_to_come_back(crowded, connect):
    call_id = pending_call(crowded, "waiters")
    request = head(f"GET /v1/calls/{call_id}?wait=60", crowded.agent_token())
    peers = [connect(crowded, request) for _ in range(MOST_WAITERS + 5)]

    eventually(lambda: len(answered(peers)) == 5)
    ok(crowded.vote("reject", call_id, LEADS[0]))

    assert sorted(answer_on(peer).status for peer in peers) == [200] * MOST_WAITERS + [429] * 5


@pytest.mark.slow
def test_answers_that_nobody_reads_do_not_pile_up(crowded, connect):
    upstream, large = crowded.deployment.upstream, json.dumps("x" * 15_000_000).encode()
    upstream.answer = lambda request: (200, large, {"Content-Type": "application/json"})
    call_id = ok(crowded.call("billing:get_invoice", INVOICE))["id"]
    upstream.reset()

    for _ in range(16):
        connect(crowded, head(f"GET /v1/calls/{call_id}", crowded.agent_token()))

    eventually(lambda: Scrape(crowded)("shed_total", limit="slow_reader"))


@pytest.mark.slow
def test_slow_senders_keep_nobody_out_and_are_sent_away(crowded, connect):
    call_id, token = pending_call(crowded, "slow"), crowded.agent_token()
    heads = [connect(crowded, b"GET /healthz HT") for _ in range(MOST_CONNECTIONS)]
    ballot = head(f"POST /v1/calls/{call_id}/approve", token, 100) + b"{"
    bodies = [connect(crowded, ballot) for _ in range(PLACES["votes"] + 10)]

    eventually(lambda: answered(heads[:1]))
    assert_urgent_work_gets_through(crowded, call_id)

    assert Scrape(crowded)("shed_total", limit="connections") > 0
    assert answer_on(heads[-1]).status == answer_on(bodies[0]).status == 408
