"""A live agent never falls into shadow unnoticed: the cause is refused, or it raises an alert."""

from collections.abc import Mapping

from audit.events import Actor, Event
from audit.log import AuditLog
from core.caller import Caller
from core.database import Connection, Database
from registry.findings import Finding, quoted
from registry.gate import store
from registry.gate.standing import Standing
from registry.snapshot import Snapshot
from registry.versions.version import AGENT, Key

DEMOTED = "agent.demoted"


async def objections(database: Database, live: Snapshot, proposed: Snapshot) -> list[Finding]:
    demoted = await _demoted(database, await store.standings(database, live), proposed)
    return [
        proposed.versions[Key(AGENT, name)].finding(
            f"this would demote the live agent {quoted(name)}: {standing.why}; submit a passing "
            "result, or write `stage: shadow` or an `eval_waiver`"
        )
        for name, standing in demoted.items()
    ]


async def record(
    connection: Connection, log: AuditLog, by: Caller, before: Mapping[str, Standing], now: Snapshot
) -> None:
    """For a change that cannot be refused."""
    for name, standing in (await _demoted(connection, before, now)).items():
        event = Event(
            type=DEMOTED,
            actor=Actor.of(by),
            agent_id=name,
            agent_version=now.policy.agents[name].version,
            policy_commit=now.commit,
            facts={"reason": standing.reason, "result": standing.result and standing.result.id},
        )
        await log.append(connection, event)


async def _demoted(
    database: Database | Connection, before: Mapping[str, Standing], after: Snapshot
) -> dict[str, Standing]:
    """Not those that were removed, or that now say `stage: shadow`: someone chose that."""
    was_live = {name for name, standing in before.items() if standing.is_live}
    standings = (await store.standings(database, after)).items()
    return {name: now for name, now in standings if now.is_held and name in was_live}
