"""Reviews on the board, each attempt's verdict, and a search in scripts that have no spaces."""

import re

import sqlalchemy as sa
from alembic import op

revision = "0011"
down_revision = "0010"

UNSPACED = re.compile("[\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff]+")


def upgrade() -> None:
    op.add_column("attempts", sa.Column("verdict", sa.String(32)))
    op.add_column("attempts", sa.Column("findings", sa.JSON, nullable=False, server_default="[]"))
    op.add_column("decisions", sa.Column("void_because", sa.Text))
    op.add_column("initiatives", sa.Column("rejected_by", sa.Text))
    op.add_column("messages", sa.Column("heard_at", sa.BigInteger))
    op.add_column(
        "runs", sa.Column("asks_for_budget", sa.Boolean, nullable=False, server_default=sa.false())
    )
    its_task = "FROM tasks WHERE tasks.id = attempts.task_id"
    op.execute(
        f"UPDATE attempts SET verdict = (SELECT verdict {its_task}), "
        f"findings = (SELECT findings {its_task}) WHERE outcome = 'succeeded' "
        f"AND number = (SELECT attempts {its_task} AND verdict IS NOT NULL)"
    )
    op.execute(
        "UPDATE entries SET author = 'an agent of ' || author "
        "WHERE standing = 'candidate' AND author NOT LIKE 'attempt:%'"
    )
    _index_pairs()
    _create(
        "diffs",
        ("run_key", "runs.key"),
        ("id", "commit", "since"),
        *(sa.Column(name, sa.Text) for name in ("before", "tip", "trouble")),
        sa.Column("asked_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("commits", sa.JSON, nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_diffs"),
        sa.UniqueConstraint("run_key", "commit", "since", name="uq_diffs_run_key_commit_since"),
    )
    _create(
        "diff_files",
        ("diff_id", "diffs.id"),
        ("path", "how", "content", "hunks"),
        *(sa.Column(n, sa.BigInteger, nullable=False) for n in ("position", "added", "removed")),
        sa.Column("commits", sa.JSON, nullable=False),
        sa.Column("is_cut", sa.Boolean, nullable=False),
        sa.PrimaryKeyConstraint("diff_id", "position", name="pk_diff_files"),
    )
    _create(
        "line_comments",
        ("run_key", "runs.key"),
        ("actor", "commit", "quoted", "text", "author"),
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer, "sqlite"), nullable=False),
        *(sa.Column(name, sa.Text) for name in ("path", "content")),
        sa.Column("line", sa.BigInteger),
        sa.Column("is_sent", sa.Boolean, nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_line_comments"),
    )
    op.create_index("ix_line_comments_run_key", "line_comments", ["run_key"])
    _create(
        "viewed",
        ("run_key", "runs.key"),
        ("actor", "file"),
        sa.PrimaryKeyConstraint("run_key", "actor", "file", name="pk_viewed"),
    )


def _create(
    table: str, part_of: tuple[str, str], texts: tuple[str, ...], *more: sa.schema.SchemaItem
) -> None:
    column, whole = part_of
    op.create_table(
        table,
        *(sa.Column(name, sa.Text, nullable=False) for name in ("tenant", column, *texts)),
        *more,
        sa.ForeignKeyConstraint(["tenant"], ["tenants.name"], name=f"fk_{table}_tenant"),
        sa.ForeignKeyConstraint([column], [whole], name=f"fk_{table}_{column}", ondelete="CASCADE"),
    )


def _index_pairs() -> None:
    def spaced(run: re.Match[str]) -> str:
        pairs = (run[0][at : at + 2] for at in range(len(run[0]) - 1))
        return f" {' '.join([*pairs, *run[0]])} "

    entries, connection = sa.table("entries", sa.column("id"), sa.column("words")), op.get_bind()
    for id_, words in connection.execute(sa.select(entries)).all():
        if UNSPACED.search(words):
            anew = entries.update().where(entries.c.id == id_)
            connection.execute(anew.values(words=UNSPACED.sub(spaced, words)))
