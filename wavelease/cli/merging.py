"""Merges a run's branch in the user's own clone, with the user's own git."""

from pathlib import Path
from typing import NoReturn

from wavelease import refs
from wavelease.cli.session import Session
from wavelease.cli.terminal import command
from wavelease.errors import Code, WaveleaseError
from wavelease.git import Git, GitError, checked_out_in, is_url
from wavelease.report import RunStatus, RunSummary
from wavelease.text import listed


def merge_run(run: RunSummary) -> str:
    """Either merges, or refuses and leaves the working tree as it was. Returns what it did."""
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

    git, branch = Git(Path(tree)), refs.branch(run.branch)
    if git.maybe("merge-base", "--is-ancestor", branch, "HEAD") is not None:
        return f"{run.base} already has {run.branch}."
    try:
        git("merge-tree", "--write-tree", "--name-only", "--no-messages", "-z", "HEAD", branch)
    except GitError as error:
        if not error.output:
            raise
        files = listed(error.output.decode(errors="replace").split("\0")[1:-1])
        _refuse(f"{run.branch} conflicts with {run.base} in {files}. To resolve it: {by_hand}")
    git("merge", "--no-edit", "--no-autostash", "-m", f"Merge branch '{run.branch}'", branch)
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
    git = Git(Path(delivery.clone or ""))
    try:
        here = git("rev-parse", "HEAD", "--symbolic-full-name", "HEAD").split()
        if here != [step.before, refs.branch(step.target)]:
            _refuse(
                f"{step.target} has moved. Try again: {command('wavelease', 'wait', run.run_id)}"
            )
        git("merge", "--ff-only", "--no-autostash", "--no-overwrite-ignore", step.commit)
    except GitError as error:
        _refuse(f"Nothing was merged, and your edits are as they were. Git says: {error}")
    finally:
        session.look_at_delivery(run.run_id)  # That records how it went.
    return f"Merged {run.branch} into {step.target}, in {delivery.clone}."


def _refuse(message: str) -> NoReturn:
    raise WaveleaseError(Code.INVALID_RUN_STATE, message) from None
