"""What every reader makes of its format."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from wavelease.base.text import cut, printable

FINISHED = "finished"
# In characters. Each of its parts repeats it.
_LONGEST_SUMMARY = 4_000


class Unreadable(Exception):
    def __init__(self, message: str, line: int | None = None) -> None:
        self.message = message
        self.line = line


@dataclass(eq=False)
class Item:
    id: str
    title: str
    place: str
    """How a remark names it: by its id, its line, or both."""
    body: str = ""
    summary: str = ""
    """What its parts are told of it, below its title."""
    context: str = ""
    """What it is part of."""
    left_out: str | None = None
    """Why it is no task. What needs it still follows what it needs."""
    needs: list["Item"] = field(default_factory=list)
    is_gate: bool = False
    """It is open, and a person or an outside event closes it."""
    parallel: bool = False
    """Its author has marked it so."""

    def as_context(self) -> str:
        return f"{self.title}\n{cut(self.summary, _LONGEST_SUMMARY)}".strip()


@dataclass
class Listing:
    kind: str
    items: list[Item] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)
    _by_id: dict[str, list[Item]] = field(default_factory=dict)

    def add(self, item: Item, has_own_id: bool = True) -> Item:
        if (namesakes := self._by_id.setdefault(item.id, [])) and has_own_id:
            self.remarks.append(
                f"{item.place}: this id is repeated; both are kept, and what needs it needs both"
            )
        namesakes.append(item)
        self.items.append(item)
        return item

    def named(self, id_: str) -> list[Item]:
        return self._by_id.get(id_, [])

    def link(self, item: Item, ids: Iterable[str]) -> None:
        for id_ in ids:
            if not self.named(id_):
                self.remarks.append(f"{item.place}: it depends on {id_}, which is not in the file")
            elif self.named(id_) == [item]:
                self.remarks.append(f"{item.place}: it depends on itself, which is left out")
            item.needs += [other for other in self.named(id_) if other is not item]


def text_of(value: object) -> str:
    """Of a JSON field that should be text."""
    if isinstance(value, list):
        return "\n".join(f"- {text_of(one)}" for one in value)
    if isinstance(value, dict):
        return "\n".join(f"{text_of(key)}: {text_of(one)}" for key, one in value.items())
    return printable("" if value is None else str(value)).strip()


def paragraphs(record: dict[str, object], **headings: str) -> str:
    """These fields' texts, each after its heading."""
    texts = ((heading, text_of(record.get(name))) for name, heading in headings.items())
    return "\n\n".join(f"{heading}{text}" for heading, text in texts if text)
