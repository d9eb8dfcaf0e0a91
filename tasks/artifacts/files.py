"""The content of artifacts, in a folder or an object store.

A file's name and its key both come from its task and its SHA-256, under a secret. So equal content
is stored once for a task, and a file whose row is erased can be neither found nor read.
"""

import hmac
from pathlib import Path

from cryptography.exceptions import InvalidTag

from audit.exports.destinations import Destinations
from core.blobs import Blobs, Folder
from core.keys import Cipher
from core.problems import Conflict, NotFound, Unavailable
from registry.live import Registry


class Files:
    def __init__(
        self, registry: Registry, destinations: Destinations, home: Path | None, secret: bytes
    ) -> None:
        """`home` is for local mode alone: a replica's own disk would lose the others' files."""
        self._registry = registry
        self._destinations = destinations
        self._home = home
        self._secret = secret

    def address(self, task_id: str, sha256: str) -> str:
        return self._derive("address", task_id, sha256).hex()

    async def write(self, task_id: str, sha256: str, content: bytes) -> None:
        address = self.address(task_id, sha256)
        sealed = Cipher(self._derive("key", task_id, sha256)).encrypt(content, address)
        await (await self._store()).replace(self._path(address), sealed)

    async def read(self, task_id: str, sha256: str) -> bytes:
        address = self.address(task_id, sha256)
        try:
            sealed = await (await self._store()).read(self._path(address))
            return Cipher(self._derive("key", task_id, sha256)).decrypt(sealed, address)
        except (NotFound, InvalidTag, ValueError):
            raise Unavailable(
                f"The artifact's file, {self._path(address)}, is damaged or missing from the "
                "store; restore it from a backup."
            ) from None

    async def delete(self, address: str) -> None:
        await (await self._store()).delete(self._path(address))

    def _derive(self, *parts: str) -> bytes:
        return hmac.digest(self._secret, "/".join(parts).encode(), "sha256")

    def _path(self, address: str) -> str:
        return self._destinations.key("artifacts", address[:2], address)

    async def _store(self) -> Blobs:
        if place := (await self._registry.fresh()).snapshot.organization.artifacts:
            return self._destinations.open(place)
        if self._home is None:
            raise Conflict("Artifacts have no store yet; set `artifacts` in remit.yaml.")
        return Folder(self._home, "artifacts")
