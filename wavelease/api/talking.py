"""What people say to a run that is under way: messages, corrections and takeovers."""

from typing import Annotated, Self

from pydantic import BaseModel, Field, model_validator

from wavelease.api.decisions import Prose
from wavelease.api.report import TaskStatus
from wavelease.api.view import View
from wavelease.api.wire import MAX_MESSAGES, CommitId, PackedConversation, Request, Source
from wavelease.plan.fields import Argument, Command, Duration, LeasePaths, Name, Text

# The agents' CLIs shorten a longer one that a hook hands them.
MAX_MESSAGE = 8_000

MessageText = Annotated[Prose, Field(max_length=MAX_MESSAGE)]


class TellRequest(Request):
    alias: Name | None = None
    text: MessageText
    now: bool = False
    """Interrupt what the agent is doing."""


class Told(View):
    run_id: str
    alias: str
    """The task that has the message. It is a follow-up, if the one that was named is done."""
    follows_up: bool
    """That task was added for this message."""
    status: TaskStatus
    is_command: bool


class RetryRequest(Request):
    alias: Name | None = None
    message: MessageText | None = None


class EditRequest(Request):
    """What is left out stays as it is. An empty `verify` or `setup` removes that command."""

    alias: Name | None = None
    description: Text | None = None
    run: Command | None = None
    verify: Argument | None = None
    writes: LeasePaths | None = None
    timeout: Duration | None = None
    model: Name | None = None
    setup: Argument | None = None
    """The run's, for all of its tasks."""

    @model_validator(mode="after")
    def _changes_something(self) -> Self:
        if not self.of_the_task and self.setup is None:
            raise ValueError("say what is to change")
        return self

    @property
    def of_the_task(self) -> dict[str, object]:
        fields = self.model_dump(exclude={"alias", "setup"}, exclude_none=True)
        return fields | ({"verify": None} if "verify" in fields and not self.verify else {})


class Edited(View):
    run_id: str
    alias: str | None
    """Null if only `setup` has changed."""
    restarted: list[str]
    """The tasks that were running, at their cap or failed, and now go on."""


class TakeoverRequest(Request):
    alias: Name | None = None


class Takeover(View):
    run_id: str
    alias: str
    source: Source
    ref: str | None = None
    """Where your work is to be pushed. Null while the agent is still stopping: ask again."""
    saved_ref: str | None = None
    """The agent's work so far, as one commit."""
    leased: list[str] = []
    conversation: PackedConversation = PackedConversation()


class HandbackRequest(Request):
    alias: Name | None = None
    commit: CommitId | None = None
    """All of the task's change, as one commit at the takeover's `ref`. Null leaves it as it was."""
    done: bool = False
    """It needs nothing more of its agent: verify it, and land it."""
    text: MessageText | None = None
    """A message for the agent; with `done`, the commit's message."""


class HandedBack(View):
    run_id: str
    alias: str
    agent_goes_on: bool
    """Also when it was `done`, if a message still waits for the agent."""


class Heard(BaseModel):
    message_ids: list[Name] = Field([], max_length=2 * MAX_MESSAGES)
    """Those that the agent has been given."""
