"""Alerts about work that should have started and did not, and about pipelines that failed."""

from datetime import datetime

from msgspec.structs import replace

from audit.events import Event
from audit.log import Entry
from core.problems import NotFound
from gateway.notifications.audience import Audience
from gateway.notifications.message import Message, moment
from gateway.notifications.notice import Notice, Sources, Topic, alert
from tasks.pipelines.run import ENDED
from tasks.schedules.launcher import MISSED

_ADVICE = {
    "outage": "Remit was not running, or could not reach its database. "
    "`remit schedule run` starts the work now.",
    "overlap": "Its earlier work is still open. Check that a worker runs its agent.",
    "no_authority": "Its person may need to run `remit delegations grant`. "
    f"`remit audit list --type {MISSED} --details` has the cause.",
    "stopped": "Its work is stopped. After the resume, have the sender deliver it again.",
    "rate_limit": "It is over its `rate_limit`. Have the sender deliver it again, if it does not.",
}


async def _missed(sources: Sources, entry: Entry) -> Notice | None:
    event, snapshot = entry.event, sources.registry.cached.snapshot
    name, cause, slot = event.facts["schedule"], event.facts["cause"], event.facts.get("slot")
    if name not in snapshot.schedules:
        return None
    facts = {"cause": cause}
    if slot:
        facts |= {"slot": moment(datetime.fromisoformat(slot)), "slots": str(event.facts["slots"])}
    title = f"The schedule {name} {'missed a slot' if slot else 'refused a delivery'}"
    message = Message(
        type=event.type, time=event.time, title=title, facts=facts, advice=_ADVICE[cause]
    )
    notice = alert(message, map(sources.policy.agents.get, snapshot.agents_of(name)))
    audience = await _with_person(sources, notice.audience, snapshot.schedules[name].on_behalf_of)
    return Notice(message, audience, hourly_for=f"{name} {cause}")


async def _failed(sources: Sources, entry: Entry) -> Notice:
    event, facts = entry.event, entry.event.facts
    message = Message(
        type=event.type,
        time=event.time,
        title=f"A run of the pipeline {facts['pipeline']} has failed",
        facts={"run": facts["pipeline_run"], "cause": facts["cause"], "step": facts.get("step")},
        advice="`remit pipeline show` lists its steps and their tasks.",
    )
    audience = await _with_person(sources, alert(message).audience, event.on_behalf_of or "")
    return Notice(message, audience)


async def _with_person(sources: Sources, audience: Audience, name: str) -> Audience:
    """The person that the work is for, or the group that owns its service account."""
    if account := sources.registry.cached.snapshot.organization.service_accounts.get(name):
        return replace(audience, groups=[account.owner])
    try:
        person = await sources.directory.get(name)
    except NotFound:
        return audience
    if person.service_account:
        return replace(audience, groups=[person.service_account.owner])
    return replace(audience, people=[person.id])


def _is_news(event: Event) -> bool:
    """A stop is meant to skip slots. A delivery that it refuses may be lost for good."""
    return event.facts["cause"] != "stopped" or "slot" not in event.facts


TOPICS = [
    Topic(MISSED, _missed, wants=_is_news),
    Topic(ENDED, _failed, wants=lambda event: event.facts["state"] == "failed"),
]
