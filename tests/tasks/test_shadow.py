"""Nothing that is live builds on work that was done in shadow, until a person has accepted it."""

from tests.support.deployment import LEADS, SUPPORT, ok
from tests.support.oauth import KeyedAgent
from tests.support.schedules import declare, start_run, step, step_tasks
from tests.support.shadow import propose, put_in_shadow
from tests.support.tasks import act, envelope, post_task, shown_task, start_task

BY_HAND = {"person": LEADS[0]}


def standing(task):
    return task["state"], task["cause"]


def test_live_dependents_wait_for_a_person_to_accept(remit):
    put_in_shadow(remit)
    task, token = start_task(remit)
    dependent = post_task(remit, authority=BY_HAND, depends_on=[task])

    assert standing(ok(act(remit, "complete", task, token))) == ("in_review", "shadowed")

    assert shown_task(remit, dependent)["state"] == "blocked"
    assert act(remit, "accept", task, remit.agent_token()).status_code == 403
    accepted = ok(act(remit, "accept", task, remit.person_token(SUPPORT)))
    assert standing(accepted) == ("completed", None)
    assert shown_task(remit, dependent)["state"] == "pending"


def test_work_that_is_all_in_shadow_needs_nobody_and_carries_nothing_later(remit):
    put_in_shadow(remit)
    task, token = start_task(remit)
    plan = [envelope(name="a"), envelope(depends_on=["a"])]

    for each in (*ok(act(remit, "split", task, token, subtasks=plan))["subtasks"], task):
        done = ok(act(remit, "complete", each, remit.agent_token(task=each)))
        assert standing(done) == ("completed", "shadowed")

    later = remit.post("/v1/tasks", remit.person_token(SUPPORT), **envelope(depends_on=[task]))
    assert "only in shadow" in later.json()["detail"]


def test_a_promotion_does_not_make_proposals_into_work(remit, repo):
    put_in_shadow(remit)
    task, token = start_task(remit)
    post_task(remit, depends_on=[task])
    propose(remit, token=token)
    repo.replace("agents/refund-bot.yaml", "stage: shadow", "stage: live"), remit.publish()

    assert standing(ok(act(remit, "complete", task, token))) == ("in_review", "shadowed")

    ok(act(remit, "send-back", task, remit.person_token(SUPPORT), reason="Now do it"))
    again = ok(act(remit, "complete", task, remit.agent_token(task=task)))
    assert standing(again) == ("completed", None)


def test_a_pipeline_does_not_go_on_by_an_agents_word_for_shadow_work(remit):
    KeyedAgent(remit, "checker")
    put_in_shadow(remit)
    declare(remit, "pipelines", "flow", steps=[step("a", reviewer={"agent": "checker"})])
    (task,) = step_tasks(remit, ok(start_run(remit))["id"], "a")
    ok(act(remit, "complete", task, remit.agent_token(task=task)))

    refused = act(remit, "accept", task, remit.agent_token(agent="checker"))

    assert "a person accepts it" in refused.json()["detail"]


def test_a_reviewer_in_shadow_decides_nothing_that_is_live(remit):
    put_in_shadow(remit)
    task = post_task(remit, authority=BY_HAND, reviewer={"agent": "refund-bot"})
    ok(act(remit, "complete", task, remit.person_token(LEADS[0])))

    for verb in ("accept", "send-back"):
        refused = act(remit, verb, task, remit.agent_token(), reason="I say so")
        assert "in shadow reviews only" in refused.json()["detail"]
