"""The plan model: one definition for the plan file, the API body and Python."""

from collections.abc import Mapping
from enum import StrEnum
from os import PathLike
from typing import Annotated, ClassVar, Literal, Self

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PrivateAttr,
    ValidationInfo,
    model_validator,
)

from wavelease.money import Dollars, Tokens
from wavelease.plan import graph
from wavelease.plan.fields import (
    QUEUE_NAME,
    Argument,
    Command,
    Count,
    Duration,
    ExactPaths,
    LeasePaths,
    Name,
    Names,
    OneOrMore,
    Or,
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

    # Keys that are kept for features to come. They are refused, in words that say so.
    unsupported: ClassVar[frozenset[str]] = frozenset()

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


class Agent(Section):
    """Adds an agent, or overrides a built-in one."""

    unsupported = frozenset({"persona", "harness", "model", "passes", "schema", "native_subagent"})

    role: Role | None = None
    """Only an implementer's changes land. A new agent is a checker by default."""
    description: Text = ""


class Budget(Section):
    """The most that may be spent. Either limit stops the work."""

    usd: Dollars | None = None
    tokens: Tokens | None = None


class Fix(Section):
    """Who repairs what a checker has failed."""

    unsupported = frozenset({"agent"})

    run: Command
    writes: LeasePaths | None = None
    """Default: what the checked tasks write."""


class Weight(StrEnum):
    LIGHT = "light"
    MEDIUM = "medium"
    HEAVY = "heavy"


def _none_is_no_limit(value: object) -> object:
    return {} if isinstance(value, str) and value.lower() == "none" else value


def _false_is_no_fix(value: object) -> object:
    return None if str(value).lower() in ("false", "no", "off") else value


BudgetOrNone = Annotated[Budget, BeforeValidator(_none_is_no_limit), Or({"const": "none"})]


class Task(Section):
    """One piece of work for one agent."""

    unsupported = frozenset({"harness", "model", "passes", "schema", "artifacts"})

    alias: Name
    """The task's name, unique in the plan."""
    agent: Name = DEFAULT_AGENT
    description: Text = ""
    run: Command
    """The shell command that does the work, in the checkout."""
    writes: LeasePaths | None = None
    """The paths to lease. Omitted: the whole repository. Empty: whatever it turns out to change."""
    depends_on: Names = []
    verify: Command | None = None
    """A command that must pass before the change lands."""
    timeout: Duration = "2h"
    """For setup, the agent and verify together: 90s, 30m, 2h."""
    max_attempts: Count | None = None
    queue: str = Field(DEFAULT_QUEUE, pattern=QUEUE_NAME)
    """Only workers that serve this queue take the task."""
    env: dict[Variable, Argument] = {}
    budget: BudgetOrNone | None = None
    """For all of this task's attempts together."""
    weight: Weight = Weight.MEDIUM
    """A tenant can limit how many attempts of each weight run at once."""
    approval: bool = False
    """A person confirms before it starts."""
    provider: Name | None = None
    """The service that it calls. When one task is told to try later, all that name it wait."""


class RunOptions(Section):
    """What a plan says about the run as a whole."""

    unsupported = frozenset({"harness", "initiative", "gate", "stack_on", "deploy"})

    goal: Text = ""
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
    """A command to run in the checkout before each agent."""
    max_attempts: Count | None = None
    on_attempt_cap: Literal["pause", "park", "fail"] = "pause"
    """Pause the run for a decision, hold only that task for one, or fail the task."""
    budget: BudgetOrNone | None = None
    on_budget: Literal["pause", "stop"] = "pause"
    fix: Annotated[Fix | None, BeforeValidator(_false_is_no_fix), Or({"const": False})] = None
    rigor: Rigor = Rigor.MEDIUM
    """How many fix cycles are made without asking: 1, 3 or 5."""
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
    reserve: bool = False
    """Keep the plan's paths from other runs until this one ends."""
    workspace: Name | None = None
    """The lease scope's name when there is no repo."""
    dispatch: Literal["fleet"] = "fleet"
    deliver: Literal["branch"] = "branch"

    @property
    def extension_caps(self) -> Caps:
        return extension_caps(self.rigor, self.max_extensions)

    def role(self, agent: str) -> Role:
        return role_of(agent, self.agents[agent].role if agent in self.agents else None)


class Plan(RunOptions):
    """A graph of tasks, and the repository that they work on."""

    tasks: list[Task] = Field(min_length=1, max_length=MAX_TASKS)

    _warnings: list[str] = PrivateAttr(default_factory=list)

    @classmethod
    def from_file(cls, path: str | PathLike[str]) -> "Plan":
        """Read a YAML or JSON plan. Raises `PlanError`, which lists every problem."""
        from wavelease.plan.loader import load_file

        return load_file(path)

    def landing_branch(self, run_id: str) -> str | None:
        """Where this plan's work lands. None for a read-only run, which makes no branch."""
        if any(self.role(task.agent) == Role.IMPLEMENTER for task in self.tasks):
            return self.branch or f"wavelease/{run_id}"
        return None

    @model_validator(mode="after")
    def _graph_is_sound(self, info: ValidationInfo) -> Self:
        if info.context is not GRAPH_CHECKED:
            roles = {agent: self.role(agent) for agent in (*ROLES, *self.agents)}
            if faults := graph.faults(self.tasks, roles):
                raise ValueError(
                    "; ".join(f"task {self.tasks[f.position].alias!r}: {f.message}" for f in faults)
                )
        return self
