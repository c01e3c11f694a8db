"""The plan model: one definition for the plan file, the API body and Python."""

from collections.abc import Iterator, Mapping
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PrivateAttr,
    ValidationError,
    ValidationInfo,
    ValidatorFunctionWrapHandler,
    WrapSerializer,
    WrapValidator,
    model_validator,
)
from pydantic.json_schema import SkipJsonSchema

from wavelease.base import globs
from wavelease.base.money import Dollars, Tokens
from wavelease.base.text import listed, suggestion
from wavelease.errors import PlanError, Problem
from wavelease.plan import commits, graph
from wavelease.plan.fields import (
    Argument,
    Command,
    Count,
    Duration,
    ExactPaths,
    Identifier,
    InputName,
    LeasePaths,
    Name,
    Names,
    OneOrMore,
    Or,
    Passes,
    ResultSchema,
    RunId,
    Text,
    Variable,
)
from wavelease.plan.rigor import Caps, Rigor, extension_caps
from wavelease.plan.roster import DEFAULT_AGENT, ROLES, Role, role_of

MAX_TASKS = 50_000
DEFAULT_QUEUE = "default"

# The loader passes this as validation context: it checks the graph itself, to give line numbers.
GRAPH_CHECKED = object()


class Section(BaseModel):
    """A mapping in a plan."""

    model_config = ConfigDict(
        extra="forbid",
        coerce_numbers_to_str=True,
        use_attribute_docstrings=True,
        validate_by_name=False,
        serialize_by_alias=True,
    )

    @model_validator(mode="before")
    @classmethod
    def _empty_means_omitted(cls, data: object) -> object:
        if not isinstance(data, Mapping):
            return data
        known = cls.keys()
        return {key: value for key, value in data.items() if value is not None or key not in known}

    @classmethod
    def keys(cls) -> list[str]:
        return [field.alias or name for name, field in cls.model_fields.items()]


ModelApi = Literal["anthropic", "openai"]


class Fallback(Section):
    """Another way to do a task, for while its own cools down."""

    harness: Identifier | None = None
    """Default: the task's own."""
    model: Name | None = None
    """Default: that harness's."""

    @model_validator(mode="after")
    def _names_something(self) -> Self:
        if not (self.harness or self.model):
            raise ValueError("give a `harness`, a `model` or both")
        return self


class Agent(Section):
    """Adds an agent, or overrides a built-in one."""

    role: Role | None = None
    """Only an implementer's changes land. A new agent is a checker by default."""
    description: Text = ""
    persona: Text | None = None
    """What the model is told about who it is. Default: the description."""
    harness: Identifier | None = None
    model: Name | None = None
    fallback: list[Fallback] | None = Field(None, max_length=10)
    """Tried in order while its own harness or model cools down."""
    passes: Passes | None = None
    result_schema: ResultSchema | None = Field(None, alias="schema")
    mcp: OneOrMore[Name] | None = Field(None, max_length=100)
    """Only these of the repository's or the worker's MCP servers. Default: all."""
    native_subagent: Name | None = None
    """In a hosted run, the host's own subagent to use in place of the persona."""

    def changed_by(self, other: "Agent | None") -> "Agent":
        given = {name: value for name, value in other or () if value not in (None, "")}
        return self.model_copy(update=given)


class Roster(Section):
    """A repository's own agents, and its default rigor."""

    agents: dict[Name, Agent] = {}
    rigor: Rigor | None = None


class Budget(Section):
    """The most that may be spent. Either limit stops the work."""

    usd: Dollars | None = None
    tokens: Tokens | None = None


class Fix(Section):
    """Who repairs what a checker has failed."""

    agent: Name | None = None
    run: Command | None = None
    writes: LeasePaths | None = None
    """Default: what the checked tasks write."""

    @model_validator(mode="after")
    def _names_one_fixer(self) -> Self:
        if (self.agent is None) == (self.run is None):
            raise ValueError("give either `agent` or `run`")
        return self


class Deploy(Section):
    """What follows the merge, once a person has approved it."""

    run: Command
    verify: Command | None = None
    """A command that passes if the deployment works."""
    secrets: OneOrMore[Variable] = []
    """Names of variables that only these two commands get."""
    queue: Identifier = DEFAULT_QUEUE
    timeout: Duration = "2h"


class Commit(Section):
    """How each task's commit is made."""

    message: Annotated[Argument, AfterValidator(commits.checked)] = "{{ message }}"
    """A template, which may also name run_id, alias, description, goal and labels.NAME."""
    author: Annotated[Name, AfterValidator(commits.identity)] | None = None
    """`Name <address>`. Default: on the local stack, your git identity."""
    hooks: bool = False
    """Run the repository's pre-commit and commit-msg hooks, inside the attempt."""


class Input(Section):
    """A value that is given when the plan is submitted."""

    description: Text = ""
    default: Argument | None = None
    """Without one, the input is required."""
    value: Argument | None = None
    """What `--input` sets."""
    untrusted: bool = False
    """It is quoted to agents as a report, and may stand only in the goal and descriptions."""


class ForEach(Section):
    """Exactly one of these. A plain list stands for `items`."""

    items: list[Command] | None = Field(None, min_length=1, max_length=MAX_TASKS)
    files: OneOrMore[Name] | None = Field(None, min_length=1, max_length=100)
    """Patterns, which are matched at the run's base."""
    result_of: Name | None = None
    """The alias of a task whose result is a JSON list."""

    @model_validator(mode="after")
    def _is_one(self) -> Self:
        if [self.items, self.files, self.result_of].count(None) != 2:
            raise ValueError("must be a list, {files: PATTERN} or {result_of: ALIAS}")
        return self


def _list_is_items(value: object) -> object:
    return {"items": value} if isinstance(value, list) else value


def _nothing_is_required(value: object) -> object:
    return {} if value is None else value


class Weight(StrEnum):
    LIGHT = "light"
    MEDIUM = "medium"
    HEAVY = "heavy"


def _none_is_no_limit(value: object) -> object:
    return {} if isinstance(value, str) and value.lower() == "none" else value


def _false_or_fix(value: object, read_fix: ValidatorFunctionWrapHandler) -> object:
    return False if str(value).lower() in ("false", "no", "off") else read_fix(value)


BudgetOrNone = Annotated[Budget, BeforeValidator(_none_is_no_limit), Or({"const": "none"})]
if TYPE_CHECKING:
    FixOrFalse = Fix | Literal[False]
else:  # As a union, a mistake inside the mapping would be reported once for each member.
    FixOrFalse = Annotated[
        Fix,
        WrapValidator(_false_or_fix),
        WrapSerializer(lambda fix, write: fix and write(fix)),
        Or({"const": False}),
    ]


class Task(Section):
    """One piece of work for one agent."""

    alias: Name
    """The task's name, unique in the plan."""
    agent: Name = DEFAULT_AGENT
    description: Text = ""
    """What to do."""
    run: Command | None = None
    """A shell command that does the work in the checkout, in place of a model."""
    model_access: ModelApi | None = None
    """The command gets that provider's base URL and key variables, pointing at the gateway."""
    harness: Identifier | None = None
    model: Name | None = None
    fallback: list[Fallback] | None = Field(None, max_length=10)
    """Tried in order while its own harness or model cools down. Default: the agent's."""
    passes: Passes | None = None
    """How often the model goes over its work. Default: the agent's, or else from `rigor`."""
    result_schema: ResultSchema | None = Field(None, alias="schema")
    """A JSON Schema that the result must fit."""
    mcp: OneOrMore[Name] | None = Field(None, max_length=100)
    """Only these of the repository's or the worker's MCP servers. Default: the agent's, or all."""
    writes: LeasePaths | None = None
    """The paths to lease. Omitted: the whole repository. Empty: whatever it turns out to change."""
    locks: OneOrMore[Name] = Field([], max_length=50)
    """Names of things outside the repository, such as a test database, to have to itself."""
    depends_on: Names = []
    for_each: Annotated[ForEach, BeforeValidator(_list_is_items), Or({"type": "array"})] | None = (
        None
    )
    """Makes one task of this for each item, named ALIAS:ITEM."""
    item: SkipJsonSchema[Argument | None] = None
    """Set on the tasks that `for_each` has made."""
    verify: Command | None = None
    """A command that must pass before the change lands."""
    timeout: Duration = "2h"
    """For setup, the agent and verify together: 90s, 30m, 2h."""
    max_attempts: Count | None = None
    queue: Identifier = DEFAULT_QUEUE
    """Only workers that serve this queue take the task."""
    env: dict[Variable, Argument] = {}
    budget: BudgetOrNone | None = None
    """For all of this task's attempts together."""
    weight: Weight = Weight.MEDIUM
    """A tenant can limit how many attempts of each weight run at once."""
    approval: bool = False
    """A person confirms before it starts."""
    artifacts: OneOrMore[Annotated[Name, AfterValidator(globs.normalise)]] = Field(
        [], max_length=100
    )
    """Files, folders or patterns to keep from its checkout, however an attempt ends."""
    provider: Name | None = None
    """The service that it calls. When one task is told to try later, all that name it wait."""

    @model_validator(mode="after")
    def _says_what_to_do(self) -> Self:
        if self.agent == DEFAULT_AGENT and not (self.run or self.description.strip()):
            raise ValueError("needs a `description` for a model, or a command to `run`")
        if self.model_access and not self.run:
            raise ValueError("`model_access` is for a command to `run`; a harness needs none")
        if self.fallback and self.run:
            raise ValueError("`fallback` is for a model's task, and not for a command to `run`")
        return self

    @property
    def calls_a_model(self) -> bool:
        return bool(self.model_access or not self.run)


def _as_node(task: Task) -> Task:
    if task.for_each is None:
        return task
    return task.model_copy(
        update={"depends_on": graph.needs_of_a_fan_out(task.depends_on, task.for_each.result_of)}
    )


class RunOptions(Section):
    """What a plan says about the run as a whole."""

    goal: Text = ""
    inputs: dict[InputName, Annotated[Input, BeforeValidator(_nothing_is_required)]] = Field(
        {}, max_length=100
    )
    """Each stands for `{{ inputs.NAME }}`. Commands get it as the variable INPUT_NAME."""
    run_id: RunId | None = None
    """Unique in the tenant. Generated if omitted."""
    repo: Command | None = None
    """A path, relative to the plan file, or a git URL. Omitted: scratch folders and no git."""
    base: Name | None = None
    """Where the branch starts. Default: the repository's HEAD."""
    branch: Name | None = None
    """Where the work lands. Default: wavelease/<run id>."""
    branch_mode: Literal["continue", "reset"] = "continue"
    """What to do with a branch that exists."""
    setup: Command | None = None
    """A command to run in the checkout before each agent, and again before `verify`."""
    path: ExactPaths = []
    """Folders of the checkout to put first on PATH, such as .venv/bin."""
    commit: Commit = Commit()
    max_attempts: Count | None = None
    on_attempt_cap: Literal["pause", "park", "fail"] = "pause"
    """Pause the run for a decision, hold only that task for one, or fail the task."""
    budget: BudgetOrNone | None = None
    on_budget: Literal["pause", "stop"] = "pause"
    harness: Identifier | None = None
    """`claude`, `codex`, or a name from the workers' settings. Default: each worker's own."""
    project_config: bool = True
    """Whether models get the repository's instructions, skills, rules, hooks and MCP servers."""
    fix: FixOrFalse | None = None
    """Who repairs a FAIL. Default: an engineer, if a model wrote the checked work."""
    rigor: Rigor | None = None
    """How many passes and fix cycles are made. Default: the repository's, or else medium."""
    max_extensions: int = Field(0, ge=0, le=1_000)
    """Above 0, this replaces the number from `rigor`."""
    max_parallel: Count | None = None
    notify: Names = []
    """Targets, registered by an administrator, to tell of decisions and of the run's end."""
    env: dict[Variable, Argument] = {}
    labels: dict[Name, Text] = {}
    agents: dict[Name, Agent] = {}
    secrets: OneOrMore[Variable] = []
    """Names of variables that the worker supplies, and masks in logs and results."""
    copy_files: ExactPaths = Field([], alias="copy")
    """Ignored files to copy from a local repository into checkouts. They never land."""
    protected: ExactPaths = []
    """Paths that never land."""
    shared: ExactPaths = []
    """Paths that need no lease, and merge three-way."""
    lease_scope: Literal["repo", "branch"] | None = None
    """Whose leases exclude each other: all runs on the repository, or those on this branch."""
    reserve: bool | None = None
    """Keep the plan's paths from other runs. Default: only for a hosted run with a memory task."""
    workspace: Name | None = None
    """The lease scope's name when there is no repo."""
    dispatch: Literal["fleet", "host"] = "fleet"
    """Who does the tasks: workers, or an editor's agent over MCP."""
    initiative: Name | None = None
    """The id of the initiative that the run belongs to."""
    deliver: Literal["branch", "pr", "merge"] = "branch"
    """Leave a branch, open a pull request, or join the merge queue."""
    gate: Command | None = None
    """With `deliver: merge`, a command that the combined tree must pass."""
    merge_method: Literal["merge", "squash"] | None = None
    """With `deliver: merge`. Default: `merge`, unless the repository allows only `squash`."""
    closes: OneOrMore[Annotated[int, Field(ge=1, lt=2**31)]] = Field([], max_length=50)
    """The numbers of the issues that the pull request closes."""
    stack_on: RunId | None = None
    """The id of a run on whose branch this one builds."""
    deploy: Deploy | None = None

    @property
    def has_delivery(self) -> bool:
        return self.deliver != "branch" or self.stack_on is not None

    @property
    def all_secrets(self) -> list[str]:
        return list(dict.fromkeys([*self.secrets, *(self.deploy.secrets if self.deploy else ())]))

    def mismatches(self) -> Iterator[tuple[str, str]]:
        """Each key that does not go with the others, and why."""
        for name in commits.labels_in(self.commit.message):
            if name not in self.labels:
                yield "commit", f"the commit's message names the label {name!r}, which is not set"
        key = "stack_on" if self.stack_on else "deliver"
        if self.has_delivery and self.repo is None:
            yield key, f"{key!r} needs a `repo`"
        if self.has_delivery and self.dispatch == "host":
            yield key, f"a hosted run lands nothing, so {key!r} needs `dispatch: fleet`"
        if self.gate and self.deliver != "merge":
            yield "gate", "'gate' needs `deliver: merge`"
        if self.merge_method and self.deliver != "merge":
            yield "merge_method", "'merge_method' needs `deliver: merge`"
        if self.closes and self.deliver == "branch":
            yield "closes", "'closes' needs `deliver: merge` or `deliver: pr`"
        if self.deploy and self.deliver == "branch":
            yield (
                "deploy",
                "'deploy' follows a merge, so it needs `deliver: merge` or `deliver: pr`",
            )
        if self.stack_on and self.reserve:
            yield "reserve", "a stacked run cannot reserve paths that the run below it may need"
        if self.stack_on and self.base:
            yield "base", "'stack_on' replaces `base`; leave that out"

    @property
    def extension_caps(self) -> Caps:
        return extension_caps(self.rigor, self.max_extensions)

    def role(self, agent: str) -> Role:
        return role_of(agent, self.agents[agent].role if agent in self.agents else None)

    @property
    def roles(self) -> dict[str, Role]:
        return {agent: self.role(agent) for agent in (*ROLES, *self.agents)}


class PlanFields(RunOptions):
    """All of `Plan` but for reading it from a file."""

    tasks: list[Task] = Field(min_length=1, max_length=MAX_TASKS)

    _warnings: list[str] = PrivateAttr(default_factory=list)
    _roster: Roster | None = PrivateAttr(None)
    """Its repository's, if the loader has read it."""

    def landing_branch(self, run_id: str) -> str | None:
        """Where this plan's work lands. None for a read-only run, which makes no branch."""
        if any(self.role(task.agent) == Role.IMPLEMENTER for task in self.tasks):
            return self.branch or f"wavelease/{run_id}"
        return None

    def with_inputs(self, /, **values: str) -> Self:
        """A copy with these inputs set. Raises `PlanError` for one that it does not declare."""
        if unknown := [name for name in values if name not in self.inputs]:
            known = f"; it has {listed(self.inputs) or 'none'}"
            raise PlanError(
                [
                    Problem(f"the plan has no input {n!r}{suggestion(n, self.inputs) or known}")
                    for n in unknown
                ]
            )
        inputs = dict(self.inputs)
        for name, value in values.items():
            try:
                inputs[name] = Input.model_validate(
                    {**inputs[name].model_dump(exclude_unset=True), "value": value}
                )
            except ValidationError as error:
                why = error.errors()[0]["msg"].removeprefix("Value error, ")
                raise PlanError([Problem(f"the input {name!r} {why}")]) from None
        return self.model_copy(update={"inputs": inputs})

    def _with_roster(self, roster: Roster) -> Self:
        """What the plan says of an agent goes over what its repository says. Raises `PlanError`."""
        own = {name: roster.agents.get(name, Agent()) for name in self.agents}
        agents = roster.agents | {name: own[name].changed_by(self.agents[name]) for name in own}
        whole = self.model_copy(update={"agents": agents, "rigor": self.rigor or roster.rigor})
        if problems := whole._problems(whole.roles):
            raise PlanError(problems)
        return whole

    def _problems(self, roles: Mapping[str, Role] | None) -> list[Problem]:
        faults = graph.faults(list(map(_as_node, self.tasks)), roles)
        found = [Problem(fault.message, task=self.tasks[fault.position].alias) for fault in faults]
        unfit = graph.unfit_fixer(self.fix.agent if self.fix else None, roles)
        return [*found, Problem(unfit)] if unfit else found

    @model_validator(mode="after")
    def _graph_is_sound(self, info: ValidationInfo) -> Self:
        # With a repository, the agents are known only once its roster has been read.
        if info.context is not GRAPH_CHECKED and (
            problems := self._problems(None if self.repo else self.roles)
        ):
            raise ValueError("; ".join(map(str, problems)))
        return self
