"""The versions that have been live, each with the commit that brought it."""

from collections import defaultdict

import msgspec

from core.database import Connection, Database
from core.sql import Queries
from registry.findings import Finding
from registry.snapshot import Snapshot
from registry.versions.changes import Change
from registry.versions.version import AGENT, Content, Key, Version

SQL = Queries(__file__)


async def objections(database: Database, live: Snapshot, proposed: Snapshot) -> list[Finding]:
    change, past = Change(live, proposed), defaultdict(list)
    if binding := change.binding:
        names = zip(*((*each.key, each.version) for each in binding), strict=True)
        for kind, name, content in await database.fetch(SQL.past, *names):
            past[Key(kind, name)].append(msgspec.convert(content, Content))
    return change.findings(binding, past)


async def record(connection: Connection, snapshot: Snapshot) -> None:
    """Adds a row for whatever differs from its last one."""
    rows = [_row(snapshot, version) for version in snapshot.versions.values()]
    await connection.execute(SQL.record, rows, snapshot.commit)


def _row(snapshot: Snapshot, version: Version) -> dict[str, object]:
    kind, name = version.key
    agent = snapshot.policy.agents[name] if kind == AGENT else None
    return {
        "kind": kind,
        "name": name,
        "version": version.version,
        "digest": version.digest,
        "content": version.content,
        "stage": agent.stage if agent else None,
        "is_waived": bool(agent and agent.waiver),
    }
