"""A metrics connector, opened."""

import asyncio
import hashlib
from collections import Counter
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial

import msgspec
from msgspec import Raw

from core.bulk import aside_if
from core.environment import NotSet
from gateway.connectors.metrics.answers import Json, lineage, table
from gateway.connectors.metrics.cache import Cache
from gateway.connectors.metrics.catalog import catalog
from gateway.connectors.metrics.change import MOST_GROUPS, explain
from gateway.connectors.metrics.connector import MetricsConnector
from gateway.connectors.metrics.engine import Engine, Session, refusal
from gateway.connectors.metrics.layer import Layer
from gateway.connectors.metrics.question import Question, understand
from gateway.connectors.metrics.reading import Reading, read
from gateway.connectors.protocol import MAX_RESULT_BYTES, Category, Dispatch, Host, Reply

_BULKY_ROWS = 200


class MetricsUpstream:
    def __init__(self, connector: MetricsConnector, host: Host) -> None:
        self._connector, self._environment = connector, host.environment
        self._layer = Layer(connector)
        if self._layer.faults:
            raise refusal("The connector's definitions have faults; run `remit policy check`.")
        self._cache = Cache(connector.cache) if connector.cache else None
        self._engines = _Engines(connector)

    async def vet(self, dispatch: Dispatch) -> None:
        if dispatch.action_name != "catalog":
            self._question(dispatch)

    async def send(self, dispatch: Dispatch) -> Reply:
        if dispatch.action_name == "catalog":
            body = msgspec.json.encode(catalog(self._layer, dispatch.args["metrics"]))
        else:
            body = await self._answer(dispatch)
        return Reply(status=200, body=Raw(body))

    async def close(self) -> None:
        await self._engines.close()

    def _question(self, dispatch: Dispatch) -> Question:
        return understand(self._layer, dispatch.action_name, dispatch.args, dispatch.person)

    async def _answer(self, dispatch: Dispatch) -> bytes:
        question, address = self._question(dispatch), self._address()
        # All that an answer depends on, the rows that this person may see included.
        terms = address, dispatch.action_name, dispatch.args, question.visible
        key = hashlib.sha256(msgspec.json.encode(terms, order="deterministic")).digest()
        if self._cache and (cached := self._cache.get(key)):
            return cached
        reading, answer = await self._compute(dispatch, question, address)
        origin = lineage(self._connector, question, reading)
        body = _encoded(answer, origin)
        if self._cache and all(each["freshness"] == "batch" for each in origin["metrics"]):
            self._cache.put(key, _encoded(answer, origin | {"cached": True}))
        return body

    async def _compute(
        self, dispatch: Dispatch, question: Question, address: str
    ) -> tuple[Reading, Json]:
        limit = dispatch.args.get("limit", self._connector.max_rows)
        if dispatch.action_name == "query":
            most, shape = limit, partial(table, is_asked_for="limit" in dispatch.args)
        else:
            most, shape = MOST_GROUPS, partial(explain)
        async with self._engines.session(address) as session:
            reading = await read(session, self._connector, question, most + 1)
        is_bulky = sum(map(len, reading.tables)) > _BULKY_ROWS
        return reading, await aside_if(is_bulky, shape, question, reading, limit)

    def _address(self) -> str:
        try:
            return self._environment.secret(self._connector.database)
        except NotSet as error:
            raise refusal(error.detail, Category.AUTH_REQUIRED) from None


class _Engines:
    """The engine for the secret as it is now. That of a rotated one closes when its queries end."""

    def __init__(self, connector: MetricsConnector) -> None:
        self._connector = connector
        self._open: dict[str, Engine] = {}
        self._queries = Counter[str]()

    @asynccontextmanager
    async def session(self, address: str) -> AsyncIterator[Session]:
        await self.close(but=address)
        if address not in self._open:  # Importing DuckDB takes a while.
            self._open.setdefault(address, await asyncio.to_thread(self._engine, address))
        self._queries[address] += 1
        try:
            async with self._open[address].session() as session:
                yield session
        finally:
            self._queries[address] -= 1

    async def close(self, but: str = "") -> None:
        idle = [each for each in self._open if each != but and not self._queries[each]]
        await asyncio.gather(*(self._open.pop(each).close() for each in idle))

    def _engine(self, address: str) -> Engine:
        if self._connector.engine == "duckdb":
            from gateway.connectors.metrics.duck import DuckDB

            return DuckDB(address, self._connector.concurrency)
        from gateway.connectors.metrics.postgres import Postgres

        return Postgres(address, self._connector.concurrency, self._connector.timeout)


def _encoded(answer: Json, origin: Json) -> bytes:
    body = msgspec.json.encode(answer | {"lineage": origin})
    if len(body) > MAX_RESULT_BYTES:
        raise refusal("The answer is larger than 16 MiB. Ask for fewer rows.")
    return body
