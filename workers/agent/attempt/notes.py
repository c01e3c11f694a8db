"""Says which of an attempt's notes may be stale in the very commit that it starts from."""

from collections.abc import Sequence

from wavelease.api.context import Note
from wavelease.base import globs
from wavelease.git.git import GitError
from workers.git.mirror import Mirror, RemoteError, names


def check(notes: Sequence[Note], mirror: Mirror, start: str) -> list[int]:
    """Marks them, and returns their ids. Unlike the coordinator, this sees people's commits too."""
    pinned = [note for note in notes if note.commit and note.file_patterns]
    for note in pinned:
        note.possibly_stale = _has_changed(note, mirror, start)
    return [note.insight_id for note in pinned if note.possibly_stale]


def _has_changed(note: Note, mirror: Mirror, start: str) -> bool:
    assert note.commit is not None
    try:
        mirror.fetch(note.commit)
        changed = names(mirror.changed(note.commit, start))
    except GitError as error:
        # Its commit may have gone with its branch. An outage says nothing about it.
        return note.possibly_stale or (isinstance(error, RemoteError) and error.missing)
    return any(globs.matches(pattern, file) for pattern in note.file_patterns for file in changed)
