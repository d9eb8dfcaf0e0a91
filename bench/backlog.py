"""A large board, made from copies of one real task."""

from bench import governance
from core.database import connect

ENVELOPE = {"goal": "Answer the ticket", "authority": {"agent": governance.AGENT}}


async def fill_board(url: str, copy: str, task_id: str, count: int) -> None:
    connection = await connect(url)
    try:
        await connection.execute(copy, task_id, count)
        await connection.execute("ANALYZE tasks")
    finally:
        await connection.close()
