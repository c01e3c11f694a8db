"""The plain values that rows hold, and that the engine's rules use with no database at hand."""

from enum import StrEnum

from pydantic import BaseModel

from wavelease.api.report import Finding


class Wait(StrEnum):
    """Why a task is `waiting`, which ends by itself, or `blocked`, for an answer or a fix."""

    LEASE = "lease"
    LOCK = "lock"
    BACKOFF = "backoff"
    ROOM = "room"
    """A ceiling is reached, or other attempts hold what is left of a budget."""

    ANSWER = "answer"
    APPROVAL = "approval"
    ATTEMPT_CAP = "attempt_cap"
    PARKED = "parked"
    """At its attempt cap, without pausing the run."""
    BUDGET = "budget"
    FIX = "fix"
    REMOTE = "remote"
    """To learn whether a landing that was given up has happened; or what a merge now takes."""
    HELD = "held"
    """By its initiative, or by the run that it is stacked on."""
    TAKEOVER = "takeover"
    """A person works on it, under its lease."""


class Halt(StrEnum):
    """Why an attempt is to stop, in a run that goes on. A later member outranks an earlier one."""

    NEW_VERIFY = "new_verify"
    MESSAGE = "message"
    EDIT = "edit"
    NEW_PATHS = "new_paths"
    TAKEOVER = "takeover"


class Purpose(StrEnum):
    """Why a delivery, or `sync`, added a task."""

    REVIEW = "review"
    GATE = "gate"
    REPAIR = "repair"
    DEPLOY = "deploy"
    VERIFY = "verify"
    SYNC = "sync"


class Given(BaseModel):
    """What a task starts with that its place in the graph does not say."""

    commit: str | None = None
    merging: str | None = None
    findings: list[Finding] = []
    follows_up: bool = False
    """It was added for a message to a task that was done."""
    by_hand: str | None = None
    """The person whose work stands in place of its command's, which would undo that work."""
    repeats: str | None = None
    """The id of the checker whose check it makes again, after a follow-up or a sync."""
    settles: list[str] = []
    """The ids of checks that failed on older work, and that end as this one does."""
    together: bool = False
    """It is a gate on several runs' work."""
    helpers: list[str] = []
    """The ids of the tasks that it has asked for."""
    helps: str | None = None
    """The id of the task that asked for it."""
    awaits_backup: bool = False


class BatchState(StrEnum):
    BUILDING = "building"
    GATING = "gating"
    PASSED = "passed"
    """Each member now looks at its own branch once more, and claims its merge."""
    PUSHING = "pushing"
    MERGED = "merged"
    RED = "red"
    APART = "apart"
    """Its members cannot be merged together, so each goes alone."""
    DROPPED = "dropped"


class Member(BaseModel):
    """A run in a batch, as it stood when the batch was formed."""

    run_key: str
    run_id: str
    work: str
    head: str
    """`work`, with any clean merges of the target on top."""


class LeaseState(StrEnum):
    HELD = "held"
    IN_LINE = "in_line"
    KEPT_OUT = "kept_out"
    """Another run's reservation bars it, so it has no place in line. It keeps its ticket."""
    ASIDE = "aside"
    """It could not start now anyway, so it has no place in line. It keeps its ticket."""


class JobKind(StrEnum):
    LAND = "land"
    CHECK_BRANCH = "check_branch"
    SETTLE_BRANCH = "settle_branch"
    MATCH_BRANCH = "match_branch"
    DROP_REFS = "drop_refs"
    REMOVE_RUN = "remove_run"
    REVIEW = "review"
    """Look at a run afresh: raise decisions, append fix cycles, mark stalls."""
    DECISION = "decision"
    """Show a new decision in Flower."""
    OVERDUE = "overdue"
    APPLY = "apply"
    NOTIFY = "notify"
    DELIVER = "deliver"
    CLEAR_BATCH = "clear_batch"
    DRAFT_SPEC = "draft_spec"
    TRIGGER = "trigger"
    READ_DIFF = "read_diff"
    ASSIGN = "assign"
    BACK_UP = "back_up"
    SYNC = "sync"
