"""A made-up shop on loopback, with its cluster and its traffic: `python stand_in.py PORT DATABASE`.

One pod of checkout has a new version, whose pool is too small.
"""

import json
import sys
from http.server import BaseHTTPRequestHandler, HTTPServer

import duckdb

FAULTY_POD = "checkout-3"
SOURCE = {
    "settings.env": "WORKERS=20\nPOOL_SIZE=5\n",
    "test.sh": """. ./settings.env
echo "$WORKERS workers share $POOL_SIZE connections"
test "$POOL_SIZE" -ge "$WORKERS"
""",
}
ERRORS = [
    "ERROR the client closed the connection",
    *["ERROR the pool of 5 database connections is exhausted by 20 workers"] * 8,
]
# A view, so that the fault began 40 minutes ago whenever it is asked about.
TRAFFIC = f"""
CREATE OR REPLACE TABLE served AS
SELECT n AS age, if(n % 2 = 0, 'checkout', 'search') AS service,
    concat(service, '-', n % 3 + 1) AS pod,
    if(pod = '{FAULTY_POD}' AND age < 2400, '2.4.0', '2.3.1') AS version,
    if(n % 900 = 450 OR version = '2.4.0' AND n % 5 < 3, 503, 200) AS status
FROM range(7200) AS t(n);
CREATE OR REPLACE VIEW requests AS SELECT *, now() - to_seconds(age) AS served_at FROM served;
"""

made: dict[str, list[object]] = {"/commits": [], "/builds": [], "/deployments": []}


class Shop(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        asked, is_faulty = self.path.partition("?")[0].rpartition("/")[2], FAULTY_POD in self.path
        if asked == "log":
            self._answer("\n".join(["INFO listening", *ERRORS * is_faulty]), "text/plain")
        elif asked == "events":
            columns = [{"name": name} for name in ("Type", "Reason", "Message")]
            rows = [{"cells": ["Warning", "Unhealthy", "Readiness probe failed: 503"]}] * is_faulty
            self._answer(json.dumps({"kind": "Table", "columnDefinitions": columns, "rows": rows}))
        elif asked == "source":
            self._answer(json.dumps(SOURCE))
        else:
            self._answer(json.dumps({"error_rate": 0.001 if made["/deployments"] else 0.12}))

    def do_POST(self) -> None:
        made[self.path].append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
        self._answer(json.dumps({"id": f"{self.path[1:-1]}-{len(made[self.path])}", "failures": 0}))

    def log_message(self, format: str, *args: object) -> None:
        pass

    def _answer(self, body: str, media_type: str = "application/json") -> None:
        self.send_response(200)
        self.send_header("Content-Type", media_type)
        self.end_headers()
        self.wfile.write(body.encode())


if __name__ == "__main__":
    with duckdb.connect(sys.argv[2]) as database:
        database.execute(TRAFFIC)
    server = HTTPServer(("127.0.0.1", int(sys.argv[1])), Shop)
    print(server.server_port, flush=True)
    server.serve_forever()
