import json

import pytest

from tests.support.deployment import LEADS, SUPPORT, ok
from tests.support.tasks import act, envelope, post_task, shown_task, start_task

TRICK = "Fine\x1b[2J\u202e\nstate  completed"


@pytest.fixture
def task_command(remit):
    def run(*arguments, by=SUPPORT, feed=None, fails=False):
        done = remit.run("task", *arguments, token=remit.person_token(by), feed=feed)
        assert bool(done.returncode) == fails and "Traceback" not in done.stderr, done.stderr
        return done.stderr if fails else done.stdout

    return run


def test_a_task_is_posted_from_standard_input_and_its_text_stays_text(remit, task_command):
    task = task_command("create", "-", feed=json.dumps({"task": envelope(goal=TRICK)})).strip()
    ok(act(remit, "messages", task, remit.person_token(SUPPORT), text=TRICK))
    shown, listed = task_command("show", task), task_command("list", "--state", "pending")
    assert task in listed and shown.count("  | state  completed") == 2
    assert not {"\x1b", "\u202e"} & set(shown + listed)


@pytest.mark.slow
def test_a_person_does_a_task_and_another_reviews_it(remit, task_command, tmp_path):
    wanted = {"acceptance": ["Checked"], "outputs_expected": ["sheet", "total"]}
    task = post_task(remit, authority={"person": SUPPORT}, reviewer={"person": LEADS[0]}, **wanted)
    (file := tmp_path / "a.csv").write_bytes(b"\xff,1")
    assert "in_progress" in task_command("claim", task)
    task_command("attach", task, file, "--name", "sheet")
    assert "total" in task_command("complete", task, fails=True)
    task_command("complete", task, "--output", "total=a=1", "--evidence", '["twice"]')
    assert "File exists" in task_command("download", task, "sheet", "--to", file, fails=True)
    task_command("download", task, "sheet", "--to", tmp_path / "b.csv", by=LEADS[0])
    assert (tmp_path / "b.csv").read_bytes() == b"\xff,1"
    done = json.loads(task_command("accept", task, "--claim", "1", "--json", by=LEADS[0]))
    assert (done["state"], done["work"]["outputs"]["total"]) == ("completed", "a=1")
    assert done["work"]["evidence"] == ['["twice"]']


@pytest.mark.slow
def test_a_plan_is_read_approved_and_steered(remit, task_command):
    task, token = start_task(remit)
    plan = [envelope(name="a", goal="Look"), envelope(goal="Fix", depends_on=["a"])]
    first, second = ok(act(remit, "split", task, token, subtasks=plan, needs_approval=True))[
        "subtasks"
    ]
    shown = task_command("show", task)
    assert "  | Fix" in shown
    task_command(*shown.partition("remit task ")[2].split())
    assert task_command("graph", task).splitlines()[3].split()[:4] == ["3", "1", "2", second]
    task_command("reassign", first, "--person", LEADS[0])
    task_command("reassign", first, "--person", LEADS[1], "--as-reviewer")
    assert LEADS[1] in task_command("show", first)
    task_command("say", first, "Over to you")
    assert "cancelled" in task_command("cancel", first, "--reason", "Not needed")
    assert shown_task(remit, second)["cause"] == "dependency_ended"
