"""A branch as one commit, which says how much of the branch it stands for."""

from collections.abc import Iterable

from wavelease.git import identity
from wavelease.git.git import Git
from wavelease.git.repository import is_commit_id

_TRAILER = "Wavelease-Squashed"
# The same on every machine, as conflict markers show the commit's id.
_FIXED = identity.as_variables(identity.NOBODY) | dict.fromkeys(
    ("GIT_AUTHOR_DATE", "GIT_COMMITTER_DATE"), "2000-01-01T00:00:00Z"
)


def as_if_merged(git: Git, base: str, branch: str, also: Iterable[str] = ()) -> str:
    """The base, with what squashes took from the branch as parents. Or more work would conflict.

    `also` are known to be taken, by a squash that does not say so.
    """
    named = _named(git, f"{branch}..{base}", f"{_TRAILER}: ")
    if not (taken := _within(git, branch, [*named, *also])):
        return base
    parents = (part for commit in (base, *taken) for part in ("-p", commit))
    made_up = ("--no-gpg-sign", *parents, "-m", "squashed", f"{base}^{{tree}}")
    return git.using(**_FIXED)("commit-tree", *made_up)


def of(git: Git, base: str, head: str) -> str | None:
    """The commit by which the base took all of a branch."""
    grep = ("-F", f"--grep={_TRAILER}: {head}", "--format=%H")
    return git("log", "-1", *grep, f"{head}..{base}", "--") or None


def messages(git: Git, base: str, branch: str, *run_ids: str) -> list[str]:
    """Of the commits that the base has yet to take from these runs, the oldest first."""
    named = _named(git, base, *(f"Wavelease-Run: {run_id}" for run_id in run_ids))
    taken = _within(git, branch, named)
    new = (branch, "--not", base, *taken, "--")
    return git("log", "--reverse", "--no-merges", "-z", "--format=%B", *new).split("\0")


def _named(git: Git, commits: str, *saying: str) -> list[str]:
    says = f"--format=%(trailers:key={_TRAILER},valueonly)"
    return git("log", "-F", *(f"--grep={words}" for words in saying), says, commits, "--").split()


def _within(git: Git, branch: str, named: list[str]) -> list[str]:
    return [
        commit
        for commit in dict.fromkeys(filter(is_commit_id, named))
        if git.maybe("merge-base", "--is-ancestor", commit, branch) is not None
    ]
