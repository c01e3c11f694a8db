"""Sources, claims and spines, and links between entries."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0013"
down_revision = "0012"

MOMENT = sa.DateTime(timezone=True)
SERIAL = sa.BigInteger().with_variant(sa.Integer, "sqlite")
NUMBER = sa.BigInteger


def upgrade() -> None:
    op.add_column("entries", sa.Column("part_of", NUMBER))
    _table(
        "links",
        ["lower", "higher"],
        _needed(lower=SERIAL, higher=SERIAL, points_up=sa.Boolean, by_person=sa.Boolean),
        _needed(relation=sa.Text),
        _part_of("links", lower="entries.id", higher="entries.id"),
    )
    _sources()
    _claims()
    for table, column in (
        *(("entries", "part_of"), ("links", "higher"), ("sources", "document_id")),
        *(("sources", "hub_id"), ("memberships", "source_id"), ("slices", "source_id")),
        ("claims", "source_id"),
    ):
        op.create_index(f"ix_{table}_{column}", table, [column])


def _sources() -> None:
    _table(
        "documents",
        ["id"],
        _needed(id=SERIAL, digest=sa.Text, characters=NUMBER, pages_without_text=NUMBER),
        _needed(bookmarks=sa.JSON, stored_at=MOMENT),
        _optional(pages=NUMBER),
        [sa.UniqueConstraint("tenant", "digest", name="uq_documents_tenant_digest")],
    )
    _table(
        "pieces",
        ["document_id", "start"],
        _needed(document_id=SERIAL, start=NUMBER, text=sa.Text),
        _optional(page=NUMBER),
        _part_of("pieces", document_id="documents.id"),
    )
    _table(
        "sources",
        ["id"],
        _needed(id=SERIAL, name=sa.Text, document_id=SERIAL, hub_id=SERIAL),
        _needed(is_data=sa.Boolean, about=sa.Text),
        _part_of("sources", hub_id="entries.id"),
        [sa.ForeignKeyConstraint(["document_id"], ["documents.id"], name="fk_sources_document_id")],
        [sa.UniqueConstraint("tenant", "name", name="uq_sources_tenant_name")],
        sqlite_autoincrement=True,
    )
    _table(
        "memberships",
        ["project", "source_id"],
        _needed(project=sa.Text, source_id=SERIAL),
        _part_of("memberships", source_id="sources.id"),
    )


def _claims() -> None:
    _table(
        "extractions",
        ["run_key"],
        _needed(run_key=sa.Text, project=sa.Text, schema=sa.Text),
        _needed(spines=sa.JSON, created_at=MOMENT),
    )
    _table(
        "slices",
        ["run_key", "stem"],
        _needed(run_key=sa.Text, stem=sa.Text, source_id=SERIAL, start=NUMBER, stop=NUMBER),
        _needed(is_done=sa.Boolean),
        _part_of("slices", run_key="extractions.run_key", source_id="sources.id"),
    )
    _table(
        "claims",
        ["entry_id"],
        _needed(entry_id=SERIAL, source_id=SERIAL, schema=sa.Text, start=NUMBER, stop=NUMBER),
        _needed(tags=sa.JSON, writer=sa.Text),
        _optional(page=NUMBER, derivation=sa.Text, vector=sa.LargeBinary, embedded_by=sa.Text),
        _part_of("claims", entry_id="entries.id", source_id="sources.id"),
    )
    _table(
        "spines",
        ["apex_id"],
        _needed(apex_id=SERIAL, project=sa.Text, label=sa.Text, nodes=sa.JSON),
        _optional(parent=sa.Text),
        _part_of("spines", apex_id="entries.id"),
        [sa.UniqueConstraint("tenant", "project", "label", name="uq_spines_tenant_project_label")],
    )


def _table(name: str, key: list[str], *parts: list[Any], **options: Any) -> None:
    op.create_table(
        name,
        *_needed(tenant=sa.Text),
        *(one for part in parts for one in part),
        sa.ForeignKeyConstraint(["tenant"], ["tenants.name"], name=f"fk_{name}_tenant"),
        sa.PrimaryKeyConstraint(*key, name=f"pk_{name}"),
        **options,
    )


def _needed(**kinds: Any) -> list[sa.Column[Any]]:
    return [sa.Column(name, kind, nullable=False) for name, kind in kinds.items()]


def _optional(**kinds: Any) -> list[sa.Column[Any]]:
    return [sa.Column(name, kind) for name, kind in kinds.items()]


def _part_of(table: str, **wholes: str) -> list[sa.ForeignKeyConstraint]:
    return [
        sa.ForeignKeyConstraint([name], [whole], name=f"fk_{table}_{name}", ondelete="CASCADE")
        for name, whole in wholes.items()
    ]
