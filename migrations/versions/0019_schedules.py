"""Schedules, inbound events and runs of pipelines."""

from migrations.upgrade import run_script

revision = "0019"
down_revision = "0018"


def upgrade() -> None:
    run_script(__file__)
