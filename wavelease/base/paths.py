"""Repository paths as leases see them: one spelling each, covering all that lies below."""

import re
import unicodedata
from collections.abc import Iterable, Iterator
from typing import Generic, TypeVar

ROOT = "."
MAX_PATHS = 1_000
_MAX_LENGTH = 4_096
_MAX_DEPTH = 128

T = TypeVar("T")


def normalise(spelling: str) -> str:
    """The path that a lease on `spelling` covers. A pattern covers the folder above it."""
    names = segments(spelling)
    fixed = next((i for i, segment in enumerate(names) if "*" in segment), len(names))
    return "/".join(names[:fixed]) or ROOT


def is_pattern(spelling: str) -> bool:
    """Whether `normalise` has to cover more than `spelling` matches."""
    names = segments(spelling)
    if names[-2:] == ["**", "*"]:
        names.pop()
    if names[-1:] == ["**"]:
        names.pop()
    return any("*" in segment for segment in names)


def segments(spelling: str) -> list[str]:
    path = unicodedata.normalize("NFC", spelling.strip()).replace("\\", "/")
    names = [segment for segment in path.split("/") if segment not in ("", ".")]
    if not path:
        raise ValueError("a path is empty; write '.' for the whole repository")
    if len(path) > _MAX_LENGTH or len(names) > _MAX_DEPTH:
        raise ValueError(f"a path is over {_MAX_LENGTH} characters or {_MAX_DEPTH} folders long")
    if re.match(r"/|~/|[A-Za-z]:/", path):
        raise ValueError(f"{spelling!r} is absolute; write it from the repository's root")
    if ".." in names:
        raise ValueError(f"{spelling!r} has '..'; write it from the repository's root")
    if any(segment.lower() == ".git" for segment in names):
        raise ValueError(f"{spelling!r} is inside .git, which no task may write")
    if re.search("[\x00-\x1f\ud800-\udfff]", path):
        raise ValueError(f"{spelling!r} has a control character; use '/' between folders")
    return names


def from_git(name: bytes) -> str:
    """A file name from git, in the spelling that plans use."""
    return unicodedata.normalize("NFC", name.decode(errors="backslashreplace"))


def lineage(path: str) -> Iterator[str]:
    """The path itself, then each folder above it, then the root."""
    while path and path != ROOT:
        yield path
        path = path.rpartition("/")[0]
    yield ROOT


def covered(paths: Iterable[str], by: Iterable[str]) -> list[str]:
    cover = set(by)
    return [path for path in paths if not cover.isdisjoint(lineage(path))]


def uncovered(paths: Iterable[str], by: Iterable[str]) -> list[str]:
    cover = set(by)
    return [path for path in paths if cover.isdisjoint(lineage(path))]


def minimal(paths: Iterable[str]) -> list[str]:
    """The same cover without repeats, or paths that lie below another."""
    unique = dict.fromkeys(paths)
    return [p for p in unique if not any(up in unique for up in lineage(p) if up != p)]


def coarsened(paths: Iterable[str], most: int = MAX_PATHS) -> list[str]:
    """A cover that fits one lease, made by giving up the deepest level until it does."""
    cover = minimal(paths)
    while len(cover) > most:
        depth = max(path.count("/") for path in cover)
        cover = minimal("/".join(path.split("/")[:depth]) or ROOT for path in cover)
    return cover


class PathIndex(Generic[T]):
    """Finds who has a path that overlaps another, without looking at unrelated ones."""

    def __init__(self) -> None:
        self._at: dict[str, list[tuple[str, T]]] = {}
        self._below: dict[str, list[tuple[str, T]]] = {}

    def add(self, paths: Iterable[str], owner: T) -> None:
        for path in paths:
            self._at.setdefault(path, []).append((path, owner))
            for folder in list(lineage(path))[1:]:
                self._below.setdefault(folder, []).append((path, owner))

    def overlapping(self, paths: Iterable[str]) -> Iterator[tuple[str, T]]:
        for path in paths:
            for folder in lineage(path):
                yield from self._at.get(folder, ())
            yield from self._below.get(path, ())
