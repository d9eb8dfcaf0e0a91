import asyncio
import itertools
from concurrent.futures import ThreadPoolExecutor

import asyncpg

from migrations.upgrade import upgrade


def sql(url, statement, *values, schema="remit"):
    async def run():
        connection = await asyncpg.connect(url, server_settings={"search_path": schema})
        try:
            return await connection.fetch(statement, *values)
        finally:
            await connection.close()

    with ThreadPoolExecutor(1) as apart:  # Playwright may hold this thread's event loop.
        return apart.submit(asyncio.run, run()).result()


class Postgres:
    """A running cluster, which hands out databases."""

    def __init__(self, url):
        self.url = url
        self._numbers = itertools.count()
        sql(url, "CREATE DATABASE migrated")
        asyncio.run(upgrade(self.url_of("migrated")))

    def url_of(self, database, user=None):
        url = self.url.replace("/postgres?", f"/{database}?")
        return f"postgresql://{user}:{user}@{url.partition('@')[2]}" if user else url

    def new_database(self, options="TEMPLATE migrated"):
        name = f"test_{next(self._numbers)}"
        sql(self.url, f"CREATE DATABASE {name} {options}")
        return name
