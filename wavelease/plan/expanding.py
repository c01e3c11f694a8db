"""Turns a plan with inputs and `for_each` into the plain plan that is run.

A fan-out over a task's result stays one task, until `for_result` is called with that result.
"""

import hashlib
import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache
from typing import NoReturn

from wavelease.base import globs
from wavelease.base.text import listed, storable
from wavelease.errors import PlanError, Problem
from wavelease.plan import graph
from wavelease.plan.loader import Plan
from wavelease.plan.model import MAX_TASKS, RunOptions, Task
from wavelease.plan.placeholders import Filler

# Each task of one fan-out may wait for each of another.
_MOST_DEPENDENCIES = 500_000
_LONGEST_ALIAS = 200
# So that a lister's attempt fails, and is told why, while it can still be put right.
_NO_PATH = {"type": "string", "pattern": r"^(/|~/|\s*$)|(^|/)\.\.(/|$)"}
_PATHS = {
    "type": "array",
    "description": "Paths from the repository's root",
    "items": {"not": _NO_PATH},
}


def expand(plan: Plan, files_at_base: Callable[[Plan], Sequence[str]]) -> Plan:
    """Raises `PlanError`."""
    if not (plan.inputs or any(task.for_each for task in plan.tasks)):
        return plan
    filler = Filler(plan)
    filled = filler.options(plan)
    files = cache(lambda: files_at_base(filled))
    items, count = dict[str, list[str]](), len(plan.tasks)
    for task in plan.tasks:
        if task.for_each and not task.for_each.result_of:
            items[task.alias] = _items(plan, filler, task, files)
            _require_room(count := count + len(items[task.alias]) - 1, task)
    made = {alias: [alias_for(alias, item) for item in its] for alias, its in items.items()}
    listers = {task.for_each.result_of for task in plan.tasks if task.for_each}
    of_paths = {t.for_each.result_of for t in plan.tasks if t.for_each and "item" in str(t.writes)}
    tasks, room = list[Task](), _MOST_DEPENDENCIES
    for task in plan.tasks:
        if task.alias in listers and task.result_schema is None:
            task = task.model_copy(
                update={"result_schema": _PATHS if task.alias in of_paths else {"type": "array"}}
            )
        needs = [one for name in task.depends_on for one in made.get(name, [name])]
        if (room := room - len(needs) * len(items.get(task.alias, [task]))) < 0:
            hint = '; `depends_on: "ALIAS:{{ item }}"` waits only for the same item'
            _refuse(task, f"the plan has over {_MOST_DEPENDENCIES:,} dependencies{hint}")
        task = task.model_copy(update={"depends_on": needs})
        if task.alias in items:
            tasks += _one_for_each(filler, task, items[task.alias])
        else:
            tasks.append(
                _awaiting_a_result(plan, task, made) if task.for_each else filler.task(task)
            )
    whole = filled.model_copy(update={"tasks": tasks})
    if problems := whole._problems(None):
        raise PlanError(problems[:20])
    return whole


def for_result(options: RunOptions, task: Task, result: str, existing: int) -> list[Task]:
    """`existing` is how many tasks the run has. Raises `PlanError`."""
    try:
        found = json.loads(result)
    except (ValueError, RecursionError):
        found = None
    if not isinstance(found, list):
        _refuse(task, "the result that it fans out over is not a JSON list")
    texts = (one if isinstance(one, str) else json.dumps(one, ensure_ascii=False) for one in found)
    items = list(dict.fromkeys(map(storable, texts)))
    _require_room(existing + len(items), task)
    if len(items) * len(task.depends_on) > _MOST_DEPENDENCIES:
        _refuse(task, f"it would have over {_MOST_DEPENDENCIES:,} dependencies")
    if any(not item.strip() or len(item) > 30_000 for item in items):
        _refuse(task, "an item of that result is empty, or has over 30,000 characters")
    return _one_for_each(Filler(options), task, items)


def alias_for(alias: str, item: str) -> str:
    """An item that cannot stand in an alias as it is gets a short form."""
    whole = f"{alias}:{item}"
    if len(whole) <= _LONGEST_ALIAS and whole.isprintable() and whole == whole.strip():
        return whole
    plain = "".join(filter(str.isprintable, whole))[: _LONGEST_ALIAS - 9]
    return f"{plain}-{hashlib.sha256(whole.encode()).hexdigest()[:8]}"


def _items(plan: Plan, filler: Filler, task: Task, files: Callable[[], Sequence[str]]) -> list[str]:
    assert task.for_each is not None
    if task.for_each.items:
        return list(dict.fromkeys(filler.texts(task.for_each.items, "for_each", task.alias)))
    if plan.repo is None or plan.stack_on:
        _refuse(task, "for_each: `files` needs a `repo`, and does not go with `stack_on`")
    written = filler.texts(task.for_each.files or [], "for_each", task.alias)
    try:
        patterns = list(map(globs.normalise, written))
    except ValueError as error:
        _refuse(task, f"for_each: {error}")
    found = [file for file in files() if any(globs.matches(one, file) for one in patterns)]
    if not found:
        _refuse(
            task,
            f"for_each: no committed file matches {listed(written)}, so there is nothing to do",
        )
    if odd := [file for file in found if "\\" in file]:
        _refuse(task, f"for_each: no lease can name {listed(odd)}; rename it, or match less")
    return found


def _one_for_each(filler: Filler, task: Task, items: Iterable[str]) -> list[Task]:
    paired = [
        graph.SAME_ITEM.sub("", name) for name in task.depends_on if graph.SAME_ITEM.search(name)
    ]
    others = [name for name in task.depends_on if not graph.SAME_ITEM.search(name)]
    task = task.model_copy(update={"depends_on": [], "for_each": None})

    def one(item: str) -> Task:
        needs = [*others, *(alias_for(alias, item) for alias in paired)]
        named = task.model_copy(update={"alias": alias_for(task.alias, item), "item": item})
        return filler.task(named, item).model_copy(update={"depends_on": needs})

    return list(map(one, items))


def _awaiting_a_result(plan: Plan, task: Task, made: Mapping[str, list[str]]) -> Task:
    assert task.for_each is not None
    source = task.for_each.result_of or ""
    if source in made or any(one.alias == source and one.for_each for one in plan.tasks):
        _refuse(task, f"for_each: {source!r} is a fan-out itself, and has no one result")
    if plan.reserve or plan.dispatch == "host" or any(map(graph.SAME_ITEM.search, task.depends_on)):
        _refuse(
            task,
            "`result_of` does not go with `reserve`, a hosted run, or a wait for the same item",
        )
    Filler(plan).task(task, "item")  # What is wrong with its inputs is found now.
    return task.model_copy(update={"depends_on": graph.needs_of_a_fan_out(task.depends_on, source)})


def _require_room(count: int, task: Task) -> None:
    if count > MAX_TASKS:
        _refuse(task, f"for_each: that makes {count:,} tasks, and the limit is {MAX_TASKS:,}")


def _refuse(task: Task, message: str) -> NoReturn:
    raise PlanError([Problem(message, task=task.alias)])
