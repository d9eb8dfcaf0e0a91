"""What a claim implements.

A claim says what a call wants, and what a refusal means. The reserving itself is its function in
the database, which the ledger runs in the statement that commits the call. No claim undoes a
reservation: if one refuses a call, the batch rolls back, and goes again without that call.
"""

from typing import Any, NamedTuple, Protocol, TypeAlias, runtime_checkable

from core.problems import Problem
from gateway.attempt import Attempt
from gateway.calls.steps import Step
from policies.decision import Denial

# The fields of a row in the database, as JSON.
Fields: TypeAlias = dict[str, Any]


class Earlier(NamedTuple):
    """The attempt is a repeat: answer it with this call."""

    call_id: str


class Again(Exception):
    """The attempt cannot be judged as it stands, and must be decided anew."""


# A denial is recorded as the call's decision. A problem is raised to the caller, with no call.
Refusal: TypeAlias = Denial | Earlier | Problem | Again


class Claim(Protocol):
    name: str

    def want(self, attempt: Attempt) -> Fields | None:
        """A `NAME_want` for the database's `reserve_NAME`, if the attempt needs this claim."""

    def refusal(self, attempt: Attempt, facts: Fields) -> Refusal: ...


@runtime_checkable
class HeldClaim(Claim, Protocol):
    """A claim that has something to do when its call ends."""

    def ending(self, step: Step) -> Fields | None:
        """A `NAME_ending` for the database's `settle_NAME`. An `unknown` call ends twice."""


def bytea(value: bytes) -> str:
    return f"\\x{value.hex()}"
