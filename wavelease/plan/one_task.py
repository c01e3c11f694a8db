"""The plan for one task that is given in words, as `do` and the board's box make it."""

import json
import os

from wavelease.base.text import headline
from wavelease.errors import PlanError, WaveleaseError, invalid

_ALIAS = "task"


def content_for(
    text: str, task: dict[str, object], options: dict[str, object], review: bool
) -> bytes:
    if not text.strip():
        raise invalid("Say what is to be done.")
    if not task.get("writes"):  # On a branch of its own, it then waits for no other run.
        task, options = task | {"writes": ["."]}, options | {"lease_scope": "branch"}
    tasks = [{"alias": _ALIAS, "description": text, **task}]
    if review:
        checker = {"alias": "review", "agent": "reviewer", "depends_on": [_ALIAS]}
        tasks.append({**checker, "model": task.get("model")})
    plan = {"goal": headline(text), "tasks": tasks, **options}
    return os.fsencode(json.dumps(plan, ensure_ascii=False))


def without_lines(error: PlanError) -> WaveleaseError:
    """Its problems name lines of a plan that nobody has seen."""
    problems = "\n".join(dict.fromkeys(one.message for one in error.problems))
    return invalid(problems)
