"""Recognises the text of a filtered file in a file that no filter applies to."""

from collections.abc import Collection, Iterable

from workers.git.changes import FILE_MODES, Change
from workers.git.objects import Objects

Text = frozenset[bytes]
"""A file's distinct lines."""

# Less than this could be in any file.
_TELLING_BYTES = 8


def texts_of(objects: Objects, blobs: Iterable[bytes]) -> list[Text]:
    return [_lines(content) for content in objects.blobs(list(blobs)).values()]


def copies(objects: Objects, changes: list[Change], secrets: Collection[Text]) -> list[bytes]:
    """The files that have gained at least half of one of these texts."""
    if not secrets:
        return []
    blobs = [one.new_id for one in changes] + [
        c.old_id for c in changes if c.old_mode in FILE_MODES
    ]
    contents = objects.blobs(blobs)

    def is_copy(change: Change) -> bool:
        gained = _lines(contents[change.new_id]) - _lines(contents.get(change.old_id, b""))
        return any(_size(text & gained) >= max(_size(text) / 2, _TELLING_BYTES) for text in secrets)

    return [change.path for change in changes if is_copy(change)]


def _lines(content: bytes) -> Text:
    return frozenset(line.strip() for line in content.split(b"\n"))


def _size(text: Text) -> int:
    return sum(map(len, text))
