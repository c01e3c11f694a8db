"""What a commit changed, as text that can be stored."""

import os

from wavelease.base.text import listed, storable
from workers.git.changes import ABSENT, GITLINK
from workers.git.mirror import names
from workers.git.objects import Objects

_MAX_PATCH = 5_000_000
_MOST_LEFT_OUT = 200


def patch_of(objects: Objects, commit: str) -> str:
    """Of a merge, only how its conflicts were resolved."""
    large, how = _too_large(objects, commit), ("--format=", "--remerge-diff", "-M", "--binary")
    spared = (f":(exclude,literal){os.fsdecode(name)}" for name in large)
    show = ("show", *how, commit, "--", *spared)
    patch = objects.git.first(_MAX_PATCH + 1, *show) if len(large) <= _MOST_LEFT_OUT else b""
    text = storable(patch[:_MAX_PATCH].decode(errors="replace"))
    if large or len(patch) > _MAX_PATCH:
        without = f", without {listed(names(large))}" if large else ""
        text += f"\n[diff cut at 5 MB{without}; `git show {commit}` has all of it]\n"
    return text


def _too_large(objects: Objects, commit: str) -> list[bytes]:
    """Git would read each of these whole."""
    versions = [
        (change.path, blob)
        for change in objects.changes(f"{commit}^", commit)
        for mode, blob in ((change.old_mode, change.old_id), (change.new_mode, change.new_id))
        if mode not in (ABSENT, GITLINK)
    ]
    wanted = b"".join(blob + b"\n" for _, blob in versions)
    sizes = objects.git("cat-file", "--batch-check=%(objectsize)", stdin=wanted).split()
    pairs = zip(versions, sizes, strict=True)
    return list(dict.fromkeys(path for (path, _), size in pairs if int(size) > 3 * _MAX_PATCH))
