"""`remit serve` takes its port and announces itself, and only then loads the server.

That takes seconds. A command given meanwhile finds the server, and waits in the port's backlog.
"""

import signal
import socket
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from core.private_files import make_private_folder
from core.problems import Problem
from core.settings import Settings
from remit.local_servers import announce

LOOPBACK = "127.0.0.1"
_DRAIN = 5  # Seconds.


def serve(
    repo: str, branch: str | None, host: str, port: int, processes: int, drain: int | None = None
) -> None:
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))  # Unwinds, so PostgreSQL is stopped.
    settings = Settings.from_environment()
    if not settings.oidc and host not in (LOOPBACK, "localhost"):
        raise Problem(f"Local mode listens on {LOOPBACK} only; --host needs single sign-on.")
    if drain is None:
        drain = 0 if host in (LOOPBACK, "localhost") else _DRAIN
    make_private_folder(settings.home)
    with ExitStack() as stack:
        listener, local = stack.enter_context(_listen(host, port)), None
        if not settings.oidc:
            local = stack.enter_context(announce(settings.home, *listener.getsockname()))
        from remit.server import run

        run(settings, listener, local, repo, branch, processes, drain)


@contextmanager
def _listen(host: str, port: int) -> Iterator[socket.socket]:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family, backlog=2048)
    except OSError as error:
        raise Problem(
            f"Cannot listen on port {port} of {host}: {error.strerror}. Try --port."
        ) from None
    with listener:
        yield listener
