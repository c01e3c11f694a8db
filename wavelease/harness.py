"""The harness protocol: how a worker drives one kind of coding agent.

A package adds its own under the entry point group `wavelease.harnesses`.
"""

import shlex
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Literal, NamedTuple, Protocol

from pydantic import AfterValidator, BaseModel, BeforeValidator, JsonValue

# Claude Code starts without a server that takes over a few seconds, as a stopped stack can.
CLAUDE_WAITS_FOR_SERVERS = dict.fromkeys(
    ("MCP_TIMEOUT", "MCP_CONNECT_TIMEOUT_MS", "CLAUDE_CODE_MCP_STARTUP_WAIT_MS"), "120000"
)
STAND_IN_HEADER = "x-wavelease-key"


def _words(value: object) -> object:
    return shlex.split(value) if isinstance(value, str) else value


_Words = Annotated[list[str], BeforeValidator(_words)]


class HarnessSettings(BaseModel, extra="forbid", frozen=True, coerce_numbers_to_str=True):
    """One entry of WAVELEASE_HARNESSES."""

    kind: str | None = None
    """`claude`, `codex`, `acp` or an entry point's name. By default, the entry's own name."""
    command: _Words = []
    args: _Words = []
    model: str | None = None
    env: dict[str, str] = {}
    pass_env: _Words = []
    login_files: list[Annotated[Path, AfterValidator(Path.expanduser)]] = []
    mcp_servers: dict[str, dict[str, JsonValue]] = {}
    """As in .mcp.json."""
    gateway: bool = True
    """False gives `claude` or an ACP agent the real key, and trusts what it says it has used."""


@dataclass(frozen=True)
class Provider:
    """Where the gateway sends an agent's model calls."""

    api: Literal["anthropic", "openai"]
    url: str
    """As it would be in ANTHROPIC_BASE_URL or OPENAI_BASE_URL."""
    headers: Mapping[str, str] = field(default_factory=dict, repr=False)
    """Put into each call, such as the real key."""
    key_command: str = ""
    """A shell command that prints the key. The worker runs it, and again every 5 minutes."""
    passes_login: bool = False
    """The agent sends a login of its own, and its stand-in key as the header `STAND_IN_HEADER`."""
    takes_limit: bool = True
    """A call's output limit may be lowered."""


class Route(NamedTuple):
    """What an agent is given in place of a provider's base URL and key."""

    url: str
    key: str


@dataclass(frozen=True)
class Installation:
    """An agent that is installed and signed in."""

    command: Sequence[str]
    """It starts with the program's full path."""
    payer: str
    """Who pays, in words."""
    subscription: bool = False
    """Nobody is billed by use, so dollars are notional."""
    env: Mapping[str, str] = field(default_factory=dict, repr=False)
    """Given to the agent alone, not to `setup` or `verify`."""
    login_files: Sequence[Path] = ()
    """The agent may write them, as a login is renewed. Their secrets do not leave the attempt."""
    keeps_state: bool = True
    """It writes to the folders in the user's home that are named after its program."""
    providers: Sequence[Provider] = ()
    """Calls to these go through the gateway, which meters them. `Turn.routes` has the way."""


@dataclass(frozen=True)
class ProjectConfig:
    """The repository's agent configuration, as it stands at the run's base."""

    folder: Path
    """A copy of those files. It is empty if the plan says `project_config: false`."""
    in_checkout: bool
    """The checkout has just these files, so the agent may read them there."""
    changed: Sequence[str] = ()
    """Those that differ in the checkout."""
    mcp: Sequence[str] | None = None
    """The only MCP servers that the task is to have, besides ours. None is all."""


class HarnessError(Exception):
    """`failed` charges an attempt. The others do not.

    `later` cools the provider down, for `retry_after` seconds if that is known. `unavailable` takes
    this worker's harness out of service.
    """

    def __init__(
        self,
        message: str,
        kind: Literal["failed", "later", "unavailable"] = "failed",
        retry_after: float = 0,
    ) -> None:
        super().__init__(message)
        self.kind = kind
        self.retry_after = retry_after


class Turn(Protocol):
    """One prompt to an agent. The worker provides this, and owns timeouts, budgets and stopping."""

    installation: Installation
    prompt: str
    persona: str
    model: str | None
    folder: Path
    """The checkout."""
    home: Path
    """An empty folder for the agent's configuration, new for each turn."""
    memory: Path
    """The files in this folder go with the conversation, also to another worker."""
    conversation: str | None
    """What to resume. Set it as soon as it is known, as a turn may be stopped at any time."""
    mcp_url: str
    """Its bearer token is in the agent's WAVELEASE_TOKEN."""
    edit_hook: Sequence[str]
    """A PreToolUse hook command. It exits 2, saying why, for an edit that could not land."""
    project: ProjectConfig
    routes: Mapping[str, Route]
    """For each of the installation's providers, by its `api`."""
    routed_models: Collection[str]
    """Those that have answered through the gateway in this turn."""
    sandboxed: bool
    """It is confined, so a sandbox of the agent's own could not start."""

    def message_hook(self) -> Sequence[str]:
        """A PostToolUse hook command, whose `additionalContext` has people's new messages.

        If a harness does not ask for it, a message ends the turn, and begins the next.
        """

    def execute(
        self,
        argv: Sequence[str],
        env: Mapping[str, str],
        on_line: Callable[[str], bool],
        poll: Callable[[], None] | None = None,
    ) -> int:
        """Run a command in the checkout, with the prompt on its standard input.

        `on_line` gets each line of its output, and returns whether it has now given its answer: a
        command that then does not exit is ended, and counts as exit 0. `poll` is called many times
        a second, and once at the end. If either raises, the command is ended and this raises.
        """

    def say(self, text: str) -> None:
        """Add to the readable log, with secrets masked."""

    def mask(self, text: str) -> str:
        """For a text that is to be shortened: a part of a secret would no longer be known."""

    def used(
        self,
        model: str,
        *,
        input_tokens: int = 0,
        cache_read_tokens: int = 0,
        cache_write_tokens: int = 0,
        output_tokens: int = 0,
        usd: float | None = None,
    ) -> None:
        """Count a call that did not pass the gateway. `input_tokens` leaves out cached ones."""


class Harness(Protocol):
    """Made once by each worker, and used by many threads."""

    def __init__(self, settings: HarnessSettings) -> None: ...

    def find(self) -> Installation:
        """Called every few seconds, so it must be quick. Raises `HarnessError`."""

    def run(self, turn: Turn) -> str:
        """Returns the agent's last message. Raises `HarnessError`."""
