"""What a commit changed, as text that can be stored."""

from wavelease.base.text import storable
from workers.git.objects import Objects

_MAX_PATCH = 5_000_000


def patch_of(objects: Objects, commit: str) -> str:
    """Of a merge, only how its conflicts were resolved."""
    patch = objects.git.raw("show", "--format=", "--remerge-diff", "-M", "--binary", commit)
    text = storable(patch[:_MAX_PATCH].decode(errors="replace"))
    if len(patch) > _MAX_PATCH:
        text += f"\n[diff cut at 5 MB; `git show {commit}` has all of it]\n"
    return text
