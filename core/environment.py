"""The only parts of the process's environment that a governance repo can name."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, TypeAlias

from msgspec import Meta

from core.problems import Problem

_NAME = r"[A-Za-z_][A-Za-z0-9_]*"
VARIABLE = re.compile(rf"\$\{{({_NAME})\}}")
SecretName: TypeAlias = Annotated[
    str, Meta(pattern=f"^{_NAME}$", description="a secret's name, in letters, digits and `_`")
]


class NotSet(Problem):
    """The repo names a secret or a variable that this server was not given."""


class Environment:
    def __init__(self, variables: Mapping[str, str], holder: str = "server") -> None:
        self._holder = holder
        self._variables = dict(variables)

    def secret(self, name: SecretName) -> str:
        """Read anew on each use, so that a rotated file needs no restart."""
        value = self._variables.get(f"REMIT_SECRET_{name}", "")
        folder = self._variables.get("REMIT_SECRETS_DIR")
        if not value and folder and (file := Path(folder, name)).is_file():
            value = file.read_text(encoding="utf-8-sig")
        if value := value.strip():
            return value
        raise NotSet(
            f"The secret {name} is not set; give the server REMIT_SECRET_{name}, "
            f"or a file {name} in REMIT_SECRETS_DIR."
        )

    def expand(self, text: str) -> str:
        """Fills each `${NAME}` from `REMIT_VAR_NAME`."""
        return VARIABLE.sub(lambda found: self._variable(found[1]), text)

    def _variable(self, name: str) -> str:
        if (value := self._variables.get(f"REMIT_VAR_{name}")) is None:
            raise NotSet(
                f"The variable {name} is not set; give the {self._holder} REMIT_VAR_{name}."
            )
        return value
