"""Merges a run's branch in the user's own clone, with the user's own git."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import NoReturn

from wavelease.api.report import RunStatus, RunSummary
from wavelease.base.paths import lineage
from wavelease.base.text import listed
from wavelease.cli.session import Session
from wavelease.cli.terminal import command
from wavelease.errors import Code, WaveleaseError
from wavelease.git import identity, refs, squashes
from wavelease.git.git import Git, GitError, checked_out_in, is_url
from wavelease.plan import commits


def merge_run(run: RunSummary, squash: bool = False) -> str:
    """Either merges, or refuses and leaves the working tree as it was. Returns what it did."""
    if run.status == RunStatus.RUNNING and not run.head:
        _refuse(f"Run {run.run_id} is running. First: {command('wavelease', 'wait', run.run_id)}")
    if not (run.repo and run.branch and run.base and run.head):
        _refuse(f"Run {run.run_id} has landed nothing.")
    if is_url(run.repo) or not Path(run.repo).is_dir():
        pull = command("git", "pull", "--no-rebase", run.repo, run.branch)
        _refuse(f"{run.repo} is not a local repository. In your clone: {pull}")
    by_hand = command("git", "merge", run.branch)
    if run.status != RunStatus.COMPLETED:
        _refuse(f"Run {run.run_id} is {run.status}. To take what has landed so far: {by_hand}")
    tree = checked_out_in(Path(run.repo), run.base)
    if tree is None:
        _refuse(f"The run's base, {run.base}, is not a branch that is checked out. Use: {by_hand}")

    git, branch = Git(Path(tree), identity.given()), refs.branch(run.branch)
    if _contains(git, "HEAD", run.head) and not git("for-each-ref", "--no-merged=HEAD", branch):
        return f"{run.base} already has {run.branch}."
    if not _contains(git, branch, run.head):
        _refuse(
            f"{run.branch} no longer holds all that the run landed, up to {run.head[:10]}. "
            f"To take it as it is: {by_hand}. Or all of the work: git merge {run.head}"
        )
    ours = squashes.as_if_merged(git, "HEAD", branch)
    try:
        merged = git(
            "merge-tree", "--write-tree", "--name-only", "--no-messages", "-z", ours, branch
        ).rstrip("\0")
    except GitError as error:
        if not error.output:
            raise
        files = listed(error.output.decode(errors="replace").split("\0")[1:-1])
        _refuse(
            f"{run.branch} conflicts with {run.base} in {files}. To resolve it: {by_hand}\n"
            f"To have an agent resolve it: {command('wavelease', 'sync', run.run_id)}"
        )
    if (squash or ours != "HEAD") and merged == git("rev-parse", "HEAD^{tree}"):
        return f"{run.base} already has {run.branch}."
    # A real `git merge` that fails can wipe an edit, or stop half way. A fast-forward cannot.
    commit = branch
    if squash or not _contains(git, branch, "HEAD"):
        commit = _commit(git, run, merged, git("rev-parse", branch), squash)
    _fast_forward(git, Path(tree), commit)
    return f"Merged {run.branch} into {run.base}, in {tree}."


def finish_queued_merge(session: Session, run: RunSummary) -> str:
    """A fast-forward to what passed the gate. Git keeps uncommitted edits, or refuses."""
    delivery = session.look_at_delivery(run.run_id).delivery
    assert delivery is not None
    if delivery.merged_commit:
        return f"{delivery.target} already has {run.branch}."
    if delivery.clone and not Path(delivery.clone).is_dir():
        _refuse(f"{delivery.target} is checked out in {delivery.clone}. Run this on that machine.")
    step = session.claim_merge(run.run_id)
    git = Git(Path(delivery.clone or ""), identity.given())
    try:
        here = git("rev-parse", "HEAD", "--symbolic-full-name", "HEAD").split()
        if here != [step.before, refs.branch(step.target)]:
            _refuse(
                f"{step.target} has moved. Try again: {command('wavelease', 'wait', run.run_id)}"
            )
        commit = step.commit
        if step.method == "squash":
            commit = _commit(git, run, f"{commit}^{{tree}}", commit, squash=True)
        _fast_forward(git, Path(delivery.clone or ""), commit)
    finally:
        session.look_at_delivery(run.run_id)  # That records how it went.
    return f"Merged {run.branch} into {step.target}, in {delivery.clone}."


def _commit(git: Git, run: RunSummary, tree: str, head: str, squash: bool) -> str:
    signed = ["-S"] if git.maybe("config", "--bool", "commit.gpgSign") == "true" else []
    parents, message = ["-p", "HEAD", "-p", head], f"Merge branch '{run.branch}'\n"
    if squash:
        said = squashes.messages(git, "HEAD", head, run.run_id)
        parents, message = parents[:2], commits.squashed(said, run.run_id, run.goal, [head])
    return git("commit-tree", *signed, *parents, tree, stdin=os.fsencode(message))


def _fast_forward(git: Git, folder: Path, commit: str) -> None:
    _require_room(git, folder, commit)
    try:
        git("merge", "--ff-only", "--no-autostash", "--no-overwrite-ignore", commit)
    except GitError as error:
        _refuse(f"Nothing was merged, and your edits are as they were. Git says: {error}")


def _contains(git: Git, commit: str, ancestor: str) -> bool:
    return git.maybe("merge-base", "--is-ancestor", ancestor, commit) is not None


def _require_room(git: Git, folder: Path, tree: str) -> None:
    """Git would overwrite an ignored file without a word, or delete a folder of them."""
    added = git.fields("diff-tree", "-r", "-z", "--name-only", "--diff-filter=AT", "HEAD", tree)
    tracked = {
        os.fsdecode(name) for name in git.fields("ls-tree", "-r", "-z", "--name-only", "HEAD")
    }
    found = (one for name in added for one in _in_the_way(folder, os.fsdecode(name)))
    if mine := sorted(set(found) - tracked):
        _refuse(
            f"Nothing was merged: it would overwrite {listed(mine)} in {folder}, which git does "
            "not track. Move that away first."
        )


def _in_the_way(folder: Path, name: str) -> Iterator[str]:
    """The files that must go if `name` is to be a file."""
    for part in reversed(list(lineage(name))[:-1]):
        path = folder / part
        if path.is_symlink() or (path.exists() and not path.is_dir()):
            yield part
            return
    inside = (folder / name).rglob("*")
    yield from (
        str(one.relative_to(folder)) for one in inside if one.is_symlink() or not one.is_dir()
    )


def _refuse(message: str) -> NoReturn:
    raise WaveleaseError(Code.INVALID_RUN_STATE, message) from None
