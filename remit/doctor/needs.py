"""The secrets and variables that a governance repo names, whichever feature names them."""

from collections.abc import Iterator, Mapping
from typing import get_args

from msgspec import Struct, structs

from core.environment import VARIABLE, Environment, NotSet, SecretName
from registry.snapshot import Snapshot
from remit.doctor.report import Check

_PROSE = ("actions", "description")


def examine(check: Check, snapshot: Snapshot, environment: Environment) -> None:
    definitions: dict[str, Struct] = {"remit.yaml": snapshot.organization}
    definitions |= {f"connector {name}": each for name, each in snapshot.policy.connectors.items()}
    definitions |= {f"schedule {n}": s.webhook for n, s in snapshot.schedules.items() if s.webhook}
    needs = {
        (text, is_secret): where
        for where, definition in definitions.items()
        for text, is_secret in _named(definition, None)
    }
    faults = [
        f"{where}: {fault}" for need, where in needs.items() if (fault := _lack(environment, *need))
    ]
    for fault in faults:
        check.fail(fault)
    if not faults:
        check.ok(f"Every secret and variable that the repo names is set ({len(needs)}).")


def _lack(environment: Environment, text: str, is_secret: bool) -> str | None:
    try:
        (environment.secret if is_secret else environment.expand)(text)
    except NotSet as problem:
        return problem.detail
    except (OSError, UnicodeDecodeError):
        return (
            f"The file of the secret {text} cannot be read. Make it UTF-8 that this user may read."
        )
    return None


def _named(value: object, hint: object) -> Iterator[tuple[str, bool]]:
    """Each secret's name, with True, and each `${NAME}`, with False."""
    if isinstance(value, Struct):
        for field in structs.fields(value):
            if field.name not in _PROSE:
                yield from _named(getattr(value, field.name), field.type)
    elif isinstance(value, Mapping | list | tuple):
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from _named(item, None)
    elif isinstance(value, str) and SecretName in (hint, *get_args(hint)):
        yield value, True
    elif isinstance(value, str):
        yield from ((found[0], False) for found in VARIABLE.finditer(value))
