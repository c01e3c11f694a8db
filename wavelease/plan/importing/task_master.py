"""Task Master's `tasks.json`. A task follows its subtasks, and then finishes what they began."""

from wavelease.base.text import listed
from wavelease.plan.importing.items import FINISHED, Item, Listing, Unreadable, paragraphs, text_of

KIND = "a Task Master file"
_LEFT_OUT = {
    **dict.fromkeys(("done", "completed"), FINISHED),
    **dict.fromkeys(("cancelled", "canceled"), "cancelled"),
    "deferred": "deferred",
}
_OPEN = ("", "pending", "in-progress", "review", "blocked")

Record = dict[str, object]


def read(data: object, tag: str | None) -> Listing:
    listing, found = Listing(KIND), list[tuple[Item, Record, Item | None]]()
    for record in _records(_tasks_under(listing, data, tag), "`tasks`"):
        parent = _item(listing, record, None)
        subtasks = _records(record.get("subtasks") or [], f"`subtasks` of task {parent.id}")
        found += [(_item(listing, subtask, parent), subtask, parent) for subtask in subtasks]
        found.append((listing.add(parent), record, None))
    for item, record, above in found:
        given = record.get("dependencies") or []
        said = given if isinstance(given, list) else text_of(given).split(",")
        ids = [text_of(one) or "null" for one in said]
        # In a subtask, a plain number is a sibling if there is one, and otherwise a task.
        siblings = {id_: f"{above.id}.{id_}" for id_ in ids if above}
        listing.link(
            item, [s if listing.named(s := siblings.get(id_, id_)) else id_ for id_ in ids]
        )
    parts = [(item, above) for item, _, above in found if above]
    for item, above in parts:
        item.needs = [need for need in item.needs if need is not above]
        item.needs += [need for need in above.needs if need is not item]
    for item, above in parts:
        above.needs.append(item)
    for above in dict.fromkeys(above for item, above in parts if not item.left_out):
        above.body = f"Its subtasks are done. Check the whole, and finish it.\n\n{above.body}"
    return listing


def _tasks_under(listing: Listing, data: object, tag: str | None) -> object:
    top = {"tasks": data} if isinstance(data, list) else data if isinstance(data, dict) else {}
    tags = {name: v["tasks"] for name, v in top.items() if isinstance(v, dict) and "tasks" in v}
    tags |= {"master": top["tasks"]} if isinstance(top.get("tasks"), list) else {}
    if not tags:
        raise Unreadable("this JSON has no `tasks`, at its top or under a tag")
    chosen = tag or ("master" if len(tags) > 1 else next(iter(tags)))
    if chosen not in tags:
        raise Unreadable(f"it has no tag {chosen!r}; pick one with --tag: {listed(tags, 30)}")
    if others := [name for name in tags if name != chosen]:
        listing.remarks.append(f"left out, as other tags than {chosen}: {listed(others, 30)}")
    return tags[chosen]


def _records(value: object, what: str) -> list[Record]:
    if not isinstance(value, list):
        raise Unreadable(f"{what} must be a list")
    for number, one in enumerate(value, 1):
        if not (isinstance(one, dict) and text_of(one.get("id")) and text_of(one.get("title"))):
            raise Unreadable(f"entry {number} in {what} needs an `id` and a `title`")
    return value


def _item(listing: Listing, record: Record, parent: Item | None) -> Item:
    id_ = text_of(record["id"])
    id_ = f"{parent.id}.{id_}" if parent and not id_.startswith(f"{parent.id}.") else id_
    item = Item(id_, text_of(record["title"]), id_)
    parts = {"acceptanceCriteria": "It is done when: ", "testStrategy": "To test it: "}
    item.body = paragraphs(record, description="", details="", **parts)
    item.summary = text_of(record.get("description"))
    item.left_out = _LEFT_OUT.get(status := text_of(record.get("status")).lower())
    if not item.left_out and status not in _OPEN:
        listing.remarks.append(f"{id_}: the status {status!r} is taken to be open")
    if parent is None:
        return item
    item.context = parent.as_context()
    if record.get("subtasks"):
        listing.remarks.append(f"{id_}: its own subtasks are left out, as only a task has any")
    if parent.left_out and not item.left_out:
        listing.remarks.append(
            f"{id_}: it is open, but goes with its task, which is {parent.left_out}"
        )
        item.left_out = parent.left_out
    return listing.add(item)
