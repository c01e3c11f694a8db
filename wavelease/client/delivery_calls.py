"""The API's operations on products, initiatives and deliveries, for both clients."""

from collections.abc import Mapping, Sequence

from wavelease.api import wire
from wavelease.api.delivery import Step
from wavelease.api.directing import Approved, QueueEntry
from wavelease.api.initiatives import (
    Charter,
    Initiative,
    InitiativeChange,
    InitiativeRequest,
    InitiativeSummary,
    OwnRequest,
    Product,
    ProductRequest,
)
from wavelease.api.report import Event, Page, RunSummary
from wavelease.client.requests import body_of, path_of, run_path
from wavelease.client.transport import Call


def queue(
    *, repo: str | None = None, after: str | None = None, limit: int = 100
) -> Call[Page[QueueEntry]]:
    """The runs that wait to merge: by repository and target, and then oldest first."""
    query = {"repo": repo, "after": after, "limit": limit}
    return Call("GET", "queue", Page[QueueEntry], query=query)


def approve_merges(decision_ids: Sequence[str]) -> Call[Approved]:
    """Each is an entry's `delivery.approval`. Nothing is approved if any is out of date."""
    body = body_of(wire.ApproveRequest, decision_ids=decision_ids)
    return Call("POST", "queue/approve", Approved, body)


def refresh_delivery(run_id: str) -> Call[RunSummary]:
    """Have its branch and pull request looked at now, and not at the next poll."""
    return Call("POST", f"{run_path(run_id)}/delivery", RunSummary)


def amend_delivery(
    run_id: str, *, gate: str | None = None, deploy: str | None = None, verify: str | None = None
) -> Call[RunSummary]:
    """Replace these commands. An approval that showed the old ones is void."""
    body = body_of(wire.AmendRequest, gate=gate, deploy=deploy, verify=verify)
    return Call("PATCH", f"{run_path(run_id)}/delivery", RunSummary, body)


def claim_merge(run_id: str) -> Call[Step]:
    return Call("POST", f"{run_path(run_id)}/delivery/merge", Step)


def defer(run_id: str, reason: str) -> Call[RunSummary]:
    """Put off what an ended run left undone, so that its initiative can be completed."""
    body = body_of(wire.DeferRequest, reason=reason)
    return Call("POST", f"{run_path(run_id)}/defer", RunSummary, body)


def register_product(
    name: str, repos: Sequence[str], *, reviews: Sequence[Mapping[str, object]] = ()
) -> Call[Product]:
    """Replaces a product of that name. Each of `reviews` has `paths` and `agents`."""
    body = body_of(ProductRequest, name=name, repos=repos, reviews=reviews)
    return Call("PUT", "products", Product, body, timeout=300)


def products(
    *, repo: str | None = None, after: str | None = None, limit: int = 100
) -> Call[Page[Product]]:
    """With `repo`, those that hold that repository."""
    query = {"repo": repo, "after": after, "limit": limit}
    return Call("GET", "products", Page[Product], query=query)


def remove_product(name: str) -> Call[Product]:
    return Call("DELETE", "products", Product, query={"name": name})


def create_initiative(
    initiative_id: str,
    charter: Charter | Mapping[str, object],
    *,
    product: str | None = None,
    members: Sequence[str] = (),
    capacity: int | None = None,
    level: str = "UNCLASSIFIED",
    confirmation: str = "member",
) -> Call[Initiative]:
    """This raises the approval of its charter."""
    fields = {"charter": charter, "product": product, "members": members, "capacity": capacity}
    fields |= {"level": level, "confirmation": confirmation}
    body = body_of(InitiativeRequest, initiative_id=initiative_id, **fields)
    return Call("POST", "initiatives", Initiative, body)


def initiatives(
    *, archived: bool = False, after: str | None = None, limit: int = 100
) -> Call[Page[Initiative]]:
    """Newest first. With `archived`, those too."""
    query = {"archived": archived, "after": after, "limit": limit}
    return Call("GET", "initiatives", Page[Initiative], query=query)


def initiative(initiative_id: str) -> Call[InitiativeSummary]:
    """What someone who takes it up again needs to know."""
    return Call("GET", _path(initiative_id), InitiativeSummary)


def initiative_events(
    initiative_id: str, *, task: int | None = None, after: str | None = None, limit: int = 100
) -> Call[Page[Event]]:
    """With `task`, only those of that backlog task."""
    query = {"task": task, "after": after, "limit": limit}
    return Call("GET", f"{_path(initiative_id)}/events", Page[Event], query=query)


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
) -> Call[Initiative]:
    """A changed charter needs approval again. A capacity of 0 lifts the ceiling."""
    who = {"members": members, "add_members": add_members, "remove_members": remove_members}
    rules = {"capacity": capacity, "level": level, "confirmation": confirmation}
    body = body_of(InitiativeChange, charter=charter, **who, **rules)
    return Call("PATCH", _path(initiative_id), Initiative, body)


def own_initiative(initiative_id: str, lasts: str = "15m") -> Call[Initiative]:
    """Become the one member who may change it, or stay so for longer."""
    return Call("POST", f"{_path(initiative_id)}/own", Initiative, body_of(OwnRequest, lasts=lasts))


def release_initiative(initiative_id: str) -> Call[Initiative]:
    return Call("POST", f"{_path(initiative_id)}/release", Initiative)


def pause_initiative(initiative_id: str) -> Call[Initiative]:
    return Call("POST", f"{_path(initiative_id)}/pause", Initiative)


def resume_initiative(initiative_id: str) -> Call[Initiative]:
    return Call("POST", f"{_path(initiative_id)}/resume", Initiative)


def complete_initiative(initiative_id: str) -> Call[Initiative]:
    """Refused while its summary lists anything as `unfinished`."""
    return Call("POST", f"{_path(initiative_id)}/complete", Initiative)


def archive_initiative(initiative_id: str) -> Call[Initiative]:
    return Call("POST", f"{_path(initiative_id)}/archive", Initiative)


def restore_initiative(initiative_id: str) -> Call[Initiative]:
    return Call("POST", f"{_path(initiative_id)}/restore", Initiative)


def _path(initiative_id: str) -> str:
    return path_of("initiative", initiative_id)
