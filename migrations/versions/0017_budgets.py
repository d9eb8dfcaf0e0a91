"""Budgets, quotas, the bill and leases."""

from migrations.upgrade import run_script

revision = "0017"
down_revision = "0016"


def upgrade() -> None:
    run_script(__file__, "0017_leases.sql")
