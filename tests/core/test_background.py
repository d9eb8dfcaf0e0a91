import asyncio

import asyncpg

from core.background import Duty, Tasks
from core.signals import Signals


def test_a_drain_ends_a_duty_whose_cancellation_became_a_database_error():
    async def query():
        try:
            await asyncio.sleep(3600)
        except asyncio.CancelledError:
            raise asyncpg.InterfaceError("connection is closed") from None

    async def start_and_drain():
        tasks = Tasks()
        duty = tasks.spawn(Duty("query", 3600, query).repeat(Signals("")))
        await asyncio.sleep(0)
        await asyncio.wait([asyncio.create_task(tasks.drain())], timeout=30)
        return duty.cancelled()

    assert asyncio.run(start_and_drain())
