"""What a session's records hold."""

from typing import Literal

from pydantic import Field

from wavelease.api.logged_values import Line, Metadata, Nested, Number, Passage, Passages
from wavelease.api.wire import Request

EventType = Literal[
    "decision",
    "action",
    "error",
    "fix",
    "info",
    "phase_change",
    "review_pass",
    "review_flag",
    "review_dispatch",
    "error_resolve",
    "cost_checkpoint",
    "pattern_detect",
    "knowledge_extract",
]
StepStatus = Literal["pending", "in_progress", "completed", "skipped", "failed"]


class Event(Request):
    phase: Line
    event_type: EventType
    message: Passage
    metadata: Metadata | None = None
    tokens_used: Number = 0
    input_tokens: Number = 0
    output_tokens: Number = 0


class Iteration(Request):
    iteration_number: Number
    trigger: Passage
    error_summary: Passage
    result: Literal["pass", "fail", "partial"]
    fix_description: Passage | None = None
    files_changed: Passages = []
    duration_seconds: float | None = Field(None, ge=0, le=10**9)


class PlannedStep(Nested):
    step_number: Number
    title: Line
    description: Passage | None = None
    parent_step: Number | None = None
    """Its `step_number`."""
    file_targets: Passages = []


class Progress(Request):
    status: StepStatus
    outcome: Passage | None = None


class LoggedStep(PlannedStep, Progress):
    pass


class WalkthroughStart(Request):
    url: Passage
    app_name: Line | None = None
    scenario: Passage | None = None


class WalkthroughEnd(Request):
    status: Literal["pass", "fail", "partial"]
    summary: Passage
    total_actions: Number | None = None
    passed: Number | None = None
    failed: Number | None = None


class Walkthrough(WalkthroughStart):
    end: WalkthroughEnd | None = None


class Action(Request):
    walkthrough_id: Number
    action_type: Literal["navigate", "click", "type", "assert", "wait", "screenshot"]
    target: Passage
    status: Literal["pass", "fail"]
    value: Passage | None = None
    message: Passage | None = None
