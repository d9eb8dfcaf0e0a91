"""Seeded, random requests from several threads at two replicas. The board must stay consistent."""

import random
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.deployment import SUPPORT
from tests.support.tasks import act, envelope, post_task

BROKEN = {
    "blocked just when it waits": """
        state IN ('pending', 'blocked') AND (state = 'blocked') <> (
            (awaits_subtasks AND EXISTS (
                SELECT FROM tasks s WHERE s.parent_id = t.id AND s.ended_at IS NULL))
            OR EXISTS (SELECT FROM task_dependencies JOIN tasks n ON n.id = needs
                WHERE task_id = t.id AND n.state <> 'completed'))""",
    "nothing open waits for what cannot complete": """
        ended_at IS NULL AND EXISTS (SELECT FROM task_dependencies JOIN tasks n ON n.id = needs
            WHERE task_id = t.id AND n.state IN ('failed', 'cancelled'))""",
    "no subtask outlives its parent": """
        ended_at IS NULL AND parent_id IN (SELECT id FROM tasks WHERE ended_at IS NOT NULL)""",
    "what is carved out adds up": """
        carved_tool_calls <> (SELECT coalesce(sum(CASE WHEN s.ended_at IS NULL
            THEN s.max_tool_calls ELSE s.spent_tool_calls + s.carved_tool_calls END), 0)
            FROM tasks s WHERE s.parent_id = t.id)""",
    "no budget is overdrawn": "spent_tool_calls + carved_tool_calls > max_tool_calls",
}


def storm(server, seed, tasks, person, agent):
    """Returns the status of each answer."""
    chance, answers, task, token = random.Random(seed), [], None, None
    for _ in range(80):
        other, another = chance.choice(tasks[-15:]), chance.choice(tasks[-15:])
        verbs = ["call", "call", "split", "split", "complete", "fail", "release?wait=true"]
        match chance.choice([*verbs, "cancel", "depend"]) if token else "claim":
            case "claim" if (claim := server.post("/v1/tasks/claim", agent).json())["task"]:
                task, token = claim["task"]["id"], claim["token"]
                continue
            case "claim":
                tasks.append(post_task(server, budget={"tool_calls": 200}))
                continue
            case "call":
                answer = server.call("billing:get_invoice", {"invoice_id": "1"}, token)
            case "split":
                plan = envelope(name="a"), envelope(depends_on=["a"])
                answer = act(server, "split", task, token, subtasks=plan)
                tasks += answer.json().get("subtasks", [])
            case "cancel":
                answer = act(server, "cancel", other, person)
            case "depend":
                answer = act(server, "dependencies", other, person, depends_on=[another])
            case verb:
                answer, token = act(server, verb, task, token), None
        answers.append(answer.status_code)
    return answers


@pytest.mark.slow
def test_the_board_stays_consistent_and_never_deadlocks(remit, replica):
    tasks = [post_task(remit, budget={"tool_calls": 200}) for _ in range(4)]
    shared = tasks, remit.person_token(SUPPORT), remit.agent_token()

    with ThreadPoolExecutor(8) as pool:
        storms = pool.map(lambda n: storm([remit, replica][n % 2], n, *shared), range(8))
        statuses = [status for each in storms for status in each]

    assert set(statuses) <= {200, 403, 409} and statuses.count(200) > 100
    for promise, broken in BROKEN.items():
        assert not remit.deployment.sql(f"SELECT id FROM tasks t WHERE {broken}"), promise
