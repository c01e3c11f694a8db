"""Spend by model, what a stopped task's next call needs, and fallbacks."""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    for table in ("runs", "tasks"):
        op.add_column(table, sa.Column("by_model", sa.JSON, nullable=False, server_default="[]"))
    for table in ("tasks", "attempts"):
        op.add_column(table, sa.Column("choice", sa.BigInteger))
    op.create_index("ix_tasks_status_choice", "tasks", ["status", "choice"])
    op.add_column("tasks", sa.Column("next_call", sa.Text))
    op.add_column(
        "attempts", sa.Column("last_ask", sa.BigInteger, nullable=False, server_default="0")
    )
