"""Finds the commit that an attempt starts from, cutting the run's branch if it is the first."""

import threading

from wavelease import refs
from wavelease.report import Outcome
from wavelease.repository import is_commit_id, ref_spellings
from wavelease.wire import Assignment, Source
from workers.agent.ending import Ending
from workers.git.mirror import Mirror, RemoteError

_TRIES = 5
_cutting = threading.Lock()


def start_commit(mirror: Mirror, task: Assignment) -> str:
    assert task.source is not None
    if task.source.spares_default_branch and mirror.default_branch() == task.source.branch:
        message = (
            f"{task.source.branch} is what the run is to be merged into; name another `branch`"
        )
        raise Ending(Outcome.FAILED, message)
    if task.commit:
        mirror.fetch(task.commit, tip="branch")
        return task.commit
    head = _head(mirror, task.source, task.run_key)
    if task.merging is None:
        return head
    mirror.fetch(task.merging)
    tree, _ = mirror.merge(head, task.merging)
    return mirror.commit(tree, task.merging, "A merge whose conflicts are unresolved", head)


def _head(mirror: Mirror, source: Source, run_key: str) -> str:
    """Read after the claim, so it holds all that the lease's earlier holders landed."""
    base, branch = refs.base(run_key), refs.branch(source.branch) if source.branch else None
    wanted = [base, branch] if branch else [base]
    found = mirror.look_up(*wanted)
    if base not in found:
        # Slots of one worker take turns. Between workers, the push decides.
        with _cutting:
            for tries_left in reversed(range(_TRIES)):
                if base in (found := mirror.look_up(*wanted)):
                    break
                try:
                    _cut(mirror, source, run_key, found.get(branch or "", ""))
                except RemoteError:
                    if not tries_left:
                        raise
    if source.creates_branch and branch not in found:
        error = f"the branch {source.branch} was deleted; create it again, or cancel the run"
        raise Ending(Outcome.DEFERRED, error)
    commit = found.get(branch or "") or found[base]
    mirror.fetch(commit, tip="branch")
    return commit


def _cut(mirror: Mirror, source: Source, run_key: str, existing: str) -> None:
    replacing = source.creates_branch and source.reset
    commit = existing if existing and not replacing else _base_commit(mirror, source)
    mirror.fetch(*filter(None, (commit, existing)), tip="base")
    updates, expected = {refs.base(run_key): commit}, {refs.base(run_key): ""}
    if source.branch and source.creates_branch and commit != existing:
        updates[refs.branch(source.branch)] = commit
        expected[refs.branch(source.branch)] = existing
        if existing:
            updates[refs.replaced(run_key)] = existing
    mirror.push(updates, expected)


def _base_commit(mirror: Mirror, source: Source) -> str:
    if is_commit_id(source.base):
        return source.base
    # An annotated tag is listed twice; with ^{} it gives the commit.
    names = [name + peel for name in ref_spellings(source.base) for peel in ("^{}", "")]
    found = mirror.look_up(*names)
    for name in names:
        if name in found:
            return found[name]
    raise Ending(
        Outcome.FAILED, f"{source.location} has no branch or tag {source.base!r} for `base`"
    )
