"""Makes tasks of a listing's open items, and says what has become of the rest."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import reduce
from graphlib import CycleError, TopologicalSorter
from itertools import count, islice
from operator import or_

from wavelease.base import paths
from wavelease.base.text import listed, printable
from wavelease.plan.importing.items import FINISHED, Item, Listing, Unreadable
from wavelease.plan.importing.scopes import Finder
from wavelease.plan.model import MAX_TASKS

# In characters. Such a task costs more to start than to do.
_TINY = 300
_LARGEST_GROUP = 5
_MOST_NAMED = 500
_MOST_RIVALS = 200


@dataclass(eq=False)
class Draft:
    items: list[Item]
    writes: list[str]
    needs: list["Draft"] = field(default_factory=list)
    approval: bool = False


def drafts(listing: Listing, finder: Finder, finished_too: bool) -> list[Draft]:
    """Adds to the listing's remarks."""
    left_out = defaultdict[str, list[str]](list)
    made, kept = dict[Item, Draft](), (None, FINISHED) if finished_too else (None,)
    if sum(item.left_out in kept for item in listing.items) > MAX_TASKS:
        raise Unreadable(f"it has more than the limit of {MAX_TASKS:,} open tasks")
    for item in listing.items:
        if item.left_out and item.left_out not in kept:
            left_out[item.left_out].append(item.place.rpartition(", ")[2])
        else:
            writes, reads = finder.find(item.title, item.body)
            made[item] = Draft([item], writes)
            if reads:
                listing.remarks.append(f"{item.place}: taken as only read: {listed(reads)}")
    for why, places in left_out.items():
        listing.remarks.append(f"{len(places):,} left out, as {why}: {listed(places, _MOST_NAMED)}")
    for item, draft in made.items():
        _connect(listing, item, draft, made)
    listing.remarks += _shared_files(_in_order(list(made.values())))
    return list(made.values())


def grouped(found: list[Draft]) -> list[Draft]:
    """Joins tiny neighbours of one section that follow each other, or stand side by side."""
    groups, followers = list[Draft](), defaultdict[Draft, set[Draft]](set)
    for draft in found:
        for need in draft.needs:
            followers[need].add(draft)
    into = dict[Draft, Draft]()
    for draft, last in zip(found, [None, *found], strict=False):
        group = into.get(last) if last else None
        if group and last and _may_join(group, draft):
            follows = draft.needs == [last] and followers[last] == {draft}
            beside = set(draft.needs) == set(last.needs) and followers[draft] == followers[last]
            if follows or beside:
                group.items, into[draft] = group.items + draft.items, group
                group.writes = paths.coarsened(group.writes + draft.writes)
                continue
        groups.append(into.setdefault(draft, draft))
    for group in groups:
        group.needs = list(dict.fromkeys(into[need] for need in group.needs))
    return groups


def as_tasks(found: list[Draft]) -> list[dict[str, object]]:
    aliases, taken = dict[Draft, str](), Counter[str]()
    for draft in found:
        ends = dict.fromkeys(item.id for item in (draft.items[0], draft.items[-1]))
        name = " ".join(printable("-".join(ends)).split())[:150]
        spellings = (
            name if number == 1 else f"{name}-{number}" for number in count(taken[name] or 1)
        )
        aliases[draft] = next(one for one in spellings if not taken[one])
        taken.update({name, aliases[draft]})
    return [
        {
            "alias": aliases[draft],
            "description": _description(draft.items),
            "writes": draft.writes,
            "depends_on": [aliases[need] for need in draft.needs] or None,
            "approval": draft.approval or None,
        }
        for draft in found
    ]


def _connect(listing: Listing, item: Item, draft: Draft, made: dict[Item, Draft]) -> None:
    """Through what is left out, it follows what that followed."""
    reached, seen = list(dict.fromkeys(item.needs)), {item, *item.needs}
    for need in reached:
        if need in made:
            draft.needs.append(made[need])
            continue
        if need.is_gate:
            draft.approval = True
            listing.remarks.append(f"{item.place}: for the gate {need.id}, it needs an approval")
        elif need.left_out in ("deferred", "cancelled") and need in item.needs:
            listing.remarks.append(
                f"{item.place}: it goes on without {need.id}, which is {need.left_out}"
            )
        reached += (fresh := [one for one in need.needs if one not in seen])
        seen.update(fresh)


def _in_order(found: list[Draft]) -> list[Draft]:
    try:
        return list(TopologicalSorter({draft: draft.needs for draft in found}).static_order())
    except CycleError as error:
        cycle = " -> ".join(draft.items[0].id for draft in reversed(error.args[1]))
        raise Unreadable(
            f"these tasks wait for each other, so none can be first: {cycle}"
        ) from None


def _shared_files(in_order: list[Draft]) -> Iterator[str]:
    """Among those of which neither follows the other."""
    earlier = paths.PathIndex[tuple[Item, int]]()
    upstream = dict[Draft, int]()  # One bit for the draft itself, and for each above it.
    for number, draft in enumerate(in_order):
        upstream[draft] = reduce(or_, (upstream[need] for need in draft.needs), 1 << number)
        (item,) = draft.items
        for path, (rival, its_number) in islice(earlier.overlapping(draft.writes), _MOST_RIVALS):
            if not upstream[draft] & (1 << its_number):
                how = "is marked parallel" if item.parallel else "could run in parallel"
                shared = f"{how}, but shares {path} with {rival.id}"
                yield f"{item.place}: it {shared}; their leases make them take turns"
                break
        earlier.add(draft.writes, (item, number))


def _may_join(group: Draft, draft: Draft) -> bool:
    """One with no paths would have the other's lease, and be refused what it changes."""
    both = [*group.items, *draft.items]
    return (
        len(both) <= _LARGEST_GROUP
        and all(len(item.title) + len(item.body) <= _TINY for item in both)
        and len({item.context for item in both}) == 1
        and bool(group.writes) == bool(draft.writes)
        and not (group.approval or draft.approval)
    )


def _description(items: list[Item]) -> str:
    texts = [f"{item.title}\n\n{item.body}".strip() for item in items]
    steps = [f"{n}. " + text.replace("\n", "\n   ") for n, text in enumerate(texts, 1)]
    own = texts[0] if len(texts) == 1 else "\n".join(steps)
    return f"{own}\n\nPart of: {items[0].context}" if items[0].context else own
