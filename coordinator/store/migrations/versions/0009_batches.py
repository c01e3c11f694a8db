"""Batches in the merge queue, merge methods, and what a delivery knows of its repository."""

import sqlalchemy as sa
from alembic import op

revision = "0009"
down_revision = "0008"

CHOICE = sa.String(32)


def upgrade() -> None:
    # Runs that are open already go on as they were.
    op.add_column(
        "deliveries", sa.Column("examined", sa.Boolean, nullable=False, server_default=sa.true())
    )
    op.add_column(
        "deliveries", sa.Column("restarts", sa.BigInteger, nullable=False, server_default="0")
    )
    for name in ("excused", "obstacle", "turn_base"):
        op.add_column("deliveries", sa.Column(name, sa.Text))
    op.add_column("steps", sa.Column("method", CHOICE))
    op.add_column("steps", sa.Column("batch_id", sa.Text))
    op.add_column("steps", sa.Column("instead_of", sa.Text))
    op.create_table(
        "batches",
        sa.Column("tenant", sa.Text, nullable=False),
        sa.Column("id", sa.Text, nullable=False),
        sa.Column("run_key", sa.Text, nullable=False),
        sa.Column("members", sa.JSON, nullable=False),
        sa.Column("state", CHOICE, nullable=False),
        sa.Column("since", sa.DateTime(timezone=True), nullable=False),
        sa.Column("squashes", sa.Boolean, nullable=False),
        sa.Column("base", sa.Text, nullable=False),
        sa.Column("commit", sa.Text),
        sa.Column("pull_number", sa.BigInteger),
        sa.ForeignKeyConstraint(
            ["run_key"], ["runs.key"], name="fk_batches_run_key", ondelete="CASCADE"
        ),
        sa.ForeignKeyConstraint(["tenant"], ["tenants.name"], name="fk_batches_tenant"),
        sa.PrimaryKeyConstraint("id", name="pk_batches"),
    )
    op.create_index("ix_batches_run_key", "batches", ["run_key"])
