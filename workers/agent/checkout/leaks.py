"""Finds the files in a change that hold a secret."""

import os
from collections.abc import Mapping
from typing import Protocol

from wavelease.base.text import listed
from wavelease.git.git import GitError
from workers.agent.process.output import Masker
from workers.git.changes import ABSENT, FILE_MODES, GITLINK, Change, index_entry
from workers.git.mirror import names
from workers.git.objects import EMPTY_TREE, Objects


class Known(Protocol):
    """Secrets, each with what to call it."""

    texts: Mapping[str, str]
    blobs: Mapping[bytes, str]
    redact: Masker


def without_secrets(
    objects: Objects, before: str, tree: str, secrets: Known | None
) -> tuple[str, dict[bytes, str]]:
    """`tree`, with each file that has gained a secret as it was `before`; and those files."""
    if not (secrets and (secrets.texts or secrets.blobs)):
        return tree, {}
    texts = {os.fsencode(text): label for text, label in secrets.texts.items()}
    found = [one for one in objects.changes(before, tree) if one.new_mode not in (ABSENT, GITLINK)]
    leaks = {one.path: secrets.blobs[one.new_id] for one in found if one.new_id in secrets.blobs}
    for change in (change for change in found if change.old_mode == ABSENT):
        if label := next((texts[text] for text in texts if text in change.path), None):
            leaks[change.path] = label
    for change in _matching(objects, found, list(texts)):
        was_there = change.old_mode not in (ABSENT, GITLINK)
        contents = objects.blobs([change.new_id, *[change.old_id] * was_there])
        new, old = contents[change.new_id], contents.get(change.old_id, b"")
        if label := next((texts[text] for text in texts if text in new and text not in old), None):
            leaks[change.path] = label
    return objects.edited(tree, [one.old_entry for one in found if one.path in leaks]), leaks


def problems(leaks: Mapping[bytes, str]) -> list[str]:
    files: dict[str, list[bytes]] = {}
    for path, label in leaks.items():
        files.setdefault(label, []).append(path)
    return [f"it put a secret ({label}) in {listed(names(files[label]))}" for label in files]


def _matching(objects: Objects, found: list[Change], texts: list[bytes]) -> list[Change]:
    """Git searches, so that the files are never in memory. It would pass over a link."""
    if not (found and texts):
        return []
    entries = [index_entry(FILE_MODES[0], one.new_id, b"%d" % n) for n, one in enumerate(found)]
    search = ("grep", "--files-with-matches", "-z", "--fixed-strings", "-f", "-")
    try:
        hits = objects.git.fields(
            *search, objects.edited(EMPTY_TREE, entries), stdin=b"\n".join(texts)
        )
    except GitError as error:
        if error.status != 1:
            raise
        return []
    return [found[int(hit.rpartition(b":")[2])] for hit in hits]
