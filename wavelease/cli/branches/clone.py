"""What the user's own clone knows of a run's repository."""

from contextlib import suppress
from pathlib import Path

from wavelease.api.report import RunSummary
from wavelease.base.text import counted
from wavelease.errors import WaveleaseError
from wavelease.git import refs, repository
from wavelease.git.git import Git, GitError, checked_out_in
from wavelease.git.squashes import as_if_merged


def of(repo: str) -> Path | None:
    """The repository itself if it is on this machine; or the working folder, if that is a clone."""
    if folder := repository.local_folder(repo):
        return folder if folder.is_dir() else None
    with suppress(WaveleaseError, GitError):
        if repository.identify(str(Path.cwd())) == repository.identify(repo):
            return Path.cwd()
    return None


def where_checked_out(run: RunSummary) -> str | None:
    folder = repository.local_folder(run.repo) if run.repo else None
    with suppress(GitError):
        return checked_out_in(folder, run.branch) if folder and run.branch else None
    return None


def how_far_behind(run: RunSummary) -> str | None:
    """In words, if the base has moved on. Of a remote, as far as the last fetch shows."""
    if not (run.repo and run.base and run.branch and (folder := of(run.repo))):
        return None
    is_remote = repository.local_folder(run.repo) is None
    prefix = "refs/remotes/origin/" if is_remote else refs.branch("")
    git, base, branch = Git(folder, timeout=30), prefix + run.base, prefix + run.branch
    with suppress(GitError):
        behind = int(git("rev-list", "--count", f"{branch}..{base}", "--"))
        ours = behind and as_if_merged(git, base, branch)
        merged = git.maybe("merge-tree", "--write-tree", ours, branch) if ours else None
        is_merged = run.head and merged == git("rev-parse", f"{base}^{{tree}}")
        if behind and not is_merged:
            how = ", and conflicts" * (merged is None) + ", as of your last fetch" * is_remote
            return f"{run.base} has moved on by {counted(behind, 'commit')}{how}"
    return None
