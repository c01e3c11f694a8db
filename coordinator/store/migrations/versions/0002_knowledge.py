"""Telemetry, files and the knowledge base."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"

MOMENT = sa.DateTime(timezone=True)
CHOICE = sa.String(32)
SERIAL = sa.BigInteger().with_variant(sa.Integer, "sqlite")

_ADD = "INSERT INTO entries_search (rowid, words) VALUES (new.id, new.words);"
_DROP = (
    "INSERT INTO entries_search (entries_search, rowid, words) "
    "VALUES ('delete', old.id, old.words);"
)
SEARCH_INDEX = {
    "postgresql": [
        "CREATE INDEX entries_search ON entries USING gin (to_tsvector('english', words))"
    ],
    "sqlite": [
        "CREATE VIRTUAL TABLE entries_search USING "
        "fts5(words, content=entries, content_rowid=id, tokenize='porter unicode61')",
        f"CREATE TRIGGER entries_added AFTER INSERT ON entries BEGIN {_ADD} END",
        f"CREATE TRIGGER entries_removed AFTER DELETE ON entries BEGIN {_DROP} END",
        f"CREATE TRIGGER entries_changed AFTER UPDATE OF words ON entries BEGIN {_DROP} {_ADD} END",
    ],
}


def upgrade() -> None:
    op.create_table(
        "sessions",
        sa.Column("tenant", sa.Text, nullable=False),
        sa.Column("id", sa.Text, nullable=False),
        sa.Column("parent", sa.Text),
        sa.Column("run_key", sa.Text),
        sa.Column("attempt_id", sa.Text),
        sa.Column("user", sa.Text, nullable=False),
        sa.Column("repository", sa.Text),
        sa.Column("start", sa.Text, nullable=False),
        sa.Column("implicit", sa.Boolean, nullable=False),
        sa.Column("status", sa.Text, nullable=False),
        sa.Column("tokens", sa.BigInteger, nullable=False),
        sa.Column("input_tokens", sa.BigInteger, nullable=False),
        sa.Column("output_tokens", sa.BigInteger, nullable=False),
        sa.Column("final_result", sa.JSON, nullable=False),
        sa.Column("started_at", MOMENT, nullable=False),
        sa.Column("active_at", MOMENT, nullable=False),
        sa.Column("ended_at", MOMENT),
        sa.ForeignKeyConstraint(
            ["run_key"], ["runs.key"], name="fk_sessions_run_key", ondelete="CASCADE"
        ),
        sa.ForeignKeyConstraint(["tenant"], ["tenants.name"], name="fk_sessions_tenant"),
        sa.PrimaryKeyConstraint("id", name="pk_sessions"),
    )
    op.create_index("ix_sessions_active_at", "sessions", ["active_at"])
    op.create_index("ix_sessions_run_key", "sessions", ["run_key"])
    op.create_index(
        "ix_sessions_tenant_parent_started_at", "sessions", ["tenant", "parent", "started_at"]
    )
    op.create_table(
        "records",
        sa.Column("id", SERIAL, nullable=False),
        sa.Column("tenant", sa.Text, nullable=False),
        sa.Column("kind", sa.Text, nullable=False),
        sa.Column("body", sa.JSON, nullable=False),
        sa.Column("session", sa.Text, nullable=False),
        sa.Column("logged_id", sa.Text),
        sa.Column("run_key", sa.Text),
        sa.Column("at", MOMENT, nullable=False),
        sa.ForeignKeyConstraint(
            ["logged_id"], ["sessions.id"], name="fk_records_logged_id", ondelete="CASCADE"
        ),
        sa.ForeignKeyConstraint(
            ["run_key"], ["runs.key"], name="fk_records_run_key", ondelete="CASCADE"
        ),
        sa.ForeignKeyConstraint(["tenant"], ["tenants.name"], name="fk_records_tenant"),
        sa.PrimaryKeyConstraint("id", name="pk_records"),
        sqlite_autoincrement=True,
    )
    op.create_index("ix_records_logged_id", "records", ["logged_id"])
    op.create_index("ix_records_run_key", "records", ["run_key"])
    op.create_index("ix_records_session", "records", ["session"])
    op.create_table(
        "files",
        sa.Column("id", SERIAL, nullable=False),
        sa.Column("tenant", sa.Text, nullable=False),
        sa.Column("attempt_id", sa.Text),
        sa.Column("record_id", sa.BigInteger),
        sa.Column("name", sa.Text, nullable=False),
        sa.Column("artifact_type", sa.Text, nullable=False),
        sa.Column("description", sa.Text, nullable=False),
        sa.Column("details", sa.JSON, nullable=False),
        sa.Column("digest", sa.Text),
        sa.Column("thumbnail", sa.Text),
        sa.Column("media_type", sa.Text),
        sa.Column("size", sa.BigInteger, nullable=False),
        sa.Column("session", sa.Text, nullable=False),
        sa.Column("logged_id", sa.Text),
        sa.Column("run_key", sa.Text),
        sa.Column("at", MOMENT, nullable=False),
        sa.ForeignKeyConstraint(
            ["attempt_id"], ["attempts.id"], name="fk_files_attempt_id", ondelete="CASCADE"
        ),
        sa.ForeignKeyConstraint(
            ["logged_id"], ["sessions.id"], name="fk_files_logged_id", ondelete="CASCADE"
        ),
        sa.ForeignKeyConstraint(
            ["run_key"], ["runs.key"], name="fk_files_run_key", ondelete="CASCADE"
        ),
        sa.ForeignKeyConstraint(["tenant"], ["tenants.name"], name="fk_files_tenant"),
        sa.PrimaryKeyConstraint("id", name="pk_files"),
        sqlite_autoincrement=True,
    )
    op.create_index("ix_files_attempt_id", "files", ["attempt_id"])
    op.create_index("ix_files_digest", "files", ["digest"])
    op.create_index("ix_files_logged_id", "files", ["logged_id"])
    op.create_index("ix_files_run_key", "files", ["run_key"])
    op.create_index("ix_files_session", "files", ["session"])
    op.create_index("ix_files_thumbnail", "files", ["thumbnail"])
    op.create_table(
        "blobs",
        sa.Column("tenant", sa.Text, nullable=False),
        sa.Column("digest", sa.Text, nullable=False),
        sa.Column("stored_at", MOMENT, nullable=False),
        sa.ForeignKeyConstraint(["tenant"], ["tenants.name"], name="fk_blobs_tenant"),
        sa.PrimaryKeyConstraint("tenant", "digest", name="pk_blobs"),
    )
    op.create_table(
        "coordinator_states",
        sa.Column("tenant", sa.Text, nullable=False),
        sa.Column("keeper", sa.Text, nullable=False),
        sa.Column("name", sa.Text, nullable=False),
        sa.Column("state", sa.JSON, nullable=False),
        sa.Column("saved_at", MOMENT, nullable=False),
        sa.ForeignKeyConstraint(["tenant"], ["tenants.name"], name="fk_coordinator_states_tenant"),
        sa.PrimaryKeyConstraint("tenant", "keeper", "name", name="pk_coordinator_states"),
    )
    op.create_table(
        "entries",
        sa.Column("tenant", sa.Text, nullable=False),
        sa.Column("id", SERIAL, nullable=False),
        sa.Column("kind", CHOICE, nullable=False),
        sa.Column("standing", CHOICE, nullable=False),
        sa.Column("repository", sa.Text),
        sa.Column("product", sa.Text),
        sa.Column("level", CHOICE, nullable=False),
        sa.Column("initiative_key", sa.Text),
        sa.Column("private_to", sa.Text),
        sa.Column("title", sa.Text, nullable=False),
        sa.Column("body", sa.Text, nullable=False),
        sa.Column("words", sa.Text, nullable=False),
        sa.Column("insight_type", sa.Text),
        sa.Column("category", sa.Text),
        sa.Column("evidence", sa.Text),
        sa.Column("confidence", sa.Double, nullable=False),
        sa.Column("validations", sa.BigInteger, nullable=False),
        sa.Column("file_patterns", sa.JSON, nullable=False),
        sa.Column("error_patterns", sa.JSON, nullable=False),
        sa.Column("commit", sa.Text),
        sa.Column("possibly_stale", sa.Boolean, nullable=False),
        sa.Column("superseded_by", sa.BigInteger),
        sa.Column("author", sa.Text, nullable=False),
        sa.Column("session_id", sa.Text),
        sa.Column("created_at", MOMENT, nullable=False),
        sa.Column("touched_at", MOMENT, nullable=False),
        sa.ForeignKeyConstraint(["tenant"], ["tenants.name"], name="fk_entries_tenant"),
        sa.PrimaryKeyConstraint("id", name="pk_entries"),
        sqlite_autoincrement=True,
    )
    op.create_index(
        "ix_entries_tenant_standing_kind_repository",
        "entries",
        ["tenant", "standing", "kind", "repository"],
    )
    op.create_index("ix_entries_initiative_key", "entries", ["initiative_key"])
    op.create_table(
        "witnesses",
        sa.Column("tenant", sa.Text, nullable=False),
        sa.Column("attempt_id", sa.Text, nullable=False),
        sa.Column("entry_id", SERIAL, nullable=False),
        sa.ForeignKeyConstraint(
            ["attempt_id"], ["attempts.id"], name="fk_witnesses_attempt_id", ondelete="CASCADE"
        ),
        sa.ForeignKeyConstraint(
            ["entry_id"], ["entries.id"], name="fk_witnesses_entry_id", ondelete="CASCADE"
        ),
        sa.ForeignKeyConstraint(["tenant"], ["tenants.name"], name="fk_witnesses_tenant"),
        sa.PrimaryKeyConstraint("attempt_id", "entry_id", name="pk_witnesses"),
    )
    op.create_index("ix_witnesses_entry_id", "witnesses", ["entry_id"])
    op.create_table(
        "reads",
        sa.Column("tenant", sa.Text, nullable=False),
        sa.Column("id", SERIAL, nullable=False),
        sa.Column("reader", sa.Text, nullable=False),
        sa.Column("level", CHOICE, nullable=False),
        sa.Column("repository", sa.Text),
        sa.Column("query", sa.Text, nullable=False),
        sa.Column("found", sa.BigInteger, nullable=False),
        sa.Column("tokens", sa.BigInteger, nullable=False),
        sa.Column("at", MOMENT, nullable=False),
        sa.ForeignKeyConstraint(["tenant"], ["tenants.name"], name="fk_reads_tenant"),
        sa.PrimaryKeyConstraint("id", name="pk_reads"),
    )
    op.create_index("ix_reads_tenant_at", "reads", ["tenant", "at"])
    op.create_table(
        "citations",
        sa.Column("tenant", sa.Text, nullable=False),
        sa.Column("read_id", SERIAL, nullable=False),
        sa.Column("entry_id", sa.BigInteger, nullable=False),
        sa.ForeignKeyConstraint(
            ["read_id"], ["reads.id"], name="fk_citations_read_id", ondelete="CASCADE"
        ),
        sa.ForeignKeyConstraint(["tenant"], ["tenants.name"], name="fk_citations_tenant"),
        sa.PrimaryKeyConstraint("read_id", "entry_id", name="pk_citations"),
    )
    op.create_index("ix_citations_entry_id", "citations", ["entry_id"])
    for statement in SEARCH_INDEX[op.get_bind().dialect.name]:
        op.execute(statement)
