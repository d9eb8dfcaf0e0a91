"""The `metrics` connector kind: agents ask for registered metrics, and never write SQL."""

from gateway.connectors.metrics.connector import MetricsConnector
from gateway.connectors.protocol import Category, Host, Kind, SendError, Upstream


def _open(name: str, connector: MetricsConnector, host: Host) -> Upstream:
    if missing := connector.missing_extra():
        raise SendError(Category.PROCESS_START_FAILED, f"On this server, {missing}.")
    from gateway.connectors.metrics.upstream import MetricsUpstream

    return MetricsUpstream(connector, host)


KIND = Kind(MetricsConnector, _open)
