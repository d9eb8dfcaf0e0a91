"""The `memory` connector kind."""

from gateway.connectors.memory.definition import MemoryConnector
from gateway.connectors.protocol import Host, Kind, Upstream


def _open(name: str, connector: MemoryConnector, host: Host) -> Upstream:
    from gateway.connectors.memory.upstream import MemoryUpstream

    assert host.memory
    return MemoryUpstream(name, connector, host.memory)


KIND = Kind(MemoryConnector, _open)
