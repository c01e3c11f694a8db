"""Numbers the lines of one file's diff."""

import re
from collections.abc import Iterator
from typing import Literal, NamedTuple

_HEAD = re.compile(r"@@ -(\d+)(?:,\d+)? \+(\d+)")


class Line(NamedTuple):
    kind: Literal["hunk", "added", "removed", "kept"]
    old: int | None
    new: int | None
    text: str

    @property
    def number(self) -> int | None:
        """As a comment names it: below 0 for a line that is gone."""
        return self.new or (self.old and -self.old)


def lines_of(hunks: str) -> Iterator[Line]:
    old = new = 0
    lines = hunks.removesuffix("\n").split("\n") if hunks else []
    # Where only some lines end in it, that may be the very change.
    usual_end = "\r" * all(line.endswith("\r") for line in lines if line[:1] in "+- ")
    for line in lines:
        mark, text = line[:1], line[1:].removesuffix(usual_end)
        if head := _HEAD.match(line):
            old, new = int(head[1]) - 1, int(head[2]) - 1
        if mark == "+":
            yield Line("added", None, new := new + 1, text)
        elif mark == "-":
            yield Line("removed", old := old + 1, None, text)
        elif mark == " ":
            yield Line("kept", old := old + 1, new := new + 1, text)
        else:
            yield Line("hunk", None, None, line)
