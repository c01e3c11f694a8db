"""The `issues.jsonl` of beads."""

import json
from collections import Counter
from collections.abc import Iterator
from datetime import datetime

from wavelease.plan.importing.items import FINISHED, Item, Listing, Unreadable, paragraphs, text_of

_NOT_WORK = ("epic", "gate", "message", "molecule", "event", "agent", "role", "convoy")
_LEFT_OUT = {"closed": FINISHED, "tombstone": "deleted", "deferred": "deferred", "pinned": "pinned"}
_BLOCKING = ("blocks", "conditional-blocks", "waits-for")

Record = dict[str, object]


def read(text: str) -> Listing:
    listing, latest = Listing("a beads file"), dict[str, Record]()
    for line, record in _records(text):
        if (id_ := text_of(record["id"])) in latest:
            listing.remarks.append(
                f"line {line}, {id_}: this id is repeated; the newer record counts"
            )
        both = (record, latest.get(id_, record))
        latest[id_] = max(both, key=_updated)
    items = {id_: listing.add(_item(id_, record)) for id_, record in latest.items()}
    links = [(items[id_], *link) for id_, record in latest.items() for link in _links(id_, record)]
    for item, kind, other in links:
        if kind in _BLOCKING:
            listing.link(item, [other])
        if kind == "conditional-blocks" and not item.left_out:
            listing.remarks.append(
                f"{item.id}: it was to run only if {other} fails, and now follows it"
            )
    _nest(listing, [(item, other) for item, kind, other in links if kind == "parent-child"])
    ignored = Counter(
        k for item, k, _ in links if k not in (*_BLOCKING, "parent-child") and not item.left_out
    )
    listing.remarks += [
        f"left out, as they order nothing: {n} {k} links" for k, n in ignored.items()
    ]
    return listing


def _updated(record: Record) -> float:
    """Each clone writes the time in its own zone."""
    try:
        return datetime.fromisoformat(text_of(record.get("updated_at"))).timestamp()
    except (ValueError, OverflowError):
        return 0


def _nest(listing: Listing, pairs: list[tuple[Item, str]]) -> None:
    """A child waits for what blocks any parent above it, and a parent for its children."""
    parents = dict[Item, list[Item]]()
    for child, id_ in pairs:
        if not (found := listing.named(id_)):
            listing.link(child, [id_])
        parents.setdefault(child, []).extend(found)
    blockers = {item: list(item.needs) for item in listing.items}
    for child, own in parents.items():
        child.context, above = child.context or (own[0].as_context() if own else ""), list(own)
        for parent in above:
            above += [one for one in parents.get(parent, ()) if one not in above]
            outside = (one for one in blockers[parent] if parent not in parents.get(one, ()))
            child.needs += [one for one in outside if one is not child]
            if parent.left_out == "deferred" and not child.left_out:
                child.left_out = f"part of {parent.id}, which is deferred"
    for child, own in parents.items():
        for parent in own:
            parent.needs += [child] if parent not in child.needs else []


def _records(text: str) -> Iterator[tuple[int, Record]]:
    for number, line in enumerate(text.split("\n"), 1):
        try:
            record = json.loads(line) if line.strip() else None
        except (ValueError, RecursionError):
            is_marker = line.startswith(("<<<<<<<", "=======", ">>>>>>>"))
            why = "a merge conflict marker" if is_marker else "not one whole JSON object"
            raise Unreadable(f"this line is {why}; beads has one issue on each", number) from None
        if isinstance(record, dict) and text_of(record.get("id")) and "title" in record:
            yield number, record
        elif line.strip():
            raise Unreadable("an issue needs an `id` and a `title`", number)


def _item(id_: str, record: Record) -> Item:
    item, kind = Item(id_, text_of(record["title"]) or id_, id_), text_of(record.get("issue_type"))
    parts = {"design": "Design: ", "acceptance_criteria": "It is done when: ", "notes": "Notes: "}
    given = record.get("comments")
    comments = given if isinstance(given, list) else []
    said = [one.get("text") if isinstance(one, dict) else one for one in comments]
    item.body = paragraphs(record | {"said": said}, description="", **parts, said="Comments:\n")
    item.summary = item.body
    item.left_out = _LEFT_OUT.get(text_of(record.get("status")).lower())
    item.is_gate = kind == "gate" and not item.left_out
    if item.left_out in (None, FINISHED) and (kind in _NOT_WORK or record.get("is_template")):
        item.left_out = f"not work ({kind if kind in _NOT_WORK else 'template'})"
    return item


def _links(id_: str, record: Record) -> Iterator[tuple[str, str]]:
    given = record.get("dependencies") or []
    for link in given if isinstance(given, list) else [given]:
        if not (isinstance(link, dict) and link.get("depends_on_id")):
            raise Unreadable(f"a dependency of {id_} has no `depends_on_id`")
        yield text_of(link.get("type")) or "blocks", text_of(link["depends_on_id"])
