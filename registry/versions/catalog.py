"""Works out the version and digest of everything in a repo that has loaded."""

from collections.abc import Iterator, Mapping
from functools import cache

from msgspec import to_builtins

from policies.definitions import Connector
from policies.patterns import Patterns
from policies.policy import Policy
from registry.documents import Document
from registry.skills.skill import Skill
from registry.versions.digests import digest_of, short, written
from registry.versions.version import AGENT, GOLDEN_SET, SKILL, TOOL, Content, Key, Version

# These say how far a version is trusted, and how it proves who it is. Promoting it, or revoking a
# leaked key, must not need a new one. `version` and `actions` are covered in other forms.
OUTSIDE_AN_AGENT = (
    *("stage", "eval_waiver", "keys", "workloads", "public_client", "sign_in_client_id"),
    *("version", "actions", "skills"),
)
# These are policy, like a rule: they can be tightened at once, under every agent.
OUTSIDE_A_TOOL = (
    *("effect", "entitled", "labels", "resource"),
    *("business_key", "business_key_window", "lease", "spends", "success"),
)


def golden_set_content(document: Document) -> Content:
    return Content(digest_of(written(document.root)))


class Catalog:
    """`documents` are by folder, then by name."""

    def __init__(
        self,
        policy: Policy,
        skills: Mapping[str, Skill],
        documents: Mapping[str, Mapping[str, Document]],
    ) -> None:
        self._policy, self._documents = policy, documents
        self.versions: dict[Key, Version] = {}
        self._pins = cache(self._find_pins)
        for name, connector in policy.connectors.items():
            self._add_connector(name, connector)
        for name, skill in skills.items():
            self._add_skill(name, skill)
        for name in policy.agents:
            self._add_agent(name)
        for name, document in documents["evals"].items():
            owner = agent.owner if (agent := policy.agents.get(name)) else ""
            self._add(Key(GOLDEN_SET, name), None, owner, golden_set_content(document), document)

    def _add_connector(self, name: str, connector: Connector) -> None:
        document = self._documents["connectors"][name]
        for action_name, action in connector.actions.items():
            key, path = Key(TOOL, f"{name}:{action_name}"), ("actions", action_name)
            keys = written(document.find(*path), OUTSIDE_A_TOOL)
            own = [key.name, connector.kind, keys, *action.pinned().items()]
            self._add(key, None, connector.owner, Content(digest_of(own)), document, *path)
        for part in connector.versioned_parts():
            key = Key(part.kind, f"{name}:{part.name}")
            content = Content(digest_of(to_builtins(part.content)))
            owner = part.owner or connector.owner
            self._add(key, part.version, owner, content, document, *part.path, remedy=part.remedy)

    def _add_skill(self, name: str, skill: Skill) -> None:
        content, document = Content(digest_of(skill.digests)), self._documents["skills"][name]
        key = Key(SKILL, name)
        self._add(key, skill.version, skill.owner, content, document, "metadata", "version")

    def _add_agent(self, name: str) -> None:
        agent, document = self._policy.agents[name], self._documents["agents"][name]
        content = Content(
            own=digest_of([name, written(document.root, OUTSIDE_AN_AGENT)]),
            skills={skill: self.versions[Key(SKILL, skill)].digest for skill in agent.skills},
            pins=self._pins(agent.actions),
        )
        self._add(Key(AGENT, name), agent.version, agent.owner, content, document, "version")

    def _find_pins(self, patterns: Patterns) -> dict[str, str]:
        return {name: self.versions[Key(TOOL, name)].digest for name in self._reach(patterns)}

    def _reach(self, patterns: Patterns) -> Iterator[str]:
        if patterns.has_wildcards:
            return filter(patterns.__contains__, self._policy.actions)
        return filter(self._policy.actions.__contains__, patterns)

    def _add(
        self,
        key: Key,
        version: str | None,
        owner: str,
        content: Content,
        document: Document,
        *path: str | int,
        remedy: str = "",
    ) -> None:
        """What has no version written is known by the start of its digest."""
        digest, at = content.digest(version) if version else content.own, document.locate(*path)
        self.versions[key] = Version(
            key=key,
            version=version or short(digest),
            owner=owner,
            content=content,
            digest=digest,
            file=document.file,
            path=path[:-1] if version else path,
            line=at.line,
            column=at.column,
            remedy=remedy,
        )
