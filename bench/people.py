"""Many people, each with a token of their own, made through the API as the operator."""

import asyncio
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import aiohttp

from bench import governance
from bench.remit import Remit
from bench.report import progress
from remit.local_servers import running_servers

_CONNECTIONS = 8


def add_people(server: Remit, count: int) -> list[str]:
    progress(f"  Adding {count:,} people")
    emails = [f"support-{number}@people.example.com" for number in range(count)]
    orders = [{"email": email, "groups": [governance.GROUP]} for email in emails]
    asyncio.run(_post_all(server, "/v1/people/add", orders))
    return emails


def tokens_for(server: Remit, emails: Sequence[str]) -> list[str]:
    orders = [{"agent": governance.AGENT, "person": email} for email in emails]
    return [each["token"] for each in asyncio.run(_post_all(server, "/v1/tokens/agent", orders))]


async def _post_all(server: Remit, path: str, bodies: Sequence[object]) -> list[Any]:
    secret = next(running_servers(Path(server.env["REMIT_HOME"]))).operator_secret
    headers, waiting, answers = {"Authorization": f"Bearer {secret}"}, iter(bodies), []

    async def keep_posting(session: aiohttp.ClientSession) -> None:
        for body in waiting:
            async with session.post(server.url + path, json=body) as answer:
                answers.append(await answer.json())

    async with aiohttp.ClientSession(headers=headers, raise_for_status=True) as session:
        await asyncio.gather(*(keep_posting(session) for _ in range(_CONNECTIONS)))
    return answers
