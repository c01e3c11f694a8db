"""A run counts what its attempts hold, a job says what holds it up, and states are checked."""

import sqlalchemy as sa
from alembic import op

revision = "0007"
down_revision = "0006"

_RUNNING = (
    "FROM attempts a JOIN tasks t ON t.id = a.task_id "
    "WHERE t.run_key = runs.key AND a.deadline IS NOT NULL"
)
_CHECKS = {
    "runs": {
        "ended": "(ended_at IS NULL) = (status IN ('running', 'paused'))",
        "paused": "pause_reason IS NULL OR status = 'paused'",
        "open": "ended_at IS NULL OR NOT (cancelling OR out_of_budget OR awaits_reservation)",
        "counts": "running >= 0 AND held_usd >= 0 AND held_tokens >= 0",
    },
    "tasks": {
        "wait": "(wait IS NOT NULL) = (status IN ('waiting', 'blocked'))",
        "attempted": "attempts > 0 OR status NOT IN ('running', 'landing')",
        "counts": "unmet >= 0 AND open_questions >= 0 AND forgiven <= attempts",
    },
    "attempts": {
        "ended": "(outcome IS NULL) = (ended_at IS NULL)",
        "running": "outcome IS NULL OR deadline IS NULL",
    },
    "leases": {"owner": "owner = coalesce(task_id, run_key)"},
    "decisions": {
        "closed": "(closed_at IS NULL) = (status IN ('open', 'acknowledged'))",
        "applied": "closed_at IS NOT NULL OR (answer IS NULL AND NOT applied)",
        "task": "task_id IS NULL OR run_key IS NOT NULL",
    },
}


def upgrade() -> None:
    op.add_column("ticks", sa.Column("since", sa.DateTime(timezone=True)))
    op.add_column("jobs", sa.Column("trouble", sa.Text))
    op.add_column("jobs", sa.Column("troubled_since", sa.DateTime(timezone=True)))
    op.create_index("ix_jobs_troubled_since", "jobs", ["troubled_since"])
    totals = {"running": f"count(*) {_RUNNING}"}
    for unit in ("usd", "tokens"):
        left = f"a.allowed_{unit} - a.spent_{unit}"
        totals[f"held_{unit}"] = f"coalesce(sum({left}), 0) {_RUNNING} AND {left} > 0"
    for name, total in totals.items():
        op.add_column("runs", sa.Column(name, sa.BigInteger, nullable=False, server_default="0"))
        op.execute(f"UPDATE runs SET {name} = (SELECT {total}) WHERE ended_at IS NULL")
    op.execute(
        "UPDATE runs SET out_of_budget = false, awaits_reservation = false, cancelling = false "
        "WHERE ended_at IS NOT NULL"
    )
    op.execute("UPDATE runs SET pause_reason = NULL WHERE status != 'paused'")
    for table, checks in _CHECKS.items():
        with op.batch_alter_table(table) as batch:
            if table == "tasks":
                batch.alter_column("published", nullable=True)
            for name, condition in checks.items():
                batch.create_check_constraint(f"ck_{table}_{name}", condition)
