"""Unsettled calls, and what they claim."""

from migrations.upgrade import run_script

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    run_script(__file__, "0005_ledger.sql", "0005_claims.sql")
