"""Markdown checklists: spec-kit's and OpenSpec's `tasks.md`, and plain ones.

They are done from top to bottom, except that neighbours marked `[P]` run side by side.
It is read line by line, as people's indents and spaces would defeat a CommonMark parser.
"""

import re
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import groupby

from wavelease.base.text import listed, printable
from wavelease.plan.importing.items import FINISHED, Item, Listing, Unreadable
from wavelease.plan.model import MAX_TASKS

_BULLET = r"(?:[-*+\u2022\u2013]|\d{1,9}[.)])"
_BRACKETS = r"\\?\[ {0,2}([^\]\\]?) {0,2}\\?\](?!\()"
_OPTIONAL = r"\\?\*(?= |\d+\.|$)"  # As Kiro marks it: `- [ ]* 1.2 Test it`.
_BOX = re.compile(rf"( *)(?:{_BULLET} *)?(?:{_BRACKETS}|([\u2610-\u2612]))({_OPTIONAL})? *(.*)")
_ODD_BOX = re.compile(r"[\W\d]{0,20}\[.?\][*\s]")
_LISTED = re.compile(rf" *{_BULLET} +\S")
_HEADING = re.compile(r" *(#{1,6}) +(.*)")
_UNDERLINE = re.compile(r"={3,}|-{3,}")
_LABEL = re.compile(r"\*\*([^*]+)\*\*:?")
_FENCE = re.compile(r" *(`{3,}|~{3,})")
_ID = re.compile(r"[*\[]{0,3}(T\d+[a-z]?|\d+(?:\.\d+)+[a-z]?)[.:]?[*\]]{0,3}:? +")
_PARALLEL = re.compile(r"^((?:\[\w+\] *){0,3}?)([*`]{0,2})\[P\]\2 *")
_MARK_FIRST = re.compile(r"^(\[P\] +)(T\d+[a-z]?:? +)")
_STRUCK = re.compile(r"~~[^~]+~~(?: *\([^()]*\))?")
_IDS = r"(?:T\d+[a-z]?\b(?:[-\u2013, ]|and|to|through)*)+"
_DEPENDS = re.compile(rf"\(depends on:? ([^()]{{1,500}})\)|\bdepends on:? ({_IDS})", re.IGNORECASE)
_RANGE = re.compile(r"T(\d{1,4}) *(?:-|\u2013|to|through) *T?(\d{1,4})")
# Below Markdown's six levels of heading.
_BOLD_LEVEL, _LIST_LEVEL = 7, 9
_MOST_LINKS = 250_000
_PLAIN = "a Markdown checklist"
_TICKS = "xX\u2713\u2714\u2611\u2612"


@dataclass(eq=False)
class _Box:
    line: int
    indent: int
    mark: str
    words: str
    headings: tuple[str, ...]
    parent: "_Box | None"
    is_optional: bool
    below: list[str] = field(default_factory=list)
    has_open_part: bool = False


def read(text: str) -> Listing:
    boxes, bullets, prose, quoted = _scan(text)
    lines = text.split("\n")
    unread = {*bullets, *prose, *(n for n, line in enumerate(lines, 1) if line.startswith("#"))}
    odd = {number for number in unread if _ODD_BOX.match(lines[number - 1])}
    if not boxes:
        hint = "; those in code blocks and comments do not count" * bool(quoted)
        hint += f"; write it so on {_spans(sorted(odd))}" if odd else ""
        raise Unreadable(
            "this is no task list: it has no checkbox such as `- [ ] Do this`, and is neither "
            f"Task Master's JSON nor beads' JSON Lines{hint}"
        )
    listing, shared = Listing(_kind(boxes)), _shared_headings(boxes)
    for box in reversed(boxes):
        if box.parent and not box.is_optional and (box.has_open_part or box.mark not in _TICKS):
            box.parent.has_open_part = True
    items = [_item(listing, box, shared) for box in boxes]
    _order(boxes, items)
    for item in items:
        listing.link(item, _named_dependencies(listing, item))
    skipped = {
        "checkboxes that are not written as `- [ ]` or `- [x]`": sorted(odd),
        "list items with no checkbox": [number for number in bullets if number not in odd],
        "checkboxes in code blocks or comments": quoted,
        "prose": [number for number in prose if number not in odd],
    }
    listing.remarks += [f"left out, as {what}: {_spans(at)}" for what, at in skipped.items() if at]
    return listing


def _scan(text: str) -> tuple[list[_Box], list[int], list[int], list[int]]:
    """The boxes; and the numbers of lines with other list items, prose, and quoted boxes."""
    boxes, bullets, prose, quoted = list[_Box](), list[int](), list[int](), list[int]()
    headings, above, follows_box = dict[int, str](), list[_Box](), False
    for number, line, is_quoted in _with_hashes(list(_lines(text))):
        indent, box = len(line) - len(line.lstrip()), _BOX.fullmatch(line)
        if line.startswith(("<<<<<<< ", ">>>>>>> ")) and not is_quoted:
            raise Unreadable("this is a merge conflict marker; resolve the conflict first", number)
        is_box = box and not is_quoted and (box[2] or " ") in f" {_TICKS}-~/>?!"
        while is_box and above and above[-1].indent + 1 >= indent:
            above.pop()
        while line and len(above) > 1 and above[0].indent < indent <= above[-1].indent:
            above.pop()
        words = _MARK_FIRST.sub(r"\2\1", box[5]) if box else ""
        if box and is_box and (box[4] or not (above and _is_step(words, above[-1]))):
            headings = _outside(headings, _LIST_LEVEL + indent - 1)
            path = tuple(headings.values())
            mark, parent = box[2] or box[3] or " ", above[-1] if above else None
            is_optional = bool(box[4] or (parent and parent.is_optional))
            boxes.append(_Box(number, indent, mark, words, path, parent, is_optional))
            above.append(boxes[-1])
            if len(boxes) > MAX_TASKS:
                raise Unreadable(f"this box is past the limit of {MAX_TASKS:,}", number)
        elif above and (not line or indent > above[-1].indent):
            above[-1].below.append(line)
        elif (heading := _HEADING.fullmatch(line)) and not is_quoted:
            headings = _outside(headings, len(heading[1]))
            headings[len(heading[1])], above = heading[2].rstrip("# "), []
        elif any(character.isalnum() for character in line):
            label = None if is_quoted else _label(line, indent)
            if above and follows_box and not (is_quoted or label):
                above[-1].below.append(line)  # A long line that was wrapped with no indent.
            else:
                unboxed = bullets if _LISTED.match(line) else prose
                (quoted if box and is_quoted else unboxed).append(number)
                above = []
            if label:
                headings = _outside(headings, label[0]) | dict([label])
        follows_box = bool(line and above)
    return boxes, bullets, prose, quoted


def _label(line: str, indent: int) -> tuple[int, str] | None:
    """A bold line, or a list item with no box, heads the boxes below it. With its level."""
    if bold := _LABEL.fullmatch(line):
        return _BOLD_LEVEL, bold[1].rstrip(":")
    return (_LIST_LEVEL + indent, line.split(None, 1)[1]) if _LISTED.match(line) else None


def _outside(headings: dict[int, str], level: int) -> dict[int, str]:
    return {own: words for own, words in headings.items() if own < level}


def _is_step(words: str, parent: _Box) -> bool:
    """Below an open task with an id, a box with none shares that task's paths and its `[P]`."""
    return parent.mark not in _TICKS and bool(_ID.match(parent.words)) and not _ID.match(words)


def _lines(text: str) -> Iterator[tuple[int, str, bool]]:
    """Each with its number, and whether it is in a code block or a comment."""
    closer, opened_at, margin, hides_box = None, 0, "", False
    for number, raw in enumerate(printable(text.replace("\f", "")).split("\n"), 1):
        line = re.sub("[\xa0\u2007\u202f]", " ", raw).replace("\u200b", "")
        indent = line[: len(line) - len(line.lstrip())]
        line = (indent.expandtabs(4) + line.lstrip().replace("\t", " ")).rstrip()
        if not (is_quoted := closer is not None):
            opened_at, margin, hides_box = number, indent.expandtabs(4), False
        if closer:
            line = line if not line or line.startswith(margin) else margin + line.lstrip()
            hides_box = hides_box or bool(_BOX.fullmatch(line))
            closes = closer in line if closer == "-->" else line.lstrip().startswith(closer)
            closer = None if closes else closer
        elif (fence := _FENCE.match(line)) and fence[1] not in line[fence.end() :]:
            closer, is_quoted = fence[1], True
        elif line.lstrip().startswith("<!--"):
            closer, is_quoted = None if "-->" in line else "-->", True
        yield number, line, is_quoted
    if closer and hides_box:
        raise Unreadable(f"this hides the boxes below it; close it with {closer}", opened_at)


def _with_hashes(lines: list[tuple[int, str, bool]]) -> Iterator[tuple[int, str, bool]]:
    """An underlined heading becomes one with `#`. Below a paragraph or a box, `---` is a rule."""
    texts = ["", *(line for _, line, _ in lines), ""]
    for (number, line, is_quoted), above, below in zip(lines, texts, texts[2:], strict=False):
        is_words = line[:1].isalnum() and not (is_quoted or _BOX.fullmatch(line))
        if is_words and _UNDERLINE.fullmatch(below) and (below[0] == "=" or not above):
            yield number, f"{'#' if below[0] == '=' else '##'} {line}", False
        else:
            yield number, line, is_quoted


def _item(listing: Listing, box: _Box, shared: int) -> Item:
    found = _ID.match(box.words)
    # In a plain list, a number may belong to the words, as in "1.5 GB is the limit".
    start = found.end() if found and (listing.kind != _PLAIN or "T" in found[1]) else 0
    words, marked = _PARALLEL.subn(r"\1", box.words[start:])
    slug = "-".join(re.findall(r"[^\W_]+", words.lower())[:4])[:40] or "task"
    place = f"line {box.line}" + (f", {found[1]}" if found else "")
    parents, parent = list[str](), box.parent
    while parent:
        parents, parent = [parent.words, *parents], parent.parent
    item = Item(found[1] if found else slug, words, place, parallel=bool(marked))
    item.body = _body(box)
    item.context = " > ".join([*box.headings[shared:], *parents])
    if box.is_optional:  # A run needs every task of its plan.
        item.left_out = "optional (to include a box, remove the `*` after it)"
    elif box.mark in _TICKS:
        item.left_out = FINISHED
    elif _STRUCK.fullmatch(words):
        item.left_out = "struck out"
    elif not (words.strip() or item.body):
        item.left_out = "empty"
    elif box.mark not in " \u2610":
        listing.remarks.append(f"{place}: [{box.mark}] is taken to be open; tick it if it is done")
    return listing.add(item, has_own_id=bool(found))


def _body(box: _Box) -> str:
    """Without its margin. A code block at its start keeps the four spaces that make it one."""
    body = textwrap.dedent("\n".join(box.below)).strip("\n")
    is_deep = all(line.startswith(" " * (box.indent + 6)) for line in box.below if line)
    is_code = body and is_deep and not (box.below[0] or _LISTED.match(body) or _FENCE.match(body))
    return textwrap.indent(body, "    ") if is_code and box.words else body


def _order(boxes: list[_Box], items: list[Item]) -> None:
    """A box with open boxes below it only heads them, unless it has words of its own."""
    before, links = list[Item](), 0
    for box, item in zip(boxes, items, strict=True):
        if box.has_open_part and not (item.body or item.left_out):
            item.left_out = "only a heading for the boxes below it"
    pairs = zip(boxes, items, strict=True)
    for _, group in groupby(pairs, lambda p: p[0].headings if p[1].parallel else p[0].line):
        together = [item for _, item in group]
        if (links := links + len(together) * len(before)) > _MOST_LINKS:
            raise Unreadable(
                f"{together[0].place}: the parallel tasks up to here need more than the limit of "
                f"{_MOST_LINKS:,} dependencies; put a task with no [P] between their sections"
            )
        for item in together:
            item.needs += before
        before = together


def _named_dependencies(listing: Listing, item: Item) -> list[str]:
    ids = list[str]()
    for said in map("".join, _DEPENDS.findall(item.title)):
        ids += (named := re.findall(r"T\d+[a-z]?|\d+(?:\.\d+)+", said))
        if not named:
            listing.remarks.append(f"{item.place}: 'depends on {said}' names no id to wait for")
        for first, last in _RANGE.findall(said):
            between = (f"T{n:0{len(first)}}" for n in range(int(first) + 1, int(last) + 1))
            ids += filter(listing.named, between)
    return list(dict.fromkeys(ids))


def _kind(boxes: list[_Box]) -> str:
    ids = [found[1] for box in boxes if (found := _ID.match(box.words))]
    if 2 * len(ids) <= len(boxes):
        return _PLAIN
    return "a spec-kit task list" if ids[0].startswith("T") else "an OpenSpec task list"


def _shared_headings(boxes: list[_Box]) -> int:
    """Those above every box are the file's title, which tells no task from another."""
    levels = list(zip(*(box.headings for box in boxes), strict=False))
    return next((n for n, level in enumerate(levels) if len(set(level)) > 1), len(levels))


def _spans(lines: list[int]) -> str:
    """Those with only a blank line between them make one span."""
    spans = [[lines[0], lines[0]]]
    for line in lines[1:]:
        if line - spans[-1][1] <= 2:
            spans[-1][1] = line
        else:
            spans.append([line, line])
    said = (str(first) if first == last else f"{first}-{last}" for first, last in spans)
    return f"line{'s' * (len(lines) > 1)} {listed(said, 60)}"
