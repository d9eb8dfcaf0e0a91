"""Shadow agents' proposals."""

from migrations.upgrade import run_script

revision = "0018"
down_revision = "0017"


def upgrade() -> None:
    run_script(__file__)
