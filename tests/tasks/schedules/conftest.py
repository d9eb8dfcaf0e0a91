from tests.gateway.notifications.conftest import declare, heard, receivers  # noqa: F401
