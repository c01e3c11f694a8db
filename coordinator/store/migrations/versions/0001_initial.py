"""The first schema."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

MOMENT = sa.DateTime(timezone=True)
CHOICE = sa.String(32)
SERIAL = sa.BigInteger().with_variant(sa.Integer, "sqlite")


def upgrade() -> None:
    op.create_table(
        "tenants",
        sa.Column("name", sa.Text, nullable=False),
        sa.Column("limits", sa.Text),
        sa.Column("repositories", sa.JSON),
        sa.PrimaryKeyConstraint("name", name="pk_tenants"),
    )
    op.create_table(
        "ticks",
        sa.Column("id", sa.BigInteger, autoincrement=False, nullable=False),
        sa.Column("at", MOMENT),
        sa.PrimaryKeyConstraint("id", name="pk_ticks"),
    )
    op.create_table(
        "cool_downs",
        sa.Column("tenant", sa.Text, nullable=False),
        sa.Column("provider", sa.Text, nullable=False),
        sa.Column("until", MOMENT, nullable=False),
        sa.ForeignKeyConstraint(["tenant"], ["tenants.name"], name="fk_cool_downs_tenant"),
        sa.PrimaryKeyConstraint("tenant", "provider", name="pk_cool_downs"),
    )
    op.create_table(
        "jobs",
        sa.Column("tenant", sa.Text, nullable=False),
        sa.Column("id", sa.Text, nullable=False),
        sa.Column("kind", CHOICE, nullable=False),
        sa.Column("subject", sa.Text, nullable=False),
        sa.Column("run_key", sa.Text),
        sa.Column("label", sa.Text, nullable=False),
        sa.Column("payload", sa.Text),
        sa.Column("due_at", MOMENT, nullable=False),
        sa.Column("message_id", sa.Text),
        sa.Column("tries", sa.BigInteger, nullable=False),
        sa.Column("postponed", sa.Boolean, nullable=False),
        sa.ForeignKeyConstraint(["tenant"], ["tenants.name"], name="fk_jobs_tenant"),
        sa.PrimaryKeyConstraint("id", name="pk_jobs"),
    )
    op.create_index("ix_jobs_due_at", "jobs", ["due_at"])
    op.create_index("ix_jobs_run_key", "jobs", ["run_key"])
    op.create_index("ix_jobs_subject", "jobs", ["subject"])
    op.create_table(
        "months",
        sa.Column("tenant", sa.Text, nullable=False),
        sa.Column("month", sa.Text, nullable=False),
        sa.Column("spent_usd", sa.BigInteger, nullable=False),
        sa.Column("extended_usd", sa.BigInteger, nullable=False),
        sa.ForeignKeyConstraint(["tenant"], ["tenants.name"], name="fk_months_tenant"),
        sa.PrimaryKeyConstraint("tenant", "month", name="pk_months"),
    )
    op.create_table(
        "scopes",
        sa.Column("tenant", sa.Text, nullable=False),
        sa.Column("id", sa.Text, nullable=False),
        sa.Column("name", sa.Text, nullable=False),
        sa.Column("version", sa.BigInteger, nullable=False),
        sa.Column("nonce", sa.Text, nullable=False),
        sa.ForeignKeyConstraint(["tenant"], ["tenants.name"], name="fk_scopes_tenant"),
        sa.PrimaryKeyConstraint("id", name="pk_scopes"),
    )
    op.create_table(
        "targets",
        sa.Column("tenant", sa.Text, nullable=False),
        sa.Column("name", sa.Text, nullable=False),
        sa.Column("url", sa.Text, nullable=False),
        sa.Column("secret", sa.Text),
        sa.Column("always", sa.Boolean, nullable=False),
        sa.ForeignKeyConstraint(["tenant"], ["tenants.name"], name="fk_targets_tenant"),
        sa.PrimaryKeyConstraint("tenant", "name", name="pk_targets"),
    )
    op.create_table(
        "tokens",
        sa.Column("tenant", sa.Text, nullable=False),
        sa.Column("hash", sa.Text, nullable=False),
        sa.Column("name", sa.Text, nullable=False),
        sa.Column("kind", CHOICE, nullable=False),
        sa.Column("admin", sa.Boolean, nullable=False),
        sa.Column("clearance", CHOICE, nullable=False),
        sa.Column("created_at", MOMENT, nullable=False),
        sa.Column("expires_at", MOMENT),
        sa.Column("revoked_at", MOMENT),
        sa.ForeignKeyConstraint(["tenant"], ["tenants.name"], name="fk_tokens_tenant"),
        sa.PrimaryKeyConstraint("hash", name="pk_tokens"),
    )
    _unique_where("uq_tokens_live_name", "tokens", ["tenant", "name"], "revoked_at IS NULL")
    op.create_table(
        "workers",
        sa.Column("tenant", sa.Text, nullable=False),
        sa.Column("name", sa.Text, nullable=False),
        sa.Column("slots", sa.BigInteger, nullable=False),
        sa.Column("queues", sa.JSON, nullable=False),
        sa.Column("harnesses", sa.JSON, nullable=False),
        sa.Column("lanes", sa.JSON, nullable=False),
        sa.Column("problem", sa.Text),
        sa.Column("seen_at", MOMENT, nullable=False),
        sa.ForeignKeyConstraint(["tenant"], ["tenants.name"], name="fk_workers_tenant"),
        sa.PrimaryKeyConstraint("tenant", "name", name="pk_workers"),
    )
    op.create_table(
        "products",
        sa.Column("tenant", sa.Text, nullable=False),
        sa.Column("name", sa.Text, nullable=False),
        sa.Column("repositories", sa.JSON, nullable=False),
        sa.Column("reviews", sa.JSON, nullable=False),
        sa.ForeignKeyConstraint(["tenant"], ["tenants.name"], name="fk_products_tenant"),
        sa.PrimaryKeyConstraint("tenant", "name", name="pk_products"),
    )
    op.create_table(
        "initiatives",
        sa.Column("tenant", sa.Text, nullable=False),
        sa.Column("key", sa.Text, nullable=False),
        sa.Column("name", sa.Text, nullable=False),
        sa.Column("scope_id", sa.Text, nullable=False),
        sa.Column("product", sa.Text),
        sa.Column("status", CHOICE, nullable=False),
        sa.Column("archived", sa.Boolean, nullable=False),
        sa.Column("level", CHOICE, nullable=False),
        sa.Column("confirmation", CHOICE, nullable=False),
        sa.Column("charter", sa.Text, nullable=False),
        sa.Column("charter_version", sa.BigInteger, nullable=False),
        sa.Column("approval_id", sa.Text),
        sa.Column("approved_by", sa.Text),
        sa.Column("members", sa.JSON, nullable=False),
        sa.Column("capacity", sa.BigInteger),
        sa.Column("owner", sa.Text),
        sa.Column("owner_until", MOMENT),
        sa.Column("created_at", MOMENT, nullable=False),
        sa.ForeignKeyConstraint(["scope_id"], ["scopes.id"], name="fk_initiatives_scope_id"),
        sa.ForeignKeyConstraint(["tenant"], ["tenants.name"], name="fk_initiatives_tenant"),
        sa.PrimaryKeyConstraint("key", name="pk_initiatives"),
        sa.UniqueConstraint("tenant", "name", name="uq_initiatives_tenant_name"),
    )
    op.create_table(
        "runs",
        sa.Column("tenant", sa.Text, nullable=False),
        sa.Column("key", sa.Text, nullable=False),
        sa.Column("run_id", sa.Text, nullable=False),
        sa.Column("scope_id", sa.Text, nullable=False),
        sa.Column("initiative_key", sa.Text),
        sa.Column("level", CHOICE, nullable=False),
        sa.Column("is_consult", sa.Boolean, nullable=False),
        sa.Column("idempotency_key", sa.Text),
        sa.Column("fingerprint", sa.Text, nullable=False),
        sa.Column("submitted_by", sa.Text, nullable=False),
        sa.Column("options", sa.Text, nullable=False),
        sa.Column("source", sa.Text),
        sa.Column("repository", sa.Text),
        sa.Column("status", CHOICE, nullable=False),
        sa.Column("pause_reason", sa.Text),
        sa.Column("paused_by_hand", sa.Boolean, nullable=False),
        sa.Column("out_of_budget", sa.Boolean, nullable=False),
        sa.Column("hosted", sa.Boolean, nullable=False),
        sa.Column("active_at", MOMENT),
        sa.Column("interrupted", sa.Boolean, nullable=False),
        sa.Column("has_models", sa.Boolean, nullable=False),
        sa.Column("metered", sa.Boolean),
        sa.Column("cancelling", sa.Boolean, nullable=False),
        sa.Column("awaits_reservation", sa.Boolean, nullable=False),
        sa.Column("discarded", sa.Boolean, nullable=False),
        sa.Column("deferred", sa.Text),
        sa.Column("head", sa.Text),
        sa.Column("created_at", MOMENT, nullable=False),
        sa.Column("last_claim_at", MOMENT),
        sa.Column("ended_at", MOMENT),
        sa.Column("trace", sa.Text),
        sa.Column("words", sa.Text, nullable=False),
        sa.Column("budget_usd", sa.BigInteger),
        sa.Column("budget_tokens", sa.BigInteger),
        sa.Column("spent_usd", sa.BigInteger, nullable=False),
        sa.Column("spent_tokens", sa.BigInteger, nullable=False),
        sa.Column("unpriced_tokens", sa.BigInteger, nullable=False),
        sa.Column("estimates", sa.BigInteger, nullable=False),
        sa.Column("notional", sa.Boolean, nullable=False),
        sa.ForeignKeyConstraint(
            ["initiative_key"], ["initiatives.key"], name="fk_runs_initiative_key"
        ),
        sa.ForeignKeyConstraint(["scope_id"], ["scopes.id"], name="fk_runs_scope_id"),
        sa.ForeignKeyConstraint(["tenant"], ["tenants.name"], name="fk_runs_tenant"),
        sa.PrimaryKeyConstraint("key", name="pk_runs"),
        sa.UniqueConstraint("tenant", "idempotency_key", name="uq_runs_tenant_idempotency_key"),
        sa.UniqueConstraint("tenant", "run_id", name="uq_runs_tenant_run_id"),
    )
    op.create_index("ix_runs_active_at", "runs", ["active_at"])
    op.create_index("ix_runs_ended_at", "runs", ["ended_at"])
    op.create_index("ix_runs_initiative_key", "runs", ["initiative_key"])
    op.create_index("ix_runs_tenant_created_at", "runs", ["tenant", "created_at"])
    op.create_index("ix_runs_tenant_status", "runs", ["tenant", "status"])
    op.create_table(
        "events",
        sa.Column("tenant", sa.Text, nullable=False),
        sa.Column("id", SERIAL, nullable=False),
        sa.Column("at", MOMENT, nullable=False),
        sa.Column("run_key", sa.Text),
        sa.Column("initiative_key", sa.Text),
        sa.Column("alias", sa.Text),
        sa.Column("kind", sa.Text, nullable=False),
        sa.Column("actor", sa.Text, nullable=False),
        sa.Column("message", sa.Text, nullable=False),
        sa.Column("wait", CHOICE),
        sa.ForeignKeyConstraint(
            ["run_key"], ["runs.key"], name="fk_events_run_key", ondelete="CASCADE"
        ),
        sa.ForeignKeyConstraint(
            ["initiative_key"],
            ["initiatives.key"],
            name="fk_events_initiative_key",
            ondelete="CASCADE",
        ),
        sa.ForeignKeyConstraint(["tenant"], ["tenants.name"], name="fk_events_tenant"),
        sa.PrimaryKeyConstraint("id", name="pk_events"),
        sqlite_autoincrement=True,
    )
    op.create_index("ix_events_initiative_key", "events", ["initiative_key"])
    op.create_index("ix_events_run_key_id", "events", ["run_key", "id"])
    op.create_table(
        "extensions",
        sa.Column("tenant", sa.Text, nullable=False),
        sa.Column("id", SERIAL, nullable=False),
        sa.Column("run_key", sa.Text, nullable=False),
        sa.Column("work", sa.Text),
        sa.Column("forced_because", sa.Text),
        sa.ForeignKeyConstraint(
            ["run_key"], ["runs.key"], name="fk_extensions_run_key", ondelete="CASCADE"
        ),
        sa.ForeignKeyConstraint(["tenant"], ["tenants.name"], name="fk_extensions_tenant"),
        sa.PrimaryKeyConstraint("id", name="pk_extensions"),
    )
    op.create_index("ix_extensions_run_key", "extensions", ["run_key"])
    op.create_table(
        "subtasks",
        sa.Column("tenant", sa.Text, nullable=False),
        sa.Column("id", sa.Text, nullable=False),
        sa.Column("run_key", sa.Text, nullable=False),
        sa.Column("label", sa.Text, nullable=False),
        sa.Column("status", sa.Text, nullable=False),
        sa.Column("agent", sa.Text),
        sa.Column("note", sa.Text),
        sa.Column("created_at", MOMENT, nullable=False),
        sa.ForeignKeyConstraint(
            ["run_key"], ["runs.key"], name="fk_subtasks_run_key", ondelete="CASCADE"
        ),
        sa.ForeignKeyConstraint(["tenant"], ["tenants.name"], name="fk_subtasks_tenant"),
        sa.PrimaryKeyConstraint("id", name="pk_subtasks"),
    )
    op.create_index("ix_subtasks_run_key", "subtasks", ["run_key"])
    op.create_table(
        "tasks",
        sa.Column("tenant", sa.Text, nullable=False),
        sa.Column("id", sa.Text, nullable=False),
        sa.Column("run_key", sa.Text, nullable=False),
        sa.Column("position", sa.BigInteger, nullable=False),
        sa.Column("alias", sa.Text, nullable=False),
        sa.Column("spec", sa.Text, nullable=False),
        sa.Column("role", CHOICE, nullable=False),
        sa.Column("queue", sa.Text, nullable=False),
        sa.Column("harness", sa.Text),
        sa.Column("pass_notes", sa.JSON, nullable=False),
        sa.Column("writes", sa.JSON, nullable=False),
        sa.Column("wave", sa.BigInteger, nullable=False),
        sa.Column("rank", sa.BigInteger, nullable=False),
        sa.Column("status", CHOICE, nullable=False),
        sa.Column("queued_at", MOMENT),
        sa.Column("unmet", sa.BigInteger, nullable=False),
        sa.Column("wait", CHOICE),
        sa.Column("note", sa.Text),
        sa.Column("not_before", MOMENT),
        sa.Column("bottleneck", sa.Text),
        sa.Column("waiting_since", MOMENT),
        sa.Column("open_questions", sa.BigInteger, nullable=False),
        sa.Column("has_questions", sa.Boolean, nullable=False),
        sa.Column("approved_until", MOMENT),
        sa.Column("waived", sa.Boolean, nullable=False),
        sa.Column("recheck_of", sa.Text),
        sa.Column("purpose", CHOICE),
        sa.Column("given", sa.Text),
        sa.Column("published", sa.Boolean, nullable=False),
        sa.Column("message_id", sa.Text),
        sa.Column("attempts", sa.BigInteger, nullable=False),
        sa.Column("forgiven", sa.BigInteger, nullable=False),
        sa.Column("max_attempts", sa.BigInteger, nullable=False),
        sa.Column("result", sa.Text),
        sa.Column("verdict", CHOICE),
        sa.Column("checked_commit", sa.Text),
        sa.Column("findings", sa.JSON, nullable=False),
        sa.Column("commit", sa.Text),
        sa.Column("budget_usd", sa.BigInteger),
        sa.Column("budget_tokens", sa.BigInteger),
        sa.Column("spent_usd", sa.BigInteger, nullable=False),
        sa.Column("spent_tokens", sa.BigInteger, nullable=False),
        sa.Column("unpriced_tokens", sa.BigInteger, nullable=False),
        sa.Column("estimates", sa.BigInteger, nullable=False),
        sa.Column("notional", sa.Boolean, nullable=False),
        sa.ForeignKeyConstraint(
            ["run_key"], ["runs.key"], name="fk_tasks_run_key", ondelete="CASCADE"
        ),
        sa.ForeignKeyConstraint(["tenant"], ["tenants.name"], name="fk_tasks_tenant"),
        sa.PrimaryKeyConstraint("id", name="pk_tasks"),
        sa.UniqueConstraint("run_key", "alias", name="uq_tasks_run_key_alias"),
        sa.UniqueConstraint("run_key", "position", name="uq_tasks_run_key_position"),
    )
    op.create_index(
        "ix_tasks_backlog", "tasks", ["status", "tenant", "queue", "published", "run_key", "rank"]
    )
    op.create_index("ix_tasks_bottleneck_waiting_since", "tasks", ["bottleneck", "waiting_since"])
    op.create_index("ix_tasks_recheck_of", "tasks", ["recheck_of"])
    op.create_index("ix_tasks_run_key_status", "tasks", ["run_key", "status"])
    op.create_index("ix_tasks_status_not_before", "tasks", ["status", "not_before"])
    op.create_table(
        "attempts",
        sa.Column("tenant", sa.Text, nullable=False),
        sa.Column("id", sa.Text, nullable=False),
        sa.Column("task_id", sa.Text, nullable=False),
        sa.Column("number", sa.BigInteger, nullable=False),
        sa.Column("token_hash", sa.Text, nullable=False),
        sa.Column("worker", sa.Text, nullable=False),
        sa.Column("message_id", sa.Text),
        sa.Column("started_at", MOMENT, nullable=False),
        sa.Column("deadline", MOMENT),
        sa.Column("ceilings", sa.JSON, nullable=False),
        sa.Column("quiet_since", MOMENT),
        sa.Column("stalled", sa.Boolean, nullable=False),
        sa.Column("asked", sa.Boolean, nullable=False),
        sa.Column("usage", sa.Text),
        sa.Column("spent_usd", sa.BigInteger, nullable=False),
        sa.Column("spent_tokens", sa.BigInteger, nullable=False),
        sa.Column("allowed_usd", sa.BigInteger),
        sa.Column("allowed_tokens", sa.BigInteger),
        sa.Column("estimated", sa.Boolean, nullable=False),
        sa.Column("releasing", sa.JSON, nullable=False),
        sa.Column("log_size", sa.BigInteger, nullable=False),
        sa.Column("raw_size", sa.BigInteger, nullable=False),
        sa.Column("passes_done", sa.BigInteger, nullable=False),
        sa.Column("commit", sa.Text),
        sa.Column("outcome", CHOICE),
        sa.Column("conflicted", sa.Boolean, nullable=False),
        sa.Column("error", sa.Text),
        sa.Column("ended_at", MOMENT),
        sa.ForeignKeyConstraint(
            ["task_id"], ["tasks.id"], name="fk_attempts_task_id", ondelete="CASCADE"
        ),
        sa.ForeignKeyConstraint(["tenant"], ["tenants.name"], name="fk_attempts_tenant"),
        sa.PrimaryKeyConstraint("id", name="pk_attempts"),
        sa.UniqueConstraint("task_id", "number", name="uq_attempts_task_id_number"),
        sa.UniqueConstraint("token_hash", name="uq_attempts_token_hash"),
    )
    op.create_index("ix_attempts_deadline", "attempts", ["deadline"])
    op.create_index("ix_attempts_ended_at", "attempts", ["ended_at"])
    _unique_where("uq_attempts_one_live", "attempts", ["task_id"], "outcome IS NULL")
    op.create_table(
        "conversations",
        sa.Column("tenant", sa.Text, nullable=False),
        sa.Column("task_id", sa.Text, nullable=False),
        sa.Column("content", sa.Text, nullable=False),
        sa.ForeignKeyConstraint(
            ["task_id"], ["tasks.id"], name="fk_conversations_task_id", ondelete="CASCADE"
        ),
        sa.ForeignKeyConstraint(["tenant"], ["tenants.name"], name="fk_conversations_tenant"),
        sa.PrimaryKeyConstraint("task_id", name="pk_conversations"),
    )
    op.create_table(
        "decisions",
        sa.Column("tenant", sa.Text, nullable=False),
        sa.Column("id", sa.Text, nullable=False),
        sa.Column("scope_id", sa.Text, nullable=False),
        sa.Column("run_key", sa.Text),
        sa.Column("task_id", sa.Text),
        sa.Column("initiative_key", sa.Text),
        sa.Column("kind", sa.Text, nullable=False),
        sa.Column("status", CHOICE, nullable=False),
        sa.Column("question", sa.Text, nullable=False),
        sa.Column("options", sa.JSON, nullable=False),
        sa.Column("context", sa.JSON, nullable=False),
        sa.Column("evidence", sa.JSON, nullable=False),
        sa.Column("severity", CHOICE, nullable=False),
        sa.Column("answerers", sa.JSON, nullable=False),
        sa.Column("dedupe_key", sa.Text),
        sa.Column("pauses", sa.Boolean, nullable=False),
        sa.Column("raised_by", sa.Text, nullable=False),
        sa.Column("created_at", MOMENT, nullable=False),
        sa.Column("due_at", MOMENT),
        sa.Column("acknowledged_by", sa.Text),
        sa.Column("answer", sa.Text),
        sa.Column("closed_by", sa.Text),
        sa.Column("closed_at", MOMENT),
        sa.Column("applied", sa.Boolean, nullable=False),
        sa.ForeignKeyConstraint(
            ["run_key"], ["runs.key"], name="fk_decisions_run_key", ondelete="CASCADE"
        ),
        sa.ForeignKeyConstraint(
            ["initiative_key"],
            ["initiatives.key"],
            name="fk_decisions_initiative_key",
            ondelete="CASCADE",
        ),
        sa.ForeignKeyConstraint(["scope_id"], ["scopes.id"], name="fk_decisions_scope_id"),
        sa.ForeignKeyConstraint(
            ["task_id"], ["tasks.id"], name="fk_decisions_task_id", ondelete="CASCADE"
        ),
        sa.ForeignKeyConstraint(["tenant"], ["tenants.name"], name="fk_decisions_tenant"),
        sa.PrimaryKeyConstraint("id", name="pk_decisions"),
    )
    op.create_index("ix_decisions_dedupe_key", "decisions", ["dedupe_key"])
    op.create_index("ix_decisions_initiative_key", "decisions", ["initiative_key"])
    op.create_index("ix_decisions_run_key_applied", "decisions", ["run_key", "applied"])
    op.create_index("ix_decisions_task_id", "decisions", ["task_id"])
    op.create_index("ix_decisions_tenant_status", "decisions", ["tenant", "status"])
    op.create_table(
        "dependencies",
        sa.Column("tenant", sa.Text, nullable=False),
        sa.Column("task_id", sa.Text, nullable=False),
        sa.Column("needs_id", sa.Text, nullable=False),
        sa.Column("soft", sa.Boolean, nullable=False),
        sa.Column("met", sa.Boolean, nullable=False),
        sa.ForeignKeyConstraint(
            ["needs_id"], ["tasks.id"], name="fk_dependencies_needs_id", ondelete="CASCADE"
        ),
        sa.ForeignKeyConstraint(
            ["task_id"], ["tasks.id"], name="fk_dependencies_task_id", ondelete="CASCADE"
        ),
        sa.ForeignKeyConstraint(["tenant"], ["tenants.name"], name="fk_dependencies_tenant"),
        sa.PrimaryKeyConstraint("task_id", "needs_id", name="pk_dependencies"),
    )
    op.create_index("ix_dependencies_needs_id", "dependencies", ["needs_id"])
    op.create_table(
        "leases",
        sa.Column("tenant", sa.Text, nullable=False),
        sa.Column("owner", sa.Text, nullable=False),
        sa.Column("scope_id", sa.Text, nullable=False),
        sa.Column("run_key", sa.Text, nullable=False),
        sa.Column("task_id", sa.Text),
        sa.Column("state", CHOICE, nullable=False),
        sa.Column("paths", sa.JSON, nullable=False),
        sa.Column("ticket", sa.BigInteger, nullable=False),
        sa.Column("since", MOMENT, nullable=False),
        sa.ForeignKeyConstraint(
            ["run_key"], ["runs.key"], name="fk_leases_run_key", ondelete="CASCADE"
        ),
        sa.ForeignKeyConstraint(["scope_id"], ["scopes.id"], name="fk_leases_scope_id"),
        sa.ForeignKeyConstraint(
            ["task_id"], ["tasks.id"], name="fk_leases_task_id", ondelete="CASCADE"
        ),
        sa.ForeignKeyConstraint(["tenant"], ["tenants.name"], name="fk_leases_tenant"),
        sa.PrimaryKeyConstraint("owner", name="pk_leases"),
    )
    op.create_index("ix_leases_run_key", "leases", ["run_key"])
    op.create_index("ix_leases_scope_id_state", "leases", ["scope_id", "state"])
    op.create_index("ix_leases_task_id", "leases", ["task_id"])
    op.create_table(
        "patches",
        sa.Column("tenant", sa.Text, nullable=False),
        sa.Column("id", SERIAL, nullable=False),
        sa.Column("task_id", sa.Text, nullable=False),
        sa.Column("text", sa.Text, nullable=False),
        sa.ForeignKeyConstraint(
            ["task_id"], ["tasks.id"], name="fk_patches_task_id", ondelete="CASCADE"
        ),
        sa.ForeignKeyConstraint(["tenant"], ["tenants.name"], name="fk_patches_tenant"),
        sa.PrimaryKeyConstraint("id", name="pk_patches"),
        sa.UniqueConstraint("task_id", name="uq_patches_task_id"),
    )
    op.create_table(
        "log_chunks",
        sa.Column("tenant", sa.Text, nullable=False),
        sa.Column("attempt_id", sa.Text, nullable=False),
        sa.Column("raw", sa.Boolean, nullable=False),
        sa.Column("end", sa.BigInteger, nullable=False),
        sa.Column("text", sa.Text, nullable=False),
        sa.ForeignKeyConstraint(
            ["attempt_id"], ["attempts.id"], name="fk_log_chunks_attempt_id", ondelete="CASCADE"
        ),
        sa.ForeignKeyConstraint(["tenant"], ["tenants.name"], name="fk_log_chunks_tenant"),
        sa.PrimaryKeyConstraint("attempt_id", "raw", "end", name="pk_log_chunks"),
    )
    op.create_table(
        "labels",
        sa.Column("tenant", sa.Text, nullable=False),
        sa.Column("run_key", sa.Text, nullable=False),
        sa.Column("name", sa.Text, nullable=False),
        sa.Column("value", sa.Text, nullable=False),
        sa.ForeignKeyConstraint(
            ["run_key"], ["runs.key"], name="fk_labels_run_key", ondelete="CASCADE"
        ),
        sa.ForeignKeyConstraint(["tenant"], ["tenants.name"], name="fk_labels_tenant"),
        sa.PrimaryKeyConstraint("run_key", "name", name="pk_labels"),
    )
    op.create_table(
        "sign_ins",
        sa.Column("tenant", sa.Text, nullable=False),
        sa.Column("hash", sa.Text, nullable=False),
        sa.Column("token_hash", sa.Text, nullable=False),
        sa.Column("is_link", sa.Boolean, nullable=False),
        sa.Column("expires_at", MOMENT, nullable=False),
        sa.ForeignKeyConstraint(["tenant"], ["tenants.name"], name="fk_sign_ins_tenant"),
        sa.ForeignKeyConstraint(
            ["token_hash"], ["tokens.hash"], name="fk_sign_ins_token_hash", ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("hash", name="pk_sign_ins"),
    )
    op.create_index("ix_sign_ins_expires_at", "sign_ins", ["expires_at"])
    op.create_table(
        "deliveries",
        sa.Column("tenant", sa.Text, nullable=False),
        sa.Column("run_key", sa.Text, nullable=False),
        sa.Column("parent_key", sa.Text),
        sa.Column("repository", sa.Text, nullable=False),
        sa.Column("target", sa.Text, nullable=False),
        sa.Column("stage", CHOICE, nullable=False),
        sa.Column("version", sa.BigInteger, nullable=False),
        sa.Column("commits", sa.JSON, nullable=False),
        sa.Column("moved_at", MOMENT),
        sa.Column("base_commit", sa.Text),
        sa.Column("checks", sa.JSON, nullable=False),
        sa.Column("reviews", sa.JSON, nullable=False),
        sa.Column("pull_number", sa.BigInteger),
        sa.Column("pull_url", sa.Text),
        sa.Column("described", sa.Text),
        sa.Column("handled", sa.JSON, nullable=False),
        sa.Column("forced_because", sa.Text),
        sa.Column("queued_at", MOMENT),
        sa.Column("approval_id", sa.Text),
        sa.Column("gate_id", sa.Text),
        sa.Column("aside_until", MOMENT),
        sa.Column("clone", sa.Text),
        sa.Column("merged_commit", sa.Text),
        sa.Column("merged_at", MOMENT),
        sa.Column("waiting_on", sa.Text),
        sa.Column("needs_a_person", sa.Boolean, nullable=False),
        sa.Column("behind", sa.Text),
        sa.ForeignKeyConstraint(
            ["approval_id"], ["decisions.id"], name="fk_deliveries_approval_id", ondelete="SET NULL"
        ),
        sa.ForeignKeyConstraint(
            ["gate_id"], ["tasks.id"], name="fk_deliveries_gate_id", ondelete="SET NULL"
        ),
        sa.ForeignKeyConstraint(
            ["parent_key"], ["runs.key"], name="fk_deliveries_parent_key", ondelete="SET NULL"
        ),
        sa.ForeignKeyConstraint(
            ["run_key"], ["runs.key"], name="fk_deliveries_run_key", ondelete="CASCADE"
        ),
        sa.ForeignKeyConstraint(["tenant"], ["tenants.name"], name="fk_deliveries_tenant"),
        sa.PrimaryKeyConstraint("run_key", name="pk_deliveries"),
    )
    op.create_index("ix_deliveries_approval_id", "deliveries", ["approval_id"])
    op.create_index("ix_deliveries_gate_id", "deliveries", ["gate_id"])
    op.create_index("ix_deliveries_parent_key", "deliveries", ["parent_key"])
    op.create_index(
        "ix_deliveries_tenant_repository_stage", "deliveries", ["tenant", "repository", "stage"]
    )
    _unique_where(
        "uq_deliveries_turn", "deliveries", ["tenant", "repository", "target"], "stage = 'merging'"
    )
    op.create_table(
        "steps",
        sa.Column("tenant", sa.Text, nullable=False),
        sa.Column("id", sa.Text, nullable=False),
        sa.Column("run_key", sa.Text, nullable=False),
        sa.Column("action", CHOICE, nullable=False),
        sa.Column("target", sa.Text, nullable=False),
        sa.Column("commit", sa.Text, nullable=False),
        sa.Column("before", sa.Text),
        sa.Column("approval_id", sa.Text),
        sa.Column("reason", sa.Text),
        sa.Column("outcome", sa.Text),
        sa.Column("note", sa.Text),
        sa.Column("at", MOMENT, nullable=False),
        sa.ForeignKeyConstraint(
            ["run_key"], ["runs.key"], name="fk_steps_run_key", ondelete="CASCADE"
        ),
        sa.ForeignKeyConstraint(["tenant"], ["tenants.name"], name="fk_steps_tenant"),
        sa.PrimaryKeyConstraint("id", name="pk_steps"),
    )
    op.create_index("ix_steps_run_key", "steps", ["run_key"])
    _unique_where("uq_steps_one_open", "steps", ["run_key"], "outcome IS NULL")
    _unique_where(
        "uq_steps_approval", "steps", ["approval_id"], "coalesce(outcome, '') != 'abandoned'"
    )
    op.execute("INSERT INTO tenants (name) VALUES ('default')")
    op.execute("INSERT INTO ticks (id) VALUES (1)")


def _unique_where(name: str, table: str, columns: list[str], condition: str) -> None:
    where = sa.text(condition)
    op.create_index(name, table, columns, unique=True, sqlite_where=where, postgresql_where=where)
