"""What a governed metrics query adds to the plain SQL that gives the same figures."""

import asyncio
import json
import statistics
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from decimal import Decimal
from http.client import HTTPConnection
from pathlib import Path
from typing import Any, TypeAlias
from urllib.parse import urlsplit

import asyncpg
import duckdb

from bench import governance
from bench.processes import LOOPBACK, BenchmarkFailed, scratch
from bench.remit import remit
from bench.report import Row, at_most
from bench.wrk import Wrk
from core.cluster import private_cluster

Way: TypeAlias = Callable[[], list[tuple[Any, ...]]]

_DATA = """
CREATE TABLE loads AS SELECT now() AS finished_at;
CREATE TABLE customers (id integer PRIMARY KEY, region text);
INSERT INTO customers SELECT n, 'region-' || n % 5 FROM generate_series(0, 999) AS t(n);
CREATE TABLE orders AS
SELECT n % 1000 AS customer_id, CAST(n % 9973 * 0.01 AS decimal(10, 2)) AS amount,
    timestamptz '2026-01-01 00:00Z' + n * interval '5 minutes' AS placed
FROM generate_series(0, 99999) AS t(n);
CREATE INDEX by_time ON orders (placed);
ANALYZE;
"""
_READER = """CREATE ROLE reader LOGIN PASSWORD 'reader';
GRANT SELECT ON ALL TABLES IN SCHEMA public TO reader"""
_PLAIN = """SELECT region, sum(amount) FROM orders JOIN customers ON id = customer_id
WHERE region IN ('region-1', 'region-2')
AND placed >= '2026-03-01 00:00Z' AND placed < '2026-03-08 00:00Z' GROUP BY 1 ORDER BY 1"""
_ARGS = {
    "metrics": ["revenue"],
    "dimensions": ["region"],
    "period": {"from": "2026-03-01", "to": "2026-03-08"},
}


def run(wrk: Wrk) -> Iterator[Row]:
    for engine, database in (("postgresql", _postgres), ("duckdb", _duckdb)):
        with scratch() as folder, database(folder) as (address, plain):
            secret = {"REMIT_SECRET_SHOP": address}
            with remit(f"http://{LOOPBACK}", _files(engine), secret) as server:
                alone, governed = _compare(plain, server.url, server.token(), wrk.seconds)
        yield Row(f"{engine}: plain SQL, median", alone, "ms")
        yield Row(f"{engine}: governed query with no cache, median", governed, "ms")
        yield Row(f"{engine}: Remit adds", governed - alone, "ms", at_most(10))


def _compare(plain: Way, url: str, token: str, seconds: int) -> list[float]:
    def governed() -> list[tuple[Any, ...]]:
        body = json.dumps({"action": "shop:query", "args": _ARGS})
        connection.request("POST", "/v1/calls", body, {"Authorization": f"Bearer {token}"})
        if (call := json.load(connection.getresponse())).get("status") != "succeeded":
            raise BenchmarkFailed(f"The query got {call}")
        return [(row["region"], Decimal(row["revenue"])) for row in call["result"]["rows"]]

    timings: dict[Way, list[float]] = {plain: [], governed: []}
    with closing(HTTPConnection(urlsplit(url).netloc)) as connection:
        if plain() != governed():
            raise BenchmarkFailed("The query and the plain SQL give different figures.")
        end = time.monotonic() + seconds
        while time.monotonic() < end:
            for way, taken in timings.items():  # In turns, so that a slow spell hits both.
                started = time.perf_counter()
                way()
                taken.append((time.perf_counter() - started) * 1000)
    return [statistics.median(taken) for taken in timings.values()]


@contextmanager
def _postgres(folder: Path) -> Iterator[tuple[str, Way]]:
    with private_cluster(folder) as url, asyncio.Runner() as runner:
        connection = runner.run(asyncpg.connect(url))
        runner.run(connection.execute(_DATA + _READER))
        address = f"postgresql://reader:reader@{url.partition('@')[2]}"
        yield address, lambda: [tuple(row) for row in runner.run(connection.fetch(_PLAIN))]
        runner.run(connection.close())


@contextmanager
def _duckdb(folder: Path) -> Iterator[tuple[str, Way]]:
    with duckdb.connect(path := folder / "shop.duckdb") as loader:
        loader.execute(_DATA)
    with duckdb.connect(path, read_only=True) as connection:
        yield str(path), lambda: connection.execute(_PLAIN).fetchall()


def _files(engine: str) -> governance.Files:
    batch = {"freshness": "batch", "loaded_at": "SELECT max(finished_at) FROM loads"}
    customers = {
        "table": "customers",
        "key": ["id"],
        "dimensions": {"region": {"sql": "region"}},
        "row_filter": {"sql": "region", "groups": {governance.GROUP: ["region-1", "region-2"]}},
    }
    orders = {
        "table": "orders",
        "joins": {"customers": ["customer_id"]},
        "dimensions": {"placed": {"sql": "placed", "type": "timestamp"}},
    }
    revenue = {"model": "orders", "sum": "amount", "time": "placed"}
    connector = {
        "kind": "metrics",
        "owner": "data-platform@example.com",
        "entitled": [governance.GROUP],
        "engine": engine,
        "database": "SHOP",
        "cache": None,
        "models": {"customers": customers | batch, "orders": orders | batch},
        "metrics": {"revenue": {"description": "What was paid.", "versions": {"1": revenue}}},
    }
    rule = {"id": "shop", "actions": ["shop:*"], "when": 'agent_id != ""', "then": "allow"}
    return {"connectors/shop.yaml": connector, "policies/shop.yaml": {"rules": [rule]}}
