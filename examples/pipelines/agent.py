"""The example's three agents, as one script: a function for each step, by the task's name."""

import json
from collections.abc import Callable

from remit_client import Client, Task

SHOP = {"service": "checkout"}


def given(task: Task, name: str) -> list[str]:
    """The values of the inputs of this name."""
    return [line.partition(":")[2] for line in task.inputs if line.startswith(f"{name}:")]


def design(task: Task) -> None:
    (needs,) = given(task, "requirement.needs")
    changes = [f"Implement: {need}" for need in needs.splitlines() if need.strip()]
    task.complete(outputs={"changes": "\n".join(changes)})


def build(task: Task) -> None:
    (change,) = given(task, "item")
    task.complete(outputs={"commit": task.call("shop:commit", {"change": change})["id"]})


def test(task: Task) -> None:
    hand_in_tested(task, given(task, "build.commit"))


def release(task: Task) -> None:
    (tested,) = given(task, "test.build")
    deployment = task.call("shop:deploy", {"build": tested})  # It waits here for approval.
    task.complete(outputs={"deployment": deployment["id"]})


def observe(task: Task) -> None:
    task.attach("report", json.dumps(task.call("shop:get_metrics", SHOP)), "application/json")
    task.complete()


def alert(task: Task) -> None:
    (payload,) = given(task, "payload")
    task.complete(outputs={"service": json.loads(payload)["commonLabels"]["service"]})


def triage(task: Task) -> None:
    (service,) = given(task, "alert.service")
    rate = task.call("shop:get_metrics", {"service": service})["error_rate"]
    severity = "high" if rate > 0.05 else "low"
    task.complete(outputs={"severity": severity}, evidence=[f"{rate:.1%} of requests fail"])


def locate(task: Task) -> None:
    (service,) = given(task, "alert.service")
    task.complete(outputs={"cause": task.call("shop:search_logs", {"service": service})["error"]})


def fix(task: Task) -> None:
    (cause,) = given(task, "locate.cause")
    hand_in_tested(task, [task.call("shop:commit", {"change": f"Fix: {cause}"})["id"]])


def hand_in_tested(task: Task, commits: list[str]) -> None:
    result = task.call("shop:run_tests", {"commits": commits})
    if result["failures"]:
        task.fail(f"{result['failures']} tests fail in {result['id']}.")
    else:
        task.complete(outputs={"build": result["id"]}, evidence=[f"{result['id']} passed"])


STEPS: dict[str, Callable[[Task], None]] = {
    each.__name__: each
    for each in (design, build, test, release, observe, alert, triage, locate, fix)
}

if __name__ == "__main__":
    with Client().task() as current:
        STEPS[current.shown["name"]](current)
