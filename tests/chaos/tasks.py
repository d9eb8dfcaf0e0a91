"""A few short tasks at a time, most with less budget than their agents want."""

import time
from random import Random

from tests.chaos.journal import Task
from tests.chaos.operators import pause
from tests.chaos.stage import PEOPLE

_BUDGETS = [(15, 10_000), (10_000, 80), (10_000, 10_000)]  # Tool calls, and money.
_ENDS = ["complete", "fail", "release"]


class Tasks:
    def __init__(self, stage, client, seed):
        self._stage, self._client = stage, client
        self._chance = Random(f"{seed} tasks")
        self.current = {}  # By person. An ended task stays here, and in use, until the next starts.
        self.tokens = {}

    def routines(self, over):
        return [self._one_after_another(person, over) for person in PEOPLE]

    async def _one_after_another(self, person, over):
        while await pause(over, 0.4):
            if task := await self._start(person):
                await pause(over, self._chance.uniform(1, 4))
                await self._end(task)

    async def _start(self, person):
        tool_calls, money = self._chance.choice(_BUDGETS)
        envelope = {"goal": "Work", "authority": {"agent": "refund-bot"}}
        envelope["budget"] = {"tool_calls": tool_calls, "money": money}
        if not (posted := await self._post("", self._stage.logins[person], envelope)):
            return None
        self._stage.journal.tasks[posted["id"]] = task = Task(posted["id"], tool_calls, money)
        if claimed := await self._post(f"/{task.id}/claim", self._stage.agent_tokens[person]):
            self.current[person], self.tokens[task.id] = task.id, claimed["token"]
            return task
        return None

    async def _end(self, task):
        end = self._chance.choice(_ENDS)
        if await self._post(f"/{task.id}/{end}", self.tokens[task.id]):
            task.ended, task.is_handed_in = time.time(), end == "complete"

    async def _post(self, path, token, body=None):
        exchange, answer = await self._client.send("POST", f"/v1/tasks{path}", token, body or {})
        return answer if exchange.http == 200 else None
