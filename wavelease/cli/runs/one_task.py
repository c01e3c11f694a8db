"""The plan that `do` stands for."""

import os
from pathlib import Path

from wavelease.cli.terminal import given_or_read, warn
from wavelease.errors import Code, PlanError, WaveleaseError
from wavelease.git import repository
from wavelease.git.git import Git, is_url
from wavelease.plan.loader import Plan, load_as
from wavelease.plan.one_task import content_for, without_lines
from wavelease.settings import Settings


def plan_for(
    text: str, task: dict[str, object], options: dict[str, object], review: bool, repo: str | None
) -> Plan:
    where = _where(repo)
    if repo is None and isinstance(paths := task["writes"], list):
        task = task | {"writes": [_from_the_top(path) for path in paths]}
    try:
        return load_as(content_for(given_or_read(text), task, options, review), Path("-"), where)
    except PlanError as error:
        raise without_lines(error) from None


def _where(repo: str | None) -> str:
    if repo and is_url(repo):
        return repo
    folder = Path(repo or "").expanduser().resolve()
    top = Git(folder).maybe("rev-parse", "--show-toplevel") if folder.is_dir() else None
    if repo is None and top is None:
        message = f"{folder} is in no git repository. Go to one, or name it with --repo."
        raise WaveleaseError(Code.INVALID_REPOSITORY, message)
    # Another machine's workers can reach only what has been pushed.
    if top and repo is None and Settings.load().url and (url := repository.origin_url(top)):
        warn(f"the agent starts from the default branch of {url}; --repo names another place")
        return url
    return top or str(folder)


def _from_the_top(path: str) -> str:
    """A path is typed from the working folder, and leased from the repository's root."""
    return path and os.path.relpath(path, Git(Path())("rev-parse", "--show-toplevel"))
