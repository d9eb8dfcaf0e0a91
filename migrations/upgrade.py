"""Brings the schema up to date. It runs as its own process, to keep Alembic out of the server."""

import asyncio
import sys
from pathlib import Path

import asyncpg
from alembic import command, op
from alembic.config import Config
from sqlalchemy import Connection, NullPool
from sqlalchemy.ext.asyncio import create_async_engine

from core.database import SCHEMA
from migrations.prepare import SCHEMA_LOCK


def run_script(revision_file: str, *further: str) -> None:
    """Runs the `.sql` file of a revision's name, and then any others that are named."""
    own = Path(revision_file).with_suffix(".sql")
    script = "".join(own.with_name(name).read_text("utf-8") for name in (own.name, *further))
    driver = op.get_bind().connection.dbapi_connection
    assert driver is not None
    driver.run_async(lambda connection: connection.execute(script))


async def upgrade(url: str) -> None:
    engine = create_async_engine(
        "postgresql+asyncpg://", async_creator=lambda: asyncpg.connect(url), poolclass=NullPool
    )
    async with engine.begin() as connection:
        await connection.run_sync(_upgrade)


def _upgrade(connection: Connection) -> None:
    connection.exec_driver_sql(f"SELECT pg_advisory_xact_lock({SCHEMA_LOCK})")
    if connection.exec_driver_sql(f"SELECT to_regnamespace('{SCHEMA}')").scalar() is None:
        connection.exec_driver_sql(f"CREATE SCHEMA {SCHEMA}")
    connection.exec_driver_sql(f"SET LOCAL search_path = {SCHEMA}")
    # Calls on the running replicas queue behind a statement that waits for a table.
    connection.exec_driver_sql("SET LOCAL lock_timeout = '3s'")
    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", "migrations:.")
    command.upgrade(config, "head")


if __name__ == "__main__":
    asyncio.run(upgrade(sys.stdin.read()))  # Not an argument: others could see its password.
