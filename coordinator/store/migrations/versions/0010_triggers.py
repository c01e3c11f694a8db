"""Triggers and their firings, and where a product's repositories are."""

import sqlalchemy as sa
from alembic import op

revision = "0010"
down_revision = "0009"

MOMENT = sa.DateTime(timezone=True)


def upgrade() -> None:
    op.add_column("products", sa.Column("locations", sa.JSON))
    op.create_table(
        "triggers",
        *(
            sa.Column(n, sa.Text, nullable=False)
            for n in ("tenant", "id", "name", "plan", "token_hash", "created_by")
        ),
        *(
            sa.Column(n, sa.Text)
            for n in ("watches", "tz", "secret", "repo", "repository", "initiative")
        ),
        *(sa.Column(n, sa.Text) for n in ("paused_because", "trouble")),
        sa.Column("kind", sa.String(32), nullable=False),
        sa.Column("max_runs", sa.BigInteger, nullable=False),
        sa.Column("daily_usd", sa.BigInteger, nullable=False),
        sa.Column("counts_from", MOMENT, nullable=False),
        sa.Column("next_at", MOMENT),
        sa.Column("is_removed", sa.Boolean, nullable=False),
        sa.ForeignKeyConstraint(["tenant"], ["tenants.name"], name="fk_triggers_tenant"),
        sa.PrimaryKeyConstraint("id", name="pk_triggers"),
        sa.UniqueConstraint("tenant", "name", name="uq_triggers_tenant_name"),
    )
    op.create_table(
        "firings",
        *(
            sa.Column(n, sa.Text, nullable=False)
            for n in ("tenant", "id", "trigger_id", "key", "cause")
        ),
        *(sa.Column(n, sa.Text) for n in ("plan", "run_id", "outcome", "why", "said")),
        sa.Column("at", MOMENT, nullable=False),
        sa.Column("budget_usd", sa.BigInteger, nullable=False),
        sa.Column("spent_usd", sa.BigInteger, nullable=False),
        sa.Column("inputs", sa.JSON, nullable=False),
        sa.Column("issue", sa.BigInteger),
        sa.Column("comment_id", sa.BigInteger),
        sa.Column("is_followed", sa.Boolean, nullable=False),
        sa.ForeignKeyConstraint(["tenant"], ["tenants.name"], name="fk_firings_tenant"),
        sa.ForeignKeyConstraint(
            ["trigger_id"], ["triggers.id"], name="fk_firings_trigger_id", ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("id", name="pk_firings"),
        sa.UniqueConstraint("trigger_id", "key", name="uq_firings_trigger_id_key"),
    )
    op.create_index("ix_firings_trigger_id_at", "firings", ["trigger_id", "at"])
