"""What a planner is asked for, and what is wrong with the plan that it drafts."""

import json
from dataclasses import dataclass, field

from pydantic import JsonValue

from wavelease.base.text import listed
from wavelease.errors import PlanError
from wavelease.plan import loader
from wavelease.plan.analysis import contention
from wavelease.plan.graph import Shape
from wavelease.plan.loader import Plan
from wavelease.plan.model import Roster
from wavelease.plan.roster import Role
from wavelease.plan.writing import as_yaml

SCHEMA: dict[str, JsonValue] = {
    "type": "object",
    "required": ["tasks"],
    "properties": {
        "setup": {"type": ["string", "null"]},
        "tasks": {"type": "array", "minItems": 1, "items": {"type": "object"}},
    },
}
# A model chooses no secrets, budgets or delivery.
_FIELDS = ("alias", "agent", "description", "run", "writes", "depends_on", "verify")

BRIEF = """\
Read this repository, and draft a plan for the goal above. Do not do the work. Other agents will, \
side by side, each in its own checkout, and each knows only its own task and the results of those \
that it depends on.

Each task has these fields, and no others:

- alias: a short name of its own
- agent: engineer (the default) or scribe, who change files; explore, who only reads; or reviewer, \
tester or security-review, who check the tasks that they depend on
- description: all that it needs to know, and how to tell that it is done
- writes: for an engineer or a scribe, the files and folders that it may change, tests included. \
Keep them narrow. Tasks whose paths overlap take turns, so give each its own, or order them
- depends_on: the aliases that must be done first, and no more
- verify: perhaps a command that must pass before its change lands
- run: perhaps a shell command that does the task in place of a model

End with checkers: a tester that runs the repository's own tests, if it has any, and a reviewer. \
If a fresh checkout needs a command before it can be worked in, give that as `setup`."""


@dataclass
class Judged:
    text: str
    errors: list[str] = field(default_factory=list)
    """It cannot run."""
    flaws: list[str] = field(default_factory=list)
    """It would run, but badly."""

    @property
    def problems(self) -> list[str]:
        return self.errors + self.flaws


def judge(result: str, goal: str, repo: str, roster: Roster) -> Judged:
    """`result` fits the schema."""
    draft = json.loads(result)
    tasks = [{name: task[name] for name in _FIELDS if name in task} for task in draft["tasks"]]
    options = {"goal": goal, "repo": repo, "setup": draft.get("setup") or None}
    judged = Judged(
        as_yaml(options, tasks, "A model drafted this. Read it, its commands above all.")
    )
    if unknown := {name for task in draft["tasks"] for name in task} - set(_FIELDS):
        judged.errors.append(f"a task may not have {listed(sorted(unknown))}")
    try:
        plan = loader.load(judged.text.encode(), find_roster=lambda _: roster)
    except PlanError as error:
        judged.errors += [
            f"task {p.task}: {p.message}" if p.task else p.message for p in error.problems
        ]
    else:
        judged.flaws = _flaws(plan._with_roster(roster))
    return judged


def correction(judged: Judged) -> str:
    problems = "\n".join(f"- {one}" for one in judged.problems[:50])
    again = (
        "Your last draft, which is below, has these problems. Give it again, whole, without them:"
    )
    return f"{BRIEF}\n\n{again}\n\n{problems}\n\n{judged.text}"


def _flaws(plan: Plan) -> list[str]:
    roles = {task.alias: plan.role(task.agent) for task in plan.tasks}
    flaws = [
        f"task {task.alias}: it would lease the whole repository; name narrower `writes`"
        for task in plan.tasks
        if roles[task.alias] == Role.IMPLEMENTER and task.writes in (None, ["."])
    ]
    flaws += [
        f"tasks {one.task} and {one.waits_for} both write {one.path}; part them, or order them"
        for one in contention(plan, Shape(plan.tasks))
    ]
    if Role.IMPLEMENTER in roles.values() and Role.CHECKER not in roles.values():
        flaws.append("nothing checks the work; add a tester or a reviewer")
    return flaws
