"""A node's side of `logs` and `exec`, for a real API server to pass those requests on to."""

import asyncio
import ssl
import threading
from contextlib import contextmanager

from aiohttp import web

from tests.support.deployment import ok

NODE = "node-1"


@contextmanager
def running_kubelet(cluster, answer):
    """`answer` is the aiohttp handler of every request."""
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(cluster.folder / "server.pem")
    loop = asyncio.new_event_loop()
    (thread := threading.Thread(target=loop.run_forever, daemon=True)).start()

    async def start():
        await (runner := web.ServerRunner(web.Server(answer), shutdown_timeout=1)).setup()
        await web.TCPSite(runner, "127.0.0.1", 0, ssl_context=tls).start()
        return runner

    runner = asyncio.run_coroutine_threadsafe(start(), loop).result()
    try:
        status = {"addresses": [{"type": "InternalIP", "address": "127.0.0.1"}]}
        status["daemonEndpoints"] = {"kubeletEndpoint": {"Port": runner.addresses[0][1]}}
        ok(cluster.http.post("/api/v1/nodes", json={"metadata": {"name": NODE}, "status": status}))
        yield
    finally:
        asyncio.run_coroutine_threadsafe(runner.cleanup(), loop).result()
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        loop.close()
