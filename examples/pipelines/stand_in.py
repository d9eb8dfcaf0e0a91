"""A made-up shop on loopback: `python stand_in.py PORT`. Its errors fall after a deployment."""

import json
import sys
from http.server import BaseHTTPRequestHandler, HTTPServer

made: dict[str, list[object]] = {"/commits": [], "/builds": [], "/deployments": []}


class Shop(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        if self.path.startswith("/logs"):
            self._answer({"error": "the pool of 5 database connections is exhausted"})
        else:
            self._answer({"error_rate": 0.001 if made["/deployments"] else 0.12})

    def do_POST(self) -> None:
        made[self.path].append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
        self._answer({"id": f"{self.path[1:-1]}-{len(made[self.path])}", "failures": 0})

    def _answer(self, body: object) -> None:
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())


if __name__ == "__main__":
    server = HTTPServer(("127.0.0.1", int(sys.argv[1])), Shop)
    print(server.server_port, flush=True)
    server.serve_forever()
