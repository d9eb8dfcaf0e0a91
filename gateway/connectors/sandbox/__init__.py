"""The `sandbox` connector kind."""

from core.environment import Environment
from gateway.connectors.protocol import Host, Kind, Upstream
from gateway.connectors.sandbox.definition import SandboxConnector


def _open(name: str, connector: SandboxConnector, host: Host) -> Upstream:
    from gateway.connectors.sandbox.upstream import SandboxUpstream

    return SandboxUpstream(connector, host)


async def _rehearse(connector: SandboxConnector, environment: Environment) -> str:
    from gateway.connectors.sandbox.upstream import rehearse

    return await rehearse(connector, environment)


KIND = Kind(SandboxConnector, _open, _rehearse)
