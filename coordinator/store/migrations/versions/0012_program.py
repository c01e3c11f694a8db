"""A product's coordinator, the backlog's comments, and when a saved state began."""

import sqlalchemy as sa
from alembic import op

revision = "0012"
down_revision = "0011"

MOMENT = sa.DateTime(timezone=True)


def upgrade() -> None:
    for name in ("owner", "owner_session"):
        op.add_column("products", sa.Column(name, sa.Text))
    op.add_column("products", sa.Column("owner_until", MOMENT))
    op.add_column("products", sa.Column("told", sa.JSON))
    op.add_column("coordinator_states", sa.Column("started_at", MOMENT))
    op.create_table(
        "backlog_comments",
        *(
            sa.Column(name, sa.Text, nullable=False)
            for name in ("tenant", "initiative_key", "kind", "author", "text")
        ),
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer, "sqlite"), nullable=False),
        sa.Column("number", sa.BigInteger, nullable=False),
        sa.Column("at", MOMENT, nullable=False),
        sa.ForeignKeyConstraint(["tenant"], ["tenants.name"], name="fk_backlog_comments_tenant"),
        sa.ForeignKeyConstraint(
            ["initiative_key"],
            ["initiatives.key"],
            name="fk_backlog_comments_initiative_key",
            ondelete="CASCADE",
        ),
        sa.PrimaryKeyConstraint("id", name="pk_backlog_comments"),
    )
    op.create_index(
        "ix_backlog_comments_initiative_key_number",
        "backlog_comments",
        ["initiative_key", "number"],
    )
