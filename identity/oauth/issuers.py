"""The signing keys of issuers, found by OpenID Connect discovery."""

import asyncio
from functools import partial
from typing import Any

import msgspec
from joserfc.jwk import KeySet
from msgspec import Struct

from core.problems import Unavailable
from core.settings import is_safe_for_secrets
from identity.logins.published import Published


class _Discovered(Struct):
    issuer: str
    jwks_uri: str


class Issuers:
    def __init__(self) -> None:
        self._keys: dict[str, Published[KeySet]] = {}

    def keys_of(self, issuer: str) -> Published[KeySet]:
        """Remit will fetch from `issuer`, so it must come from its settings, never from a token."""
        if issuer not in self._keys:
            self._keys[issuer] = Published(partial(_fetch_keys, issuer))
        return self._keys[issuer]


async def _fetch_keys(issuer: str) -> KeySet:
    import httpx2  # A process that meets no workload never loads it.

    from identity.logins.fetching import asking

    async def get(url: str) -> Any:
        return (await client.get(url)).raise_for_status().json()

    failure, base = f"Remit could not read the keys of {issuer}", issuer.rstrip("/")
    client = httpx2.AsyncClient(verify=await asyncio.to_thread(httpx2.create_ssl_context))
    async with asking(failure, "Try again shortly."), client:
        found = msgspec.convert(await get(f"{base}/.well-known/openid-configuration"), _Discovered)
        if found.issuer.rstrip("/") != base or not is_safe_for_secrets(found.jwks_uri):
            raise Unavailable(f"{failure}: it names another issuer, or keys that are not at https.")
        return KeySet.import_key_set(await get(found.jwks_uri))
