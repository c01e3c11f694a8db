"""Tells an agent's edits from the files that differ only because its HEAD is elsewhere."""

import os
from collections import Counter

from wavelease.git import refs
from workers.agent.checkout.agent_repo import AgentRepo
from workers.git.changes import ABSENT, FILE_MODES, Change


def own_work(
    repo: AgentRepo, tree: str, start: str, start_tree: str, branch: str
) -> tuple[str, str | None]:
    """The tree that has only the agent's edits on top of `start`, and any doubt about that."""
    head = repo.head()
    if head and repo.contains(head, start):
        return tree, None
    fork = repo.git.maybe("merge-base", head, start) if head else None
    if fork is None:
        if any(change.new_mode == ABSENT for change in repo.changes(start_tree, tree)):
            return tree, "its HEAD shares no history with the branch, and files are missing"
        return tree, None
    moves = repo.reflog("logs/HEAD")
    if moves and all(move.why.startswith("commit") for move in moves):
        return tree, None  # It has only amended the commit that it was given.
    if is_within(repo, fork, start, tree):
        return tree, None  # It has squashed further back than it had to.
    own, conflicts = repo.apply_trees(fork, tree, onto=start_tree)
    if not conflicts:
        tip = repo.refs.get(refs.branch(branch))
        if own == tree or (tip and repo.contains(tip, start)):
            return own, None
    doubt = (
        f"its HEAD no longer holds {start[:12]}, where it began, so undoing that work may or may "
        "not be meant (to undo a commit, use `git revert`)"
    )
    return tree if conflicts else own, doubt


def is_within(repo: AgentRepo, before: str, after: str, tree: str) -> bool:
    """Whether `tree` has all of this change, perhaps with later edits beside it."""
    merged, conflicts = repo.apply_trees(before, after, onto=tree)
    if not set(repo.changed(tree, merged)) <= set(conflicts):
        return False
    edits = {change.path: change for change in repo.changes(before, after)}
    return all(path in edits and _has_lines(repo, edits[path], tree) for path in conflicts)


def _has_lines(repo: AgentRepo, edit: Change, tree: str) -> bool:
    now = repo.git.maybe("rev-parse", "--verify", f"{tree}:{os.fsdecode(edit.path)}")
    if now is None or edit.new_mode not in FILE_MODES:
        return False
    old = [edit.old_id] if edit.old_mode in FILE_MODES else []
    contents = repo.blobs([*old, edit.new_id, now.encode()])
    was, wanted, has = (
        Counter(contents.get(blob, b"").splitlines())
        for blob in (edit.old_id, edit.new_id, now.encode())
    )
    added, deleted = wanted - was, was - wanted
    is_there = all(has[line] >= wanted[line] for line in added)
    return bool(added or deleted) and is_there and all(has[line] < was[line] for line in deleted)
