"""The operations that keep products and initiatives."""

from collections.abc import Mapping, Sequence

from pydantic import BaseModel

from wavelease.api.initiatives import (
    Charter,
    CompleteRequest,
    Initiative,
    InitiativeChange,
    InitiativeRequest,
    InitiativeSummary,
    OwnRequest,
    Product,
    ProductRequest,
)
from wavelease.api.operations.declaring import body_of, delete, get, patch, post, put
from wavelease.api.report import Event, Page


@put("products", Product, timeout=300)
def register_product(
    name: str, repos: Sequence[str], *, reviews: Sequence[Mapping[str, object]] = ()
) -> BaseModel:
    """Replaces a product of that name. Each of `reviews` has `paths` and `agents`."""
    return body_of(ProductRequest, name=name, repos=repos, reviews=reviews)


@get("products", Page[Product])
def products(*, repo: str | None = None, after: str | None = None, limit: int = 100) -> None:
    """With `repo`, those that hold that repository."""


@delete("products", Product)
def remove_product(name: str) -> None: ...


@post("initiatives", Initiative, created=True)
def create_initiative(
    initiative_id: str,
    charter: Charter | Mapping[str, object],
    *,
    product: str | None = None,
    members: Sequence[str] = (),
    capacity: int | None = None,
    level: str = "UNCLASSIFIED",
    confirmation: str = "member",
) -> BaseModel:
    """This raises the approval of its charter."""
    fields = {"charter": charter, "product": product, "members": members, "capacity": capacity}
    fields |= {"level": level, "confirmation": confirmation}
    return body_of(InitiativeRequest, initiative_id=initiative_id, **fields)


@get("initiatives", Page[Initiative])
def initiatives(*, archived: bool = False, after: str | None = None, limit: int = 100) -> None:
    """Newest first. With `archived`, those too."""


@get("initiatives/{name}", InitiativeSummary)
def initiative(initiative_id: str) -> None:
    """What someone who takes it up again needs to know."""


@get("initiatives/{name}/events", Page[Event])
def initiative_events(
    initiative_id: str, *, task: int | None = None, after: str | None = None, limit: int = 100
) -> None:
    """With `task`, only those of that backlog task."""


@patch("initiatives/{name}", Initiative)
def change_initiative(
    initiative_id: str,
    *,
    charter: Charter | Mapping[str, object] | None = None,
    members: Sequence[str] | None = None,
    add_members: Sequence[str] = (),
    remove_members: Sequence[str] = (),
    capacity: int | None = None,
    level: str | None = None,
    confirmation: str | None = None,
) -> BaseModel:
    """A changed charter needs approval again. A capacity of 0 lifts the ceiling."""
    who = {"members": members, "add_members": add_members, "remove_members": remove_members}
    rules = {"capacity": capacity, "level": level, "confirmation": confirmation}
    return body_of(InitiativeChange, charter=charter, **who, **rules)


@post("initiatives/{name}/own", Initiative)
def own_initiative(initiative_id: str, lasts: str = "15m") -> BaseModel:
    """Become the one member who may change it, or stay so for longer."""
    return body_of(OwnRequest, lasts=lasts)


@post("initiatives/{name}/release", Initiative)
def release_initiative(initiative_id: str) -> None: ...


@post("initiatives/{name}/pause", Initiative)
def pause_initiative(initiative_id: str) -> None: ...


@post("initiatives/{name}/resume", Initiative)
def resume_initiative(initiative_id: str) -> None: ...


@post("initiatives/{name}/complete", Initiative)
def complete_initiative(initiative_id: str, lessons: str | None = None) -> BaseModel:
    """Refused while its summary lists anything as `unfinished`. Without lessons, it asks."""
    return body_of(CompleteRequest, lessons=lessons)


@post("initiatives/{name}/archive", Initiative)
def archive_initiative(initiative_id: str) -> None: ...


@post("initiatives/{name}/restore", Initiative)
def restore_initiative(initiative_id: str) -> None: ...
