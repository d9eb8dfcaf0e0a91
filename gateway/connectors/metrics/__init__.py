"""The `metrics` connector kind: agents ask for registered metrics, and never write SQL."""

from core.environment import Environment
from gateway.connectors.metrics.connector import MetricsConnector
from gateway.connectors.protocol import Category, Host, Kind, SendError, Upstream


def _open(name: str, connector: MetricsConnector, host: Host) -> Upstream:
    _require_extra(connector)
    from gateway.connectors.metrics.upstream import MetricsUpstream

    return MetricsUpstream(connector, host)


async def _rehearse(connector: MetricsConnector, environment: Environment) -> str:
    _require_extra(connector)
    from gateway.connectors.metrics.rehearsal import rehearse

    return await rehearse(connector, environment)


def _require_extra(connector: MetricsConnector) -> None:
    if missing := connector.missing_extra():
        raise SendError(Category.PROCESS_START_FAILED, f"On this server, {missing}.")


KIND = Kind(MetricsConnector, _open, rehearse=_rehearse)
