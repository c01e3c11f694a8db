"""A run's branch as one commit, which says how much of the branch it stands for."""

from wavelease.api.report import RunSummary
from wavelease.git import identity, refs
from wavelease.git.git import Git
from wavelease.git.repository import is_commit_id
from wavelease.plan.commits import Draft, without_ours
from wavelease.settings import NOBODY

_TRAILER = "%(trailers:key=Wavelease-{},valueonly,separator=)"
_SAYS = f"{_TRAILER.format('Run')}%x00{_TRAILER.format('Squashed')}"


def as_if_merged(git: Git, run_id: str, base: str = "HEAD") -> str:
    """The base, with what an earlier squash took as a parent. Or a follow-up would conflict."""
    found = git("log", "-F", f"--grep=Wavelease-Run: {run_id}", f"--format={_SAYS}", base, "--")
    for its_run, _, taken in (line.partition("\0") for line in found.split("\n")):
        is_here = is_commit_id(taken) and git.maybe("cat-file", "-e", taken) is not None
        if its_run == run_id and is_here:
            about = ("--no-gpg-sign", "-p", base, "-p", taken, "-m", "squashed")
            return git.using(**identity.as_variables(NOBODY))(
                "commit-tree", *about, f"{base}^{{tree}}"
            )
    return base


def message(git: Git, run: RunSummary, ours: str) -> str:
    """The first commit's, followed by the others'."""
    branch = refs.branch(run.branch or "")
    log = git("log", "--reverse", "--no-merges", "-z", "--format=%B", f"{ours}..{branch}", "--")
    said = "\n\n".join(filter(None, map(without_ours, log.split("\0"))))
    trailers = {"Run": run.run_id, "Squashed": git("rev-parse", branch)}
    draft = Draft(template="", values={"message": run.goal or run.run_id}, trailers=trailers)
    return draft.signed_off(said)
