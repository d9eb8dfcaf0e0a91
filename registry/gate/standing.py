"""Whether an agent's version is live or held in shadow, and why."""

from collections.abc import Iterable
from enum import StrEnum
from typing import Literal, NamedTuple, Self

from msgspec import Struct

from policies.definitions import Name, VersionName
from registry.gate.results import Result
from registry.snapshot import Snapshot
from registry.versions.version import AGENT, GOLDEN_SET, Content, Digest, Key


class Reason(StrEnum):
    PASSED = "passed"
    WAIVED = "waived"
    STAGED = "staged"
    NO_GOLDEN_SET = "no_golden_set"
    UNEVALUATED = "unevaluated"
    FAILED = "failed"


_IN_WORDS = {
    Reason.PASSED: "this version passed its golden set",
    Reason.WAIVED: "its file has an `eval_waiver`",
    Reason.STAGED: "its file says `stage: shadow`",
    Reason.NO_GOLDEN_SET: "it has neither a golden set nor an `eval_waiver`",
    Reason.UNEVALUATED: "this version has no result on its golden set, as the two now stand",
    Reason.FAILED: "this version failed its golden set",
}


class Candidate(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """All that the gate reads of an agent, in a commit or a working tree."""

    agent: Name
    version: VersionName
    content: Content
    golden_set: Digest | None
    stage: Literal["shadow", "live"]
    is_waived: bool

    @classmethod
    def of(cls, snapshot: Snapshot, name: str) -> Self:
        agent, golden_set = snapshot.policy.agents[name], Key(GOLDEN_SET, name)
        return cls(
            agent=name,
            version=agent.version,
            content=snapshot.versions[Key(AGENT, name)].content,
            golden_set=found.digest if (found := snapshot.versions.get(golden_set)) else None,
            stage=agent.stage,
            is_waived=bool(agent.waiver),
        )


class Standing(Struct, frozen=True, kw_only=True):
    is_live: bool
    reason: Reason
    why: str
    result: Result | None  # The one that decides, or would if the agent were promoted.

    @property
    def is_held(self) -> bool:
        """In shadow, though its file says `stage: live`."""
        return not self.is_live and self.reason is not Reason.STAGED


class Evaluated(NamedTuple):
    content: Content
    result: Result


def standing_of(candidate: Candidate, results: Iterable[Evaluated]) -> Standing:
    """`results` are under its version's name and its set's digest: one for each of its digests."""
    result = deciding(candidate.content, results)
    reason = _reason(candidate, result)
    why = _IN_WORDS[reason]
    if result and reason is Reason.FAILED:
        why += f" ({'; '.join(result.score.shortfalls)})"
    is_live = reason in (Reason.PASSED, Reason.WAIVED)
    return Standing(is_live=is_live, reason=reason, why=why, result=result)


def _reason(candidate: Candidate, result: Result | None) -> Reason:
    if candidate.stage == "shadow":
        return Reason.STAGED
    if result and result.passed:
        return Reason.PASSED
    if candidate.is_waived:
        return Reason.WAIVED
    if candidate.golden_set is None:
        return Reason.NO_GOLDEN_SET
    return Reason.FAILED if result else Reason.UNEVALUATED


def deciding(content: Content, results: Iterable[Evaluated]) -> Result | None:
    """With no result of its own, a version that has lost actions keeps the nearest that it had."""
    covering = (each for each in results if each.content.covers(content))
    nearest = min(covering, key=lambda c: (len(c.content.pins), c.result.passed), default=None)
    return nearest.result if nearest else None
