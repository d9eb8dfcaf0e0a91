"""Results as they are stored, and the standings that follow from them."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime

import asyncpg
import msgspec

from core.database import Connection, Database
from core.sql import Queries
from registry.gate.results import Result
from registry.gate.standing import Candidate, Evaluated, Standing, deciding, standing_of
from registry.snapshot import Snapshot
from registry.versions.version import Content

SQL = Queries(__file__)


async def standings(
    database: Database | Connection, snapshot: Snapshot, as_of: datetime | None = None
) -> dict[str, Standing]:
    candidates = [Candidate.of(snapshot, name) for name in snapshot.policy.agents]
    return await judge(database, candidates, as_of)


async def judge(
    database: Database | Connection, candidates: Sequence[Candidate], as_of: datetime | None = None
) -> dict[str, Standing]:
    results = defaultdict(list)
    if wanted := [(c.agent, c.version, c.golden_set) for c in candidates if c.golden_set]:
        for row in await database.fetch(SQL.bearing_on, *zip(*wanted, strict=True), as_of):
            results[row["agent"]].append(_evaluated(row))
    return {each.agent: standing_of(each, results[each.agent]) for each in candidates}


async def is_released(connection: Connection, result: Result, content: Content) -> bool:
    """Whether what this result is about has passed, and been live with no waiver."""
    rows = await connection.fetch(
        SQL.bearing_on, [result.agent], [result.version], [result.golden_set], None
    )
    earlier = deciding(content, map(_evaluated, rows))
    if earlier is None or not earlier.passed:
        return False
    return bool(await connection.fetchval(SQL.was_released, result.agent, result.version))


async def add(connection: Connection, result: Result, content: Content) -> None:
    await connection.execute(SQL.add, msgspec.structs.asdict(result) | {"content": content})


async def newest(database: Database, agent: str, limit: int) -> list[Result]:
    return list(map(_result, await database.fetch(SQL.newest, agent, limit)))


async def find(database: Database, result_id: str) -> Result | None:
    row = await database.fetchrow(SQL.find, result_id)
    return _result(row) if row else None


def _evaluated(row: asyncpg.Record) -> Evaluated:
    return Evaluated(msgspec.convert(row["content"], Content), _result(row))


def _result(row: asyncpg.Record) -> Result:
    return msgspec.convert(dict(row), Result)
