"""Consults, backlogs and staged actions."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"

MOMENT = sa.DateTime(timezone=True)
CHOICE = sa.String(32)


def upgrade() -> None:
    op.create_table(
        "consults",
        sa.Column("tenant", sa.Text, nullable=False),
        sa.Column("run_key", sa.Text, nullable=False),
        sa.Column("initiative_key", sa.Text, nullable=False),
        sa.Column("asker", sa.Text, nullable=False),
        sa.Column("question", sa.Text, nullable=False),
        sa.Column("sources", sa.JSON, nullable=False),
        sa.Column("at", MOMENT, nullable=False),
        sa.ForeignKeyConstraint(
            ["initiative_key"],
            ["initiatives.key"],
            name="fk_consults_initiative_key",
            ondelete="CASCADE",
        ),
        sa.ForeignKeyConstraint(
            ["run_key"], ["runs.key"], name="fk_consults_run_key", ondelete="CASCADE"
        ),
        sa.ForeignKeyConstraint(["tenant"], ["tenants.name"], name="fk_consults_tenant"),
        sa.PrimaryKeyConstraint("run_key", name="pk_consults"),
    )
    op.create_index("ix_consults_initiative_key_at", "consults", ["initiative_key", "at"])
    op.create_table(
        "backlog_tasks",
        sa.Column("tenant", sa.Text, nullable=False),
        sa.Column("initiative_key", sa.Text, nullable=False),
        sa.Column("number", sa.BigInteger, nullable=False),
        sa.Column("fields", sa.Text, nullable=False),
        sa.Column("links", sa.JSON, nullable=False),
        sa.Column("run_id", sa.Text),
        sa.Column("created_at", MOMENT, nullable=False),
        sa.ForeignKeyConstraint(
            ["initiative_key"],
            ["initiatives.key"],
            name="fk_backlog_tasks_initiative_key",
            ondelete="CASCADE",
        ),
        sa.ForeignKeyConstraint(["tenant"], ["tenants.name"], name="fk_backlog_tasks_tenant"),
        sa.PrimaryKeyConstraint("initiative_key", "number", name="pk_backlog_tasks"),
    )
    op.create_table(
        "staged_actions",
        sa.Column("tenant", sa.Text, nullable=False),
        sa.Column("id", sa.Text, nullable=False),
        sa.Column("initiative_key", sa.Text, nullable=False),
        sa.Column("decision_id", sa.Text, nullable=False),
        sa.Column("source", sa.Text, nullable=False),
        sa.Column("position", sa.BigInteger),
        sa.Column("suggestion", sa.Text, nullable=False),
        sa.Column("task", sa.BigInteger),
        sa.Column("before", sa.Text),
        sa.Column("preview", sa.Text, nullable=False),
        sa.Column("confirmation", CHOICE, nullable=False),
        sa.Column("staged_by", sa.Text, nullable=False),
        sa.Column("status", CHOICE, nullable=False),
        sa.Column("outcome", sa.Text),
        sa.Column("at", MOMENT, nullable=False),
        sa.ForeignKeyConstraint(
            ["decision_id"],
            ["decisions.id"],
            name="fk_staged_actions_decision_id",
            ondelete="CASCADE",
        ),
        sa.ForeignKeyConstraint(
            ["initiative_key"],
            ["initiatives.key"],
            name="fk_staged_actions_initiative_key",
            ondelete="CASCADE",
        ),
        sa.ForeignKeyConstraint(["tenant"], ["tenants.name"], name="fk_staged_actions_tenant"),
        sa.PrimaryKeyConstraint("id", name="pk_staged_actions"),
        sa.UniqueConstraint("decision_id", name="uq_staged_actions_decision_id"),
    )
    op.create_index(
        "ix_staged_actions_initiative_key_status", "staged_actions", ["initiative_key", "status"]
    )
    live = sa.text("status IN ('open', 'executing', 'executed')")
    op.create_index(
        "uq_staged_actions_once",
        "staged_actions",
        ["initiative_key", "source", "position"],
        unique=True,
        sqlite_where=live,
        postgresql_where=live,
    )
