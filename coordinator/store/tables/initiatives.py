"""Products, and the initiatives that group runs."""

from datetime import datetime

from sqlalchemy import JSON, ForeignKey, UniqueConstraint
from sqlalchemy.orm import Mapped, mapped_column

from coordinator.store.tables.base import Row, TenantRow
from wavelease.api.actions import Confirmation
from wavelease.api.initiatives import Charter, InitiativeStatus, ReviewRule
from wavelease.base.levels import Level


class Product(Row):
    __tablename__ = "products"

    tenant: Mapped[str] = mapped_column(ForeignKey("tenants.name"), primary_key=True)
    name: Mapped[str] = mapped_column(primary_key=True)
    repositories: Mapped[list[str]]
    locations: Mapped[list[str] | None]
    """Null for one that was registered before they were kept."""
    reviews: Mapped[list[ReviewRule]]
    owner: Mapped[str | None]
    owner_session: Mapped[str | None]
    """Tells two coordinators of one person apart."""
    owner_until: Mapped[datetime | None]
    told: Mapped[list[int] | None] = mapped_column(JSON(none_as_null=True))
    """Its owner has heard of all events up to the first of these, and of the others."""


class Initiative(TenantRow):
    """It is changed under the lock of a scope of its own, as its runs are in many."""

    __tablename__ = "initiatives"
    __table_args__ = (UniqueConstraint("tenant", "name"),)

    key: Mapped[str] = mapped_column(primary_key=True)
    name: Mapped[str]
    scope_id: Mapped[str] = mapped_column(ForeignKey("scopes.id"))
    product: Mapped[str | None]
    status: Mapped[InitiativeStatus]
    archived: Mapped[bool]
    level: Mapped[Level]
    confirmation: Mapped[Confirmation]
    charter: Mapped[Charter]
    charter_version: Mapped[int]
    approval_id: Mapped[str | None]
    approved_by: Mapped[str | None]
    rejected_by: Mapped[str | None]
    members: Mapped[list[str]]
    capacity: Mapped[int | None]
    owner: Mapped[str | None]
    owner_until: Mapped[datetime | None]
    created_at: Mapped[datetime]
