"""Deciding a call whose secret arguments the log has replaced with a placeholder."""

import copy
from collections.abc import Iterator, Set
from functools import cache

from msgspec import structs

from policies.arguments import SECRET, Args, InputSchema
from policies.policy import Policy
from policies.syntax import Term, parse

_ANY = None  # Stands for an argument that an expression does not name.


def withheld_from(policy: Policy, action: str, args: Args) -> frozenset[str]:
    """The top-level arguments that are, or hold, a secret."""
    if (declared := policy.actions.get(action)) is None:
        return frozenset()
    hide = declared.action.input.hide_secrets
    return frozenset(name for name, value in args.items() if hide({name: value})[1])


def may_read(source: str, names: Set[str]) -> bool:
    """Errs towards yes: any use of `args` but by an argument's name may read them all."""
    return bool(names) and any(name is _ANY or name in names for name in _read_by(source))


@cache
def _read_by(source: str) -> set[str | None]:
    return set(_arguments_in(root)) if (root := parse(source)) else {_ANY}


def _arguments_in(term: Term) -> Iterator[str | None]:
    match term:
        case Term("call", name="has", operands=[Term("member", operands=[Term("name")])]):
            return  # Only whether it is there.
        case Term("member", operands=[Term("name", name="args")]):
            yield term.name
        case Term("name", name="args"):
            yield _ANY
        case _:
            for operand in term.operands:
                yield from _arguments_in(operand)


class _LenientInput(InputSchema):
    def _faults(self, args: Args) -> list[str]:
        errors = self._validator.iter_errors(args)
        return [error.message for error in errors if error.instance != SECRET]


class Lenient:
    """A policy whose schemas take the placeholder for any value."""

    def __init__(self, policy: Policy) -> None:
        self._policy = copy.copy(policy)
        self._policy.actions = dict(policy.actions)

    def policy_for(self, action: str) -> Policy:
        declared = self._policy.actions.get(action)
        if declared and not isinstance(declared.action.input, _LenientInput):
            lenient = _LenientInput(declared.action.input.schema)
            replaced = structs.replace(declared.action, input=lenient)
            self._policy.actions[action] = declared._replace(action=replaced)
        return self._policy

    def turns_on(self, action: str, names: Set[str]) -> bool:
        """Whether a decision on the action may depend on these arguments' values."""
        if (declared := self._policy.actions.get(action)) is None:
            return False
        rules = [rule.when for rule, _ in self._policy.rules_for(action) if not rule.shadow]
        computed = declared.action.resource, declared.action.business_key, declared.action.spends
        return any(each and may_read(each.source, names) for each in (*rules, *computed))
