from tests.support.deployment import ok
from tests.support.oauth import held_refund, read
from tests.support.runs import give_runner
from tests.support.shadow import NOTE
from tests.support.tasks import act, shown_task, start_task


def test_the_next_holder_is_told_what_earlier_ones_did(remit):
    give_runner(remit)
    task, token = start_task(remit)
    done = ok(remit.call(*NOTE, token))["id"]
    read(remit, token), held_refund(remit, token), remit.call("billing:add_note", {}, token)
    assert shown_task(remit, task)["earlier_writes"] == {"count": 0, "newest": []}
    ok(act(remit, "release", task, token))

    run = ok(remit.post("/v1/runs", task=task))["run"]

    told = run["task"]["earlier_writes"]
    calls = [(each["call"], each["action"], each["status"]) for each in told["newest"]]
    assert (told["count"], calls) == (1, [(done, NOTE[0], "succeeded")])
    assert ok(remit.get(f"/v1/calls/{done}", run["token"]))["args"] == NOTE[1]
    ok(remit.call(*NOTE, run["token"]))
    assert shown_task(remit, task)["earlier_writes"] == told
    assert ok(act(remit, "release", task, run["token"]))["earlier_writes"]["count"] == 2
