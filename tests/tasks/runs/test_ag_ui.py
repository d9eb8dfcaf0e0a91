import json
import threading

import pytest
from ag_ui.core import RunErrorEvent, TextMessageChunkEvent

from tests.tasks.runs.briefs import TASK, TICKET, TOKEN, brief_for, run
from tests.tasks.runs.endpoint import endpoint, finished, started

HALF_A_CHARACTER = b'data: {"type": "TEXT_MESSAGE_CHUNK", "delta": "\\ud83d"}\n\n'
INTERRUPT = {"type": "interrupt", "interrupts": [{"id": "1", "reason": "input_required"}]}


def says(text):
    return TextMessageChunkEvent(message_id="1", delta=text)


def error(code=None):
    return RunErrorEvent(message="no luck", code=code)


def test_the_input_is_the_protocols_and_keeps_credentials_from_the_model():
    seen = []

    def agent(given, request):
        seen.extend([given, request.headers])
        return [started(given), says(f"I have {TOKEN}"), finished(given)]

    with endpoint(agent) as url:
        ending = run(brief := brief_for(ag_ui="${AT}", variables={"REMIT_VAR_AT": url}))
    given, headers = seen
    assert (given.thread_id, given.run_id, given.protocol_version) == ("task-1", "run-1", "1.0")
    assert [json.loads(message.content) for message in given.messages] == [TASK]
    access = {"url": brief.site.url, "token": TOKEN, "ticket": TICKET, "task": TASK}
    assert (given.forwarded_props, given.model_extra) == ({"remit": access}, {})
    assert headers["Authorization"] == "Bearer the-proof"
    assert headers["Accept"] == "text/event-stream"
    assert (ending.category, brief.output.tail()) == ("sdk_error", "I have [secret]")


@pytest.mark.parametrize(
    ("events", "category", "words"),
    [
        (lambda g: [error("rate_limited")], "rate_limited", "no luck"),
        (lambda g: [started(g), error("E42")], "unknown", "no luck"),
        (lambda g: [started(g), finished(g), error()], "unknown", "no luck"),
        (lambda g: [started(g), HALF_A_CHARACTER, finished(g)], "sdk_error", "finished"),
        (lambda g: [started(g)], "server_unavailable", "ended before"),
        (lambda g: [started(g, "old"), finished(g, "old")], "server_unavailable", "ended before"),
        (lambda g: [started(g, "old"), error(), started(g), finished(g)], "sdk_error", "finished"),
        (lambda g: [started(g), finished(g, outcome=INTERRUPT)], "request_rejected", "input"),
        (
            lambda g: [started(g), finished(g, outcome={"type": "cancelled"})],
            "request_rejected",
            "cancelled",
        ),
        (lambda g: [b": hello\n\n", says("hi")], "sdk_error", "first event"),
        (lambda g: [b"data: [DONE]\n\n"], "sdk_error", "does not speak AG-UI"),
        (lambda g: [b'data: {"type": "\xff"}\n\n'], "sdk_error", "does not speak AG-UI"),
        (lambda g: [b"data: " + b"x" * (17 << 20)], "sdk_error", "over 16 MiB"),
    ],
)
def test_each_way_to_end_has_a_category(events, category, words):
    with endpoint(lambda given, _: events(given)) as url:
        ending = run(brief_for(ag_ui=url))
    assert ending.category == category
    assert words in ending.message


@pytest.mark.parametrize(
    ("status", "category"),
    [(401, "auth_required"), (429, "rate_limited"), (503, "server_unavailable")],
)
def test_a_refusal_has_the_category_of_its_status(status, category):
    with endpoint(lambda *_: [], status) as url:
        assert run(brief_for(ag_ui=url)).category == category


def test_no_redirect_is_followed():
    reached = []
    with (
        endpoint(lambda *_: reached.append(True) or []) as elsewhere,
        endpoint(lambda *_: [], 307, Location=elsewhere) as url,
    ):
        assert "No redirect" in run(brief_for(ag_ui=url)).message
    assert not reached
    assert run(brief_for(ag_ui=url)).category == "server_unavailable"  # It has closed.


def test_tokens_travel_only_over_https_or_to_this_machine():
    with endpoint(lambda given, _: [started(given)]) as url:
        ending = run(brief_for(ag_ui=url.replace("127.0.0.1", "127.1")))
    assert ending.category == "process_start_failed"


def test_a_halt_closes_the_connection():
    closed = threading.Event()

    def agent(given, request):
        yield from (started(given), says("working"))
        if request.rfile.read(1) == b"":
            closed.set()

    with endpoint(agent) as url:
        assert run(brief_for(ag_ui=url), until="working") is None
        assert closed.wait(20)
