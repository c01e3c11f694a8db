"""What a branch must hold, what a task left out, named locks, and interrupted runs."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"

MOMENT = sa.DateTime(timezone=True)


def upgrade() -> None:
    op.add_column("runs", sa.Column("tips", sa.JSON, nullable=False, server_default="[]"))
    runs = sa.table("runs", sa.column("head", sa.Text), sa.column("tips", sa.JSON))
    as_list = (
        sa.func.json_array if op.get_bind().dialect.name == "sqlite" else sa.func.json_build_array
    )
    op.execute(runs.update().where(runs.c.head.is_not(None)).values(tips=as_list(runs.c.head)))

    op.add_column("runs", sa.Column("held_as", sa.Text))
    op.execute("UPDATE runs SET held_as = 'manual' WHERE paused_by_hand")
    op.drop_column("runs", "paused_by_hand")

    op.add_column("tasks", sa.Column("set_aside", sa.JSON))
    op.add_column("tasks", sa.Column("unchanged_because", sa.Text))
    op.add_column(
        "attempts", sa.Column("finished", sa.Boolean, nullable=False, server_default=sa.false())
    )
    op.create_table(
        "locks",
        sa.Column("tenant", sa.Text, nullable=False),
        sa.Column("task_id", sa.Text, nullable=False),
        sa.Column("name", sa.Text, nullable=False),
        sa.Column("held", sa.Boolean, nullable=False),
        sa.Column("since", MOMENT, nullable=False),
        sa.ForeignKeyConstraint(
            ["task_id"], ["tasks.id"], name="fk_locks_task_id", ondelete="CASCADE"
        ),
        sa.ForeignKeyConstraint(["tenant"], ["tenants.name"], name="fk_locks_tenant"),
        sa.PrimaryKeyConstraint("task_id", "name", name="pk_locks"),
    )
    op.create_index("ix_locks_tenant_name_since", "locks", ["tenant", "name", "since"])
    held = sa.text("held")
    op.create_index(
        "uq_locks_one_holder",
        "locks",
        ["tenant", "name"],
        unique=True,
        sqlite_where=held,
        postgresql_where=held,
    )
