"""The example's three agents, as one script: a function for each step, by the task's name."""

import json
from collections.abc import Callable

from incident import alert, fix, given, locate, triage

from remit_client import Client, Task

SHOP = {"service": "checkout"}


def design(task: Task) -> None:
    (needs,) = given(task, "requirement.needs")
    changes = [f"Implement: {need}" for need in needs.splitlines() if need.strip()]
    task.complete(outputs={"changes": "\n".join(changes)})


def build(task: Task) -> None:
    (change,) = given(task, "item")
    task.complete(outputs={"commit": task.call("shop:commit", {"change": change})["id"]})


def test(task: Task) -> None:
    result = task.call("shop:run_tests", {"commits": given(task, "build.commit")})
    if result["failures"]:
        task.fail(f"{result['failures']} tests fail in {result['id']}.")
    else:
        task.complete(outputs={"build": result["id"]}, evidence=[f"{result['id']} passed"])


def release(task: Task) -> None:
    (tested,) = given(task, "test.build")
    deployment = task.call("shop:deploy", {"build": tested})  # It waits here for approval.
    task.complete(outputs={"deployment": deployment["id"]})


def observe(task: Task) -> None:
    task.attach("report", json.dumps(task.call("shop:get_metrics", SHOP)), "application/json")
    task.complete()


STEPS: dict[str, Callable[[Task], None]] = {
    each.__name__: each
    for each in (design, build, test, release, observe, alert, triage, locate, fix)
}

if __name__ == "__main__":
    with Client().task() as current:
        STEPS[current.shown["name"]](current)
