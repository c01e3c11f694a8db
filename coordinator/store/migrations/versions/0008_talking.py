"""Messages, follow-ups, edits and takeovers; and what is kept of runs that have been removed."""

import sqlalchemy as sa
from alembic import op

revision = "0008"
down_revision = "0007"

MOMENT = sa.DateTime(timezone=True)
CHOICE = sa.String(32)


def upgrade() -> None:
    for table in ("tasks", "attempts"):
        op.add_column(table, sa.Column("told", sa.BigInteger, nullable=False, server_default="0"))
    op.add_column("tasks", sa.Column("own_message", sa.Text))
    op.add_column("tasks", sa.Column("continues", sa.Text))
    op.add_column(
        "attempts",
        sa.Column("reached_verify", sa.Boolean, nullable=False, server_default=sa.false()),
    )
    op.add_column("attempts", sa.Column("hooked_message", sa.Text))
    op.add_column("attempts", sa.Column("held_up_since", MOMENT))
    op.add_column("attempts", sa.Column("halt", CHOICE))
    op.add_column("attempts", sa.Column("halted_by", sa.Text))
    op.add_column("events", sa.Column("past_run_key", sa.Text))
    op.create_table(
        "messages",
        sa.Column("tenant", sa.Text, nullable=False),
        sa.Column("id", sa.Text, nullable=False),
        sa.Column("task_id", sa.Text, nullable=False),
        sa.Column("number", sa.BigInteger, nullable=False),
        sa.Column("text", sa.Text, nullable=False),
        sa.Column("actor", sa.Text, nullable=False),
        sa.Column("at", MOMENT, nullable=False),
        sa.Column("urgent", sa.Boolean, nullable=False),
        sa.Column("is_answer", sa.Boolean, nullable=False),
        sa.Column("heard_in", sa.BigInteger),
        sa.ForeignKeyConstraint(
            ["task_id"], ["tasks.id"], name="fk_messages_task_id", ondelete="CASCADE"
        ),
        sa.ForeignKeyConstraint(["tenant"], ["tenants.name"], name="fk_messages_tenant"),
        sa.PrimaryKeyConstraint("id", name="pk_messages"),
        sa.UniqueConstraint("task_id", "number", name="uq_messages_task_id_number"),
    )
    op.create_table(
        "past_runs",
        sa.Column("tenant", sa.Text, nullable=False),
        sa.Column("key", sa.Text, nullable=False),
        sa.Column("run_id", sa.Text, nullable=False),
        sa.Column("level", CHOICE, nullable=False),
        sa.Column("submitted_by", sa.Text, nullable=False),
        sa.Column("repository", sa.Text),
        sa.Column("labels", sa.JSON, nullable=False),
        sa.ForeignKeyConstraint(["tenant"], ["tenants.name"], name="fk_past_runs_tenant"),
        sa.PrimaryKeyConstraint("key", name="pk_past_runs"),
    )
    op.create_table(
        "past_attempts",
        sa.Column("tenant", sa.Text, nullable=False),
        sa.Column("id", sa.Text, nullable=False),
        sa.Column("run_key", sa.Text, nullable=False),
        sa.Column("at", MOMENT, nullable=False),
        sa.Column("alias", sa.Text, nullable=False),
        sa.Column("agent", sa.Text),
        sa.Column("outcome", sa.Text, nullable=False),
        sa.Column("spent_usd", sa.BigInteger, nullable=False),
        sa.Column("spent_tokens", sa.BigInteger, nullable=False),
        sa.Column("usage", sa.Text),
        sa.ForeignKeyConstraint(["run_key"], ["past_runs.key"], name="fk_past_attempts_run_key"),
        sa.ForeignKeyConstraint(["tenant"], ["tenants.name"], name="fk_past_attempts_tenant"),
        sa.PrimaryKeyConstraint("id", name="pk_past_attempts"),
    )
    op.create_index("ix_past_attempts_tenant_at", "past_attempts", ["tenant", "at"])
