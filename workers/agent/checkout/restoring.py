"""Brings saved work from an earlier attempt onto the branch as it is now."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from wavelease.base.text import listed
from workers.agent.checkout.change.reading import SAVED_BRANCHES, Snapshot
from workers.git.changes import GITLINK
from workers.git.mirror import Mirror, names
from workers.git.overlap import overlap

_CONFLICTED = "It ended in an unresolved conflict."


@dataclass(frozen=True)
class Restored:
    tree: str | None = None
    """What to check out in place of the start commit's own tree."""
    words: str = ""
    """What the agent is told."""
    branches: Mapping[str, str] = field(default_factory=dict)
    """The work that was not in its files."""
    conflicted: bool = False


def saved_commit(mirror: Mirror, start: str, snapshot: Snapshot, title: str) -> str:
    """The change, on `start`. Each further parent is work that was not in the agent's files."""
    notes = [f"Parent {n} was left in {place}." for n, place in enumerate(snapshot.strays, 2)]
    message = "\n\n".join([title, *notes, *([_CONFLICTED] if snapshot.conflicted else [])])
    return mirror.commit(snapshot.tree, start, message, *snapshot.strays.values())


@dataclass(frozen=True)
class Saved:
    ref: str
    finished: bool = False
    by_command: bool = False


def restore(
    mirror: Mirror, work: Saved, start: str, patch_file: Path, setup_error: str | None
) -> Restored:
    """`setup_error` says how `setup` has failed with this work in the checkout, if it has."""
    ref = work.ref
    if (saved := mirror.look_up(ref).get(ref)) is None:
        return Restored(words="It is no longer there, so the checkout is clean.")
    mirror.fetch(saved)
    parents, _, message = mirror.git("log", "-1", "--format=%P%n%B", saved).partition("\n")
    strays = parents.split()[1:]
    files = _files(mirror, work, saved, start, patch_file, setup_error)
    branches = {f"{SAVED_BRANCHES}{number}": one for number, one in enumerate(strays, 1)}
    words = files.words
    if branches:
        words += (
            "\n\nYou also left work in other branches, stashes or worktrees. Each is now the last "
            f"commit of a branch: {listed(ref.removeprefix('refs/heads/') for ref in branches)}. "
            "Cherry-pick what belongs to the task, and then delete those branches."
        )
    return replace(files, words=words, branches=branches, conflicted=_CONFLICTED in message)


def _files(
    mirror: Mirror, work: Saved, saved: str, start: str, patch_file: Path, setup_error: str | None
) -> Restored:
    parent = f"{saved}^"
    edits = mirror.changes(parent, saved)
    tree, conflicts = mirror.apply(saved, parent, onto=start)
    conflicts += [edit.path for edit in edits if GITLINK in (edit.old_mode, edit.new_mode)]
    if work.finished and not conflicts:
        conflicts = overlap(mirror, saved, start, tree, work.by_command).to_redo
    if not conflicts and not setup_error:
        files = listed(names([edit.path for edit in edits]), 50)
        return Restored(tree, f"It is in the checkout, staged: {files or 'no files'}")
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
