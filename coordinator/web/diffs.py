"""Cuts a patch into files and lines, to be shown."""

from dataclasses import dataclass, field

_MOST_LINES = 2_000
_LONGEST_LINE = 2_000
_KINDS = {"+": "added", "-": "removed", "@": "hunk"}
_NOISE = ("index ", "--- ", "+++ ")


@dataclass
class File:
    name: str
    lines: list[tuple[str, str]] = field(default_factory=list)
    """The kind and text of each."""

    def count(self, kind: str) -> int:
        return sum(its == kind for its, _ in self.lines)


@dataclass(frozen=True)
class Diff:
    files: list[File]
    cut: bool


def read(patch: str) -> Diff:
    lines = patch.removesuffix("\n").split("\n", _MOST_LINES)
    files, part = list[File](), "head"
    for line in lines[:_MOST_LINES]:
        if line.startswith("diff --git "):
            files.append(File(_name(line.removeprefix("diff --git "))))
            part = "head"
        elif files and (part == "body" or line.startswith("@@")):
            files[-1].lines.append((_KINDS.get(line[:1], ""), line[:_LONGEST_LINE].rstrip("\r")))
            part = "body"
        elif files and part == "head" and not line.startswith(_NOISE):
            files[-1].lines.append(("hunk", line))
            part = "binary" if line == "GIT binary patch" else part
    cut = len(lines) > _MOST_LINES or any(len(line) > _LONGEST_LINE for line in lines)
    return Diff(files, cut)


def _name(both: str) -> str:
    """Of `a/NAME b/NAME`. A file that was renamed, or whose name git quotes, is left as it is."""
    name = both[2 : len(both) // 2]
    return name if both == f"a/{name} b/{name}" else both
