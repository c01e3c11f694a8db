"""Brings a model's saved work from an earlier attempt onto the branch as it is now."""

from dataclasses import dataclass
from pathlib import Path

from wavelease.text import listed
from workers.agent.changes import GITLINK, changes
from workers.git.mirror import Mirror, names


@dataclass(frozen=True)
class Restored:
    tree: str | None = None
    """What to check out in place of the start commit's own tree."""
    words: str = ""
    """What the agent is told."""


def restore(
    mirror: Mirror, ref: str, start: str, patch_file: Path, setup_error: str | None
) -> Restored:
    """`setup_error` says how `setup` has failed with this work in the checkout, if it has."""
    if (saved := mirror.look_up(ref).get(ref)) is None:
        return Restored(words="It is no longer there, so the checkout is clean.")
    mirror.fetch(saved)
    parent = mirror.git("rev-parse", f"{saved}^")
    edits = changes(mirror.git, parent, saved)
    tree, conflicts = mirror.apply(saved, parent, onto=start)
    conflicts += [edit.path for edit in edits if GITLINK in (edit.old_mode, edit.new_mode)]
    if not conflicts and not setup_error:
        files = listed(names([edit.path for edit in edits]), 50)
        return Restored(tree, f"It is in the checkout, staged: {files}")
    patch_file.write_bytes(mirror.git.raw("diff-tree", "-p", "--binary", parent, saved))
    if setup_error:
        return Restored(
            words="The plan's `setup` fails with it, so the checkout is clean. Apply your patch, "
            f"which is in {patch_file}, and put right what it breaks.\n\n{setup_error}"
        )
    return Restored(
        words=f"It does not merge with the branch in {listed(names(conflicts))}, so the checkout "
        f"is clean. Make the change again on what is there now. Your patch is in {patch_file}"
    )
