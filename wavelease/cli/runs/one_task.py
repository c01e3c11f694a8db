"""The plan that `do` stands for."""

import json
import os
from pathlib import Path

from wavelease.base.text import headline
from wavelease.cli.terminal import given_or_read, warn
from wavelease.errors import Code, PlanError, WaveleaseError
from wavelease.git import repository
from wavelease.git.git import Git, is_url
from wavelease.plan.loader import Plan, load_as
from wavelease.settings import Settings

_ALIAS = "task"


def plan_for(
    text: str, task: dict[str, object], options: dict[str, object], review: bool, repo: str | None
) -> Plan:
    if not (text := given_or_read(text)).strip():
        raise WaveleaseError(Code.INVALID_REQUEST, "Say what is to be done.")
    where = _where(repo)
    if repo is None and isinstance(paths := task["writes"], list):
        task = task | {"writes": [_from_the_top(path) for path in paths]}
    if not task["writes"]:  # On a branch of its own, it then waits for no other run.
        task, options = task | {"writes": ["."]}, options | {"lease_scope": "branch"}
    tasks = [{"alias": _ALIAS, "description": text, **task}]
    if review:
        checker = {"alias": "review", "agent": "reviewer", "depends_on": [_ALIAS]}
        tasks.append({**checker, "model": task["model"]})
    content = json.dumps({"goal": headline(text), "tasks": tasks, **options}, ensure_ascii=False)
    try:
        return load_as(os.fsencode(content), Path("-"), where)
    except PlanError as error:
        problems = "\n".join(dict.fromkeys(one.message for one in error.problems))
        raise WaveleaseError(Code.INVALID_REQUEST, problems) from None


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
