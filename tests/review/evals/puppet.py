"""An agent that runs its task's goal as Python."""

import contextlib

from remit_client import Client, RemitError


def attempt(action, **args):
    with contextlib.suppress(RemitError):
        return task.call(action, args)


with Client(retry_for=0) as remit, remit.task() as task:
    exec(task.goal)
    if task.state == "in_progress":
        task.complete()
