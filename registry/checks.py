"""Checks what a repo's files mean together. Whatever decodes is checked, beside any that don't."""

from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from typing import Any

from policies.cases import MadeUpCall
from policies.check.checker import Checker, Vocabulary
from policies.definitions import LONGEST_LEASE, Agent, Connector, Rule, RuleFile
from policies.expressions import Expression
from policies.patterns import Patterns
from policies.policy import Policy, lineage
from policies.suggestions import closest, quoted
from registry.documents import Document
from registry.findings import unknown
from registry.golden_sets import check_golden_set
from registry.loader import Decoded, Repo
from registry.nodes import Items, Scalar
from registry.snapshot import Organization
from registry.work.checks import WorkChecks
from registry.work.schedule import UNTRUSTED

Path = tuple[str | int, ...]


class Checks:
    """Reports to the documents."""

    def __init__(self, repo: Repo, decoded: Decoded) -> None:
        self._repo, self._decoded = repo, decoded
        self._broken = [name for name, found in decoded.connectors.items() if found is None]
        self._policy = Policy(
            agents={name: agent for name, agent in decoded.agents.items() if agent},
            connectors={name: found for name, found in decoded.connectors.items() if found},
            rule_files=[],
            teams={},
            approvals={},
        )
        self._known = self._vocabulary()
        self._checker = Checker(self._policy, self._known)
        self._matching: dict[str, list[str]] = {}

    def run(self) -> None:
        for name, connector in self._policy.connectors.items():
            self._connector(name, connector)
        for name, agent in self._policy.agents.items():
            self._agent(self._repo.agents[name], agent)
        self._golden_sets()
        self._listed_agents("service_accounts")
        self._listed_agents("jobs")
        WorkChecks(self._repo, self._decoded, self._actions).run()
        for document, file in zip(self._repo.policies, self._decoded.rule_files, strict=True):
            for index, rule in _rules(document, file):
                self._rule(document, ("rules", index), rule)

    def made_up_call(self, document: Document, path: Path, call: MadeUpCall) -> None:
        """With a misspelt label, a case tests a run that has seen nothing."""
        for index, label in enumerate(call.run_labels or ()):
            if self._known.labels is not None and label not in self._known.labels:
                at = document.locate(*path, "run_labels", index)
                document.report(at, unknown("label", label, self._known.labels))

    def _connector(self, name: str, connector: Connector) -> None:
        document = self._repo.connectors[name]
        for place, message in connector.faults():
            document.report(document.locate(*place), message)
        for key, action in connector.actions.items():
            if action.lease and (action.resource is None or action.lease > LONGEST_LEASE):
                document = self._repo.connectors[name]
                fault = "needs the action's `resource`, and lasts at most 24h"
                document.report(document.locate("actions", key, "lease"), f"`lease` {fault}")
            for field in action.__struct_fields__:
                if isinstance(expression := getattr(action, field), Expression):
                    path = ("actions", key, field)
                    self._expression(document, path, expression, [f"{name}:{key}"])

    def _agent(self, document: Document, agent: Agent) -> None:
        self._actions(document, ("actions",), agent.actions)

    def _listed_agents(self, key: str) -> None:
        """Only a warning: taking an agent out of the repo must never be held up."""
        organization, document = self._decoded.organization, self._repo.organization
        for name, holder in getattr(organization, key).items() if organization else ():
            for index, agent in enumerate(holder.agents):
                if agent not in self._repo.agents:
                    at = document.locate(key, name, "agents", index)
                    document.warn(at, unknown("agent", agent, self._repo.agents))

    def _golden_sets(self) -> None:
        """They are compared with the agents and actions only once all of those decode."""
        if self._broken or None in self._decoded.agents.values():
            return
        for name, golden_set in self._decoded.golden_sets.items():
            if golden_set:
                check_golden_set(self._repo.named["evals"][name], name, golden_set, self._policy)

    def _rule(self, document: Document, path: Path, rule: Rule) -> None:
        actions = self._actions(document, (*path, "actions"), rule.actions)
        if not any(map(self._may_be_broken, rule.actions)):
            self._expression(document, (*path, "when"), rule.when, actions)
        unlimited = rule.then == "allow" and rule.when.source.strip() == "true"
        if unlimited and not rule.shadow and document.find("team") is None:
            message = "this allows every agent and person any arguments; add a `when`"
            document.warn(document.locate(*path, "then"), message)

    def _actions(self, document: Document, path: Path, patterns: Patterns) -> list[str]:
        for index, text in enumerate(patterns):
            if text not in self._matching:
                self._matching[text] = self._match(text)
            if not self._matching[text] and text != "*" and not self._may_be_broken(text):
                close = closest(text, self._policy.actions)
                advice = f"did you mean `{close}`?" if close else "declare it, or remove this"
                message = f"{quoted(text)} matches no action; {advice}"
                document.report(document.locate(*path, index), message)
        return list(dict.fromkeys(name for text in patterns for name in self._matching[text]))

    def _match(self, text: str) -> list[str]:
        if "*" not in text:
            return [text] if text in self._policy.actions else []
        return list(filter(Patterns([text]).__contains__, self._policy.actions))

    def _may_be_broken(self, pattern: str) -> bool:
        connector = pattern.partition(":")[0] if ":" in pattern else "*"
        return any(fnmatchcase(name, connector) for name in self._broken)

    def _expression(
        self, document: Document, path: Path, expression: Expression[Any], actions: Sequence[str]
    ) -> None:
        if not isinstance(node := document.find(*path), Scalar):
            return
        for offset, message, is_error in self._checker.check(expression, actions):
            lines = expression.source[:offset].split("\n")
            at = document.within(node, len(lines), len(lines[-1]) + 1)
            (document.report if is_error else document.warn)(at, message)

    def _vocabulary(self) -> Vocabulary:
        organization = self._decoded.organization
        paths = organization.teams if organization else {}
        return Vocabulary(
            actions=None if self._broken else self._policy.actions,
            labels=None if self._broken else sorted(self._labels()),
            connectors=self._repo.connectors,
            agents=self._repo.agents,
            teams=sorted({team for path in paths for team in lineage(path)})
            if organization
            else None,
            groups=None
            if self._broken or not organization
            else sorted({*self._groups(organization)}),
        )

    def _labels(self) -> set[str]:
        """A schedule that does not decode may be a webhook."""
        has_webhook = any(not each or each.webhook for each in self._decoded.schedules.values())
        return self._policy.labels | ({UNTRUSTED} if has_webhook else set())

    def _groups(self, organization: Organization) -> Iterator[str]:
        """The directory is not at hand, so a group is known if something else names it."""
        connectors = self._policy.connectors.values()
        routes = [*organization.approvals.values()]
        routes += [route for c in connectors for route in c.approvals.values()]
        lists: list[Any] = [*organization.roles.values(), *(route.by for route in routes)]
        lists += [team.groups for team in organization.teams.values()]
        lists += [[each.owner, *each.groups] for each in organization.service_accounts.values()]
        lists += [connector.entitled for connector in connectors]
        lists += [declared.action.entitled for declared in self._policy.actions.values()]
        return (group for groups in lists if isinstance(groups, list) for group in groups)


def _rules(document: Document, file: RuleFile | None) -> Iterator[tuple[int, Rule]]:
    if file:
        yield from enumerate(file.rules)
    elif isinstance(rules := document.find("rules"), Items):
        for index, node in enumerate(rules.items):
            if rule := document.salvage(Rule, node):
                yield index, rule
