"""An AG-UI endpoint, which reads and writes with the protocol's own package."""

import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from ag_ui.core import RunAgentInput, RunFinishedEvent, RunStartedEvent
from ag_ui.encoder import EventEncoder


def started(given, run_id=None):
    return RunStartedEvent(thread_id=given.thread_id, run_id=run_id or given.run_id)


def finished(given, run_id=None, **more):
    return RunFinishedEvent(thread_id=given.thread_id, run_id=run_id or given.run_id, **more)


@contextmanager
def endpoint(agent, status=200, **headers):
    """`agent(input, request)` gives events, or bytes to send as they are."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))
            events, encoder = agent(RunAgentInput.model_validate_json(body), self), EventEncoder()
            self.send_response(status)
            for name, value in ({"Content-Type": encoder.get_content_type()} | headers).items():
                self.send_header(name, value)
            self.end_headers()
            with suppress(ConnectionError):
                for each in events:
                    self.wfile.write(each if type(each) is bytes else encoder.encode(each).encode())

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/agent"
        finally:
            server.shutdown()
