"""What the token endpoint reads and answers (RFC 6749, 7521, 8693 and 8707)."""

import re
from typing import Literal, Self, TypeAlias
from urllib.parse import parse_qsl

from msgspec import Struct

from core.problems import Problem

TOKEN_PATH = "/oauth/token"
AUTHORIZE_PATH = "/oauth/authorize"
REGISTER_PATH = "/oauth/register"
REVOKE_PATH = "/oauth/revoke"
RESOURCE_METADATA_PATH = "/.well-known/oauth-protected-resource"
MAX_FORM_BYTES = 128 * 1024
TOKEN_EXCHANGE = "urn:ietf:params:oauth:grant-type:token-exchange"
JWT_ASSERTION = "urn:ietf:params:oauth:client-assertion-type:jwt-bearer"
ACCESS_TOKEN = "urn:ietf:params:oauth:token-type:access_token"
ID_TOKEN = "urn:ietf:params:oauth:token-type:id_token"
JWT = "urn:ietf:params:oauth:token-type:jwt"

_MOST_FIELDS = 50
_NOT_IN_DESCRIPTIONS = re.compile(r'[^ -~]|["\\]')

ErrorCode: TypeAlias = Literal[
    "invalid_request",
    "invalid_client",
    "invalid_grant",
    "unauthorized_client",
    "unsupported_grant_type",
    "invalid_scope",
    "invalid_target",
    "unsupported_response_type",
    "unsupported_token_type",
    "invalid_client_metadata",
    "invalid_redirect_uri",
    "no_task",
]


class Refusal(Problem):
    """Always a 400: a 401 is for clients that authenticate in the `Authorization` header."""

    def __init__(self, code: ErrorCode, detail: str) -> None:
        super().__init__(detail)
        self.code = code


def error_body(code: str, description: str) -> dict[str, str]:
    return {"error": code, "error_description": _NOT_IN_DESCRIPTIONS.sub("?", description[:1000])}


class Form(Struct, frozen=True):
    """A parameter with no value counts as left out, and one that nothing reads is ignored."""

    fields: dict[str, str]
    resources: list[str]  # The one parameter that may be repeated.

    @classmethod
    def parse(cls, body: bytes) -> Self:
        try:
            pairs = parse_qsl(body.decode(), errors="strict", max_num_fields=_MOST_FIELDS)
        except ValueError:
            detail = f"The body must be a form in UTF-8, of at most {_MOST_FIELDS} parameters."
            raise Refusal("invalid_request", detail) from None
        form = cls({}, [])
        for name, value in pairs:
            if name in form.fields or "\0" in value:
                raise Refusal("invalid_request", f"Send `{name[:50]}` once, and without U+0000.")
            if name == "resource":
                form.resources.append(value)
            else:
                form.fields[name] = value.strip()  # A token from a file ends in a new line.
        return form

    def get(self, name: str) -> str:
        return self.fields.get(name, "")

    def require(self, name: str) -> str:
        if not (value := self.get(name)):
            raise Refusal("invalid_request", f"`{name}` is missing.")
        return value

    def __repr__(self) -> str:
        return f"Form({list(self.fields)})"  # The values are secrets.


def require_own_resources(form: Form, base_url: str) -> None:
    own = base_url, f"{base_url}/mcp"
    if any(resource.removesuffix("/") not in own for resource in form.resources):
        raise Refusal("invalid_target", f"`resource` can only be {' or '.join(own)}.")


class TokenResponse(Struct, kw_only=True, omit_defaults=True):
    access_token: str
    token_type: Literal["Bearer", "N_A"]
    expires_in: int
    scope: str | None = None
    issued_token_type: str | None = None
    refresh_token: str | None = None
    task: str | None = None  # The one that was claimed.
