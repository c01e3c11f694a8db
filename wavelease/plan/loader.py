"""Turns a file or a request body into a plan, or into every reason why it is not one."""

from collections.abc import Callable, Iterator
from os import PathLike
from pathlib import Path
from typing import NamedTuple, TypeVar, get_args

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from wavelease.base import paths
from wavelease.base.text import headline, listed, suggestion
from wavelease.errors import PlanError, Problem
from wavelease.git.git import GitError, is_url
from wavelease.plan import graph, placeholders, roster_file
from wavelease.plan.document import MAX_BYTES, Document, Location
from wavelease.plan.model import (
    GRAPH_CHECKED,
    Agent,
    Budget,
    Commit,
    Deploy,
    Fix,
    ForEach,
    Input,
    PlanFields,
    Roster,
    Section,
    Task,
)
from wavelease.plan.roster import DEFAULT_AGENT, ROLES, Role, role_of

S = TypeVar("S", bound=Section)

_NEED_A_REPO = ("base", "branch", "copy")
_EXPECTED = {
    "string_type": "text",
    "list_type": "a list",
    "dict_type": "a mapping",
    "model_type": "a mapping",
    "int_type": "a whole number",
    "int_parsing": "a whole number",
    "float_type": "a number",
    "float_parsing": "a number",
    "bool_type": "true or false",
    "bool_parsing": "true or false",
}


class Plan(PlanFields):
    """A graph of tasks, and the repository that they work on."""

    @classmethod
    def from_file(cls, path: str | PathLike[str]) -> "Plan":
        """Read a YAML or JSON plan. Raises `PlanError`, which lists every problem."""
        return load_file(path)


def load_file(path: str | PathLike[str], repo: str | None = None) -> Plan:
    """Read a plan file. `repo` replaces the file's own, and is relative to the working folder."""
    return load_as(read(Path(path)), Path(path), repo)


def load_as(content: bytes, file: Path, repo: str | None = None) -> Plan:
    """As if it had been read from that file."""

    def located(name: str) -> str:
        folder = Path() if repo else file.parent
        return name if is_url(name) else str((folder / Path(name).expanduser()).resolve())

    def find_roster(data: dict[str, object]) -> Roster | None:
        where, base = _texts(data["repo"]), _texts(data.get("base")) or ["HEAD"]
        # A remote is asked only if the plan cannot be understood without it.
        if not where or (is_url(where[0]) and _agents_named(data) <= _roles(data, Roster()).keys()):
            return Roster()
        try:
            return load_roster(roster_file.read(located(where[0]), base[0]))
        except (GitError, ValueError):
            return None  # Submitting says what is wrong with the repository.

    plan = load(content, str(file), repo, find_roster)
    if plan.repo:
        plan.repo = located(plan.repo)
    return plan


def load_roster(found: roster_file.File | None) -> Roster:
    return load_section(Roster, found[1], found[0]) if found else Roster()


def load_section(model: type[S], content: bytes, file: str) -> S:
    """For the smaller files that users write, which are read as plans are."""
    document = Document(content, file)
    problems = [Problem(f"repeated key {at[-1]!r}", file, n) for at, n in document.repeated_keys]
    if not isinstance(document.data, dict | None):
        raise PlanError([Problem(f"must be a mapping, with `{model.keys()[0]}:`", file, 1)])
    try:
        section = model.model_validate(document.data or {})
    except ValidationError as error:
        problems += [
            Problem(_in_words(one, model), file, document.line(one["loc"]))
            for one in error.errors(include_url=False)
        ]
    if problems:
        raise PlanError(problems)
    return section


def read(file: Path) -> bytes:
    try:
        with file.open("rb") as stream:
            return stream.read(MAX_BYTES + 1)
    except OSError as error:
        raise PlanError([Problem(f"cannot be read: {error.strerror}", str(file))]) from None


def load(
    content: bytes,
    file: str | None = None,
    repo: str | None = None,
    find_roster: Callable[[dict[str, object]], Roster | None] = lambda _: None,
) -> Plan:
    """While its repository's roster is not known, the plan's agents are not checked."""
    document = Document(content, file)
    data = document.data
    if not isinstance(data, dict):
        what = "is empty" if data is None else "must be a mapping"
        raise PlanError([Problem(f"the plan {what}; it needs at least `tasks:`", file, 1)])
    if repo:
        data = {**data, "repo": repo}

    def problem(at: Location, message: str, line: int | None = None) -> Problem:
        task = _get(data, "tasks", at[1], "alias") if at[0] == "tasks" and len(at) > 1 else None
        alias = headline(task) if isinstance(task, str) else None
        return Problem(message, file, line or document.line(at) or 1, alias)

    roster = find_roster(data) if data.get("repo") else Roster()
    roles = _roles(data, roster) if roster else None
    problems = [problem(at, f"repeated key {at[-1]!r}", n) for at, n in document.repeated_keys]
    problems += [problem(at, message) for at, message in _faults(data, roles)]
    try:
        plan = Plan.model_validate(data, context=GRAPH_CHECKED)
    except ValidationError as error:
        problems += [problem(e["loc"], _in_words(e, Plan)) for e in error.errors(include_url=False)]
    else:
        problems += [problem((key,), message) for key, message in plan.mismatches()]
    if problems:
        raise PlanError(sorted(problems, key=lambda problem: problem.line or 0))
    plan._roster = roster
    plan._warnings = list(_warnings(plan, data, roles or plan.roles))
    return plan


def _in_words(error: ErrorDetails, top: type[Section]) -> str:
    kind, at = error["type"], error["loc"]
    if not at:
        return error["msg"].removeprefix("Value error, ")
    key = str(at[-1])
    if kind == "extra_forbidden":
        section = _section_at(top, at[:-1]) if at[:-1] else top
        hint = "; agents go under `agents:`" if section is Roster else ""
        return f"unknown key {headline(key)!r}{suggestion(key, section.keys()) or hint}"
    if kind == "missing":
        return f"{key!r} is missing"

    if kind == "model_type" and key == "budget":
        return "budget: write it like {usd: 20, tokens: 5000000}, or `none`"
    if kind == "model_type" and key == "deploy":
        return "deploy: write it like {run: ./deploy, verify: ./smoke-test}"

    if kind == "model_type" and key == "for_each":
        return "for_each: must be a list, {files: PATTERN} or {result_of: ALIAS}"
    if kind == "model_type" and at[0] == "inputs":
        return f"inputs: write {key!r} like {{default: src}}, or {{description: What it is}}"
    inside = at[2:] if at[0] == "tasks" and len(at) > 2 else at
    field = ".".join(step for step in inside if isinstance(step, str) and step != "[key]")
    if kind in _EXPECTED:
        return f"{field}: expected {_EXPECTED[kind]}, not {_described(error['input'])}"
    if kind == "too_short":
        return f"{field}: must not be empty"
    if kind == "string_pattern_mismatch":
        return f"{field}: use up to 64 letters, digits, '-', '_' and '.'"
    message = error["msg"].removeprefix("Value error, ").replace("Input should", "must")
    return message if at[0] == "tasks" and len(at) == 2 else f"{field}: {message}"


def _section_at(top: type[Section], at: Location) -> type[Section]:
    field = top.model_fields.get(str(at[0])) if len(at) == 1 else None
    for kind in get_args(field.annotation) if field else ():
        if isinstance(kind, type) and issubclass(kind, Section):
            return kind
    if at[0] == "agents":
        return Agent
    if at[0] == "inputs":
        return Input
    if at[-1] == "for_each":
        return ForEach
    if at[-1] == "budget":
        return Budget
    if at[-1] == "deploy":
        return Deploy
    if at[-1] == "commit":
        return Commit
    return Fix if at[-1] == "fix" else Task


def _described(value: object) -> str:
    if isinstance(value, str):
        return repr(headline(value, 40))
    return "a mapping" if isinstance(value, dict) else "nothing" if value is None else "a list"


class _Outline(NamedTuple):
    """As much of a task as can be read, so that one bad field hides no fault of the graph."""

    position: int
    alias: str
    agent: str
    depends_on: list[str]


def _roles(data: dict[str, object], roster: Roster) -> dict[str, Role]:
    roles = ROLES | {name: role_of(name, agent.role) for name, agent in roster.agents.items()}
    if isinstance(agents := data.get("agents"), dict):
        for name in agents:
            declared = next((role for role in Role if role == _get(agents, name, "role")), None)
            roles[name] = role_of(name, declared or roles.get(name))
    return roles


def _agents_named(data: dict[str, object]) -> set[str]:
    tasks = data.get("tasks")
    users = [data.get("fix"), *(tasks if isinstance(tasks, list) else ())]
    return {name for user in users for name in _texts(_get(user, "agent"))}


def _faults(
    data: dict[str, object], roles: dict[str, Role] | None
) -> Iterator[tuple[Location, str]]:
    """The rules that span fields."""
    if data.get("repo") is None:
        for key in (key for key in _NEED_A_REPO if data.get(key)):
            yield (key,), f"{key!r} needs a `repo`"
    elif data.get("workspace"):
        yield ("workspace",), "'workspace' is for plans without a `repo`"

    if unfit := graph.unfit_fixer(next(iter(_texts(_get(data, "fix", "agent"))), None), roles):
        yield ("fix", "agent"), unfit
    tasks = data.get("tasks")
    outlines = [
        _Outline(
            position,
            alias.strip(),
            next(iter(_texts(task.get("agent"))), DEFAULT_AGENT),
            _needs(task),
        )
        for position, task in enumerate(tasks if isinstance(tasks, list) else [])
        if isinstance(alias := _get(task, "alias"), str)
    ]
    for fault in graph.faults(outlines, roles):
        yield ("tasks", outlines[fault.position].position, fault.key), fault.message


def _needs(task: dict[str, object]) -> list[str]:
    named, source = _texts(task.get("depends_on")), _texts(_get(task, "for_each", "result_of"))
    return (
        graph.needs_of_a_fan_out(named, next(iter(source), None)) if task.get("for_each") else named
    )


def _warnings(plan: Plan, data: dict[str, object], roles: dict[str, Role]) -> Iterator[str]:
    undeclared, ignored = [], []
    yield from placeholders.doubts(plan)
    if no_model := [t.alias for t in plan.tasks if t.run and (t.harness or t.model or t.passes)]:
        yield f"`harness`, `model` and `passes` do not apply to a `run`: {listed(no_model)}"
    for position, task in enumerate(plan.tasks):
        if task.agent not in roles:
            continue
        if roles[task.agent] != Role.IMPLEMENTER:
            ignored += [task.alias] if task.writes else []
        elif task.writes is None:
            undeclared.append(task.alias)
        else:
            for pattern in filter(
                paths.is_pattern, _texts(_get(data, "tasks", position, "writes"))
            ):
                folder = paths.normalise(pattern)
                yield f"task {task.alias!r}: the pattern {pattern!r} leases all of {folder!r}"
            for path in paths.covered(task.writes, plan.protected):
                yield f"task {task.alias!r}: {path!r} is protected, so no change to it can land"
    if undeclared:
        yield f"without `writes`, a task leases the whole repository: {listed(undeclared)}"
    if ignored:
        yield f"`writes` is ignored, as only an implementer's changes land: {listed(ignored)}"


def _get(node: object, *steps: str | int) -> object:
    for step in steps:
        if isinstance(node, dict):
            node = node.get(step)
        elif isinstance(node, list) and isinstance(step, int):
            node = node[step]
        else:
            return None
    return node


def _texts(value: object) -> list[str]:
    items = value if isinstance(value, list) else [value]
    return [item.strip() for item in items if isinstance(item, str)]
