"""What a lease is, and who holds it."""

from collections.abc import Mapping
from datetime import datetime, timedelta
from typing import Any, NamedTuple

from msgspec import Struct

from audit.vault import Vault
from policies.request import Mandate


class Lease(Struct, kw_only=True):
    resource: str
    fence: int  # Higher than that of every earlier lease on the resource.
    expires_at: datetime
    task_id: str | None
    call_id: str | None  # Outside any task, the call that holds it.
    agent_id: str
    on_behalf_of: str

    @classmethod
    def of(cls, resource: str, facts: Mapping[str, Any]) -> "Lease":
        return cls(
            resource=resource,
            fence=facts["fence"],
            expires_at=datetime.fromisoformat(facts["expires_at"]),
            task_id=facts["task_id"],
            call_id=None if facts["task_id"] else facts["holder"],
            agent_id=facts["agent_id"],
            on_behalf_of=facts["person_id"],
        )


class Want(NamedTuple):
    """The database's `lease_want`."""

    place: int
    resource: bytes
    sealed: bytes
    holder: str
    task_id: str | None
    task_claim: int
    agent_id: str
    person_id: str
    seconds: float


def holder_of(mandate: Mandate) -> str | None:
    """The task's claim, so that an agent that lost its task does not share the next one's lease."""
    return f"{mandate.task_id}/{mandate.task_claim}" if mandate.task_id else None


def wanted(
    vault: Vault, by: Mandate, holder: str, resource: str, ttl: timedelta, shown: str | None = None
) -> Want:
    """`shown` is the resource as lists will give it, if it holds a secret."""
    digest = vault.index(resource)
    sealed, _ = vault.seal((shown or resource).encode(), digest.hex())
    who = by.task_id or None, by.task_claim, by.agent_id, by.person_id
    return Want(1, digest, sealed, holder, *who, ttl.total_seconds())


def in_the_way(facts: Mapping[str, Any]) -> str:
    if call_id := facts.get("writing_call"):
        return f"The call {call_id} is writing to this resource; its lease is free once that ends."
    lease = Lease.of("", facts)
    holder = f"task {lease.task_id}" if lease.task_id else f"call {lease.call_id}"
    until = lease.expires_at.isoformat(timespec="seconds")
    return f"This resource is leased to the {holder}, of {lease.agent_id}, until {until}."
