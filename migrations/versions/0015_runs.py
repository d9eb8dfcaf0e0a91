"""Runs of agents on tasks."""

from migrations.upgrade import run_script

revision = "0015"
down_revision = "0014"


def upgrade() -> None:
    run_script(__file__)
