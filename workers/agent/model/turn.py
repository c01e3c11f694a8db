"""The worker's side of the harness protocol: one prompt to one agent."""

import math
import time
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from wavelease.base.money import Price
from wavelease.harness import HarnessError, Installation, ProjectConfig, Route
from workers.agent.attempt.commands import Commands, Program
from workers.agent.attempt.state import AttemptState
from workers.agent.confinement.enforcer import Needs
from workers.agent.confinement.places import cli_folders
from workers.agent.metering.prices import ModelCall, usage_of
from workers.agent.model.mail import Interrupted, Mail
from workers.agent.process.output import Lines

# How long a CLI that has given its answer may take to exit.
_EXIT_GRACE = 5.0
_CANNOT_START = (126, 127)


@dataclass
class AgentTurn:
    """`wavelease.harness.Turn` says what each member means."""

    installation: Installation
    prompt: str
    persona: str
    model: str | None
    folder: Path
    home: Path
    memory: Path
    conversation: str | None
    mcp_url: str
    edit_hook: Sequence[str]
    project: ProjectConfig
    sandboxed: bool

    commands: Commands
    variables: Mapping[str, str]
    state: AttemptState
    prices: Mapping[str, Price]
    mail: Mail
    routes: Mapping[str, Route] = field(default_factory=dict)
    routed_models: Collection[str] = ()
    own_calls: int = 0

    @property
    def calls(self) -> int:
        return self.own_calls + len(self.routed_models)

    def message_hook(self) -> Sequence[str]:
        return self.mail.hook()

    def execute(
        self,
        argv: Sequence[str],
        env: Mapping[str, str],
        on_line: Callable[[str], bool],
        poll: Callable[[], None] | None = None,
    ) -> int:
        listener = _Listener(on_line, poll)

        def heard(line: str) -> None:
            self.state.secrets.refresh()
            self.state.denials.hear(line.replace("\\n", "\n").replace("\\", "") + "\n")
            self.state.raw.write(self.state.mask(line) + "\n")
            listener.hear(line)

        # Beside `home`, which the agent can write to.
        (stdin := self.home.with_name("prompt.md")).write_bytes(self.prompt.encode())
        found = self.installation
        cli = Path(found.command[0])
        folders = (
            cli_folders(cli.name, self.variables) if found.keeps_state and self.sandboxed else ()
        )
        needs = Needs([cli], [self.home, self.memory], found.login_files, folders)
        program = Program(argv, {**found.env, **env}, stdin, needs)
        status = self.commands.run_agent(
            program, Lines(heard), lambda: listener.has_had_enough(self.mail.cannot_wait)
        )
        self.state.secrets.refresh()
        listener.has_had_enough()
        if listener.error:
            raise listener.error
        if status in _CANNOT_START and not listener.heard_any:
            raise HarnessError(
                f"{argv[0]} could not be started: {self.state.log.tail}", "unavailable"
            )
        return 0 if listener.overstayed else status

    def say(self, text: str) -> None:
        if text.strip():
            self.state.log.write(self.state.mask(text.rstrip()) + "\n")

    def mask(self, text: str) -> str:
        return self.state.mask(text)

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
        counts = (input_tokens, cache_read_tokens, cache_write_tokens, output_tokens)
        usd = usd if usd is not None and math.isfinite(usd) and usd >= 0 else None
        fresh, read, written, output = (max(int(count), 0) for count in counts)
        call = ModelCall(self.mask(model), usd, fresh, read, written, output)
        self.own_calls += 1
        self.state.meter.add(usage_of(call, self.prices, self.installation.subscription))


class _Listener:
    """Holds a harness's error until its command has been ended in good order."""

    def __init__(self, on_line: Callable[[str], bool], poll: Callable[[], None] | None) -> None:
        self.error: Exception | None = None
        self.heard_any = self.overstayed = False
        self._on_line = on_line
        self._poll = poll
        self._answered_at: float | None = None

    def hear(self, line: str) -> None:
        self.heard_any = True
        try:
            answered = self._on_line(line)
        except Exception as error:  # noqa: BLE001
            self.error = self.error or error
        else:
            self._answered_at = (self._answered_at or time.monotonic()) if answered else None

    def has_had_enough(self, has_mail: Callable[[], bool] = bool) -> bool:
        if not (self.error or self._answered_at) and has_mail():
            self.error = Interrupted()
        try:
            if self._poll:
                self._poll()
        except Exception as error:  # noqa: BLE001
            self.error = self.error or error
        if self._answered_at and time.monotonic() - self._answered_at > _EXIT_GRACE:
            self.overstayed = True
        return self.overstayed or self.error is not None
