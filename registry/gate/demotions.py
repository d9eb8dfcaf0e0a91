"""A live agent never falls into shadow unnoticed: the cause is refused, or it raises an alert."""

from collections.abc import Mapping

from audit.events import Actor, Event
from core.caller import Caller
from core.database import Connection, Database
from registry.findings import Finding, quoted
from registry.gate import store
from registry.gate.standing import Standing
from registry.snapshot import Snapshot
from registry.versions.version import AGENT, Key

DEMOTED = "agent.demoted"


def demoted(before: Mapping[str, Standing], after: Mapping[str, Standing]) -> dict[str, Standing]:
    """Not those that were removed, or that now say `stage: shadow`: someone chose that."""
    was_live = {name for name, standing in before.items() if standing.is_live}
    return {name: now for name, now in after.items() if now.is_held and name in was_live}


async def demoted_by(
    database: Database | Connection, live: Snapshot, proposed: Snapshot
) -> dict[str, Standing]:
    return demoted(await store.standings(database, live), await store.standings(database, proposed))


def refusal(proposed: Snapshot, name: str, standing: Standing) -> Finding:
    return proposed.versions[Key(AGENT, name)].finding(
        f"this would demote the live agent {quoted(name)}: {standing.why}; submit a passing "
        "result, or write `stage: shadow` or an `eval_waiver`"
    )


def alarm(by: Caller, snapshot: Snapshot, name: str, standing: Standing) -> Event:
    return Event(
        type=DEMOTED,
        actor=Actor.of(by),
        agent_id=name,
        agent_version=snapshot.policy.agents[name].version,
        policy_commit=snapshot.commit,
        facts={"reason": standing.reason, "result": standing.result and standing.result.id},
    )
