"""The tables. A change here needs a migration; a test compares the two."""

from coordinator.store.tables import extraction
from coordinator.store.tables.archive import PastAttempt, PastRun
from coordinator.store.tables.base import DEFAULT_TENANT, Row, Tenant
from coordinator.store.tables.consults import BacklogComment, BacklogTask, Consult, StagedAction
from coordinator.store.tables.deliveries import Batch, Delivery, DeliveryStep
from coordinator.store.tables.fleet import Event, SignIn, Tick, Token, Worker
from coordinator.store.tables.initiatives import Initiative, Product
from coordinator.store.tables.knowledge import SEARCH_INDEX, Citation, Entry, Link, Read, Witness
from coordinator.store.tables.policy import CoolDown, Decision, Extension, Job, Month, Target
from coordinator.store.tables.reviews import Commit, Diff, DiffFile, LineComment, Viewed
from coordinator.store.tables.runs import (
    Attempt,
    Dependency,
    Label,
    Lease,
    Lock,
    LogChunk,
    Patch,
    Run,
    Scope,
    Spender,
    Subtask,
    Task,
)
from coordinator.store.tables.talk import Conversation, Message
from coordinator.store.tables.telemetry import Blob, CoordinatorState, File, LoggedSession, Record
from coordinator.store.tables.triggers import Firing, Trigger
from coordinator.store.values import (
    BatchState,
    Given,
    Halt,
    JobKind,
    LeaseState,
    Member,
    Purpose,
    Wait,
)

__all__ = [
    "DEFAULT_TENANT",
    "SEARCH_INDEX",
    "Attempt",
    "BacklogComment",
    "BacklogTask",
    "Batch",
    "BatchState",
    "Blob",
    "Citation",
    "Commit",
    "Consult",
    "Conversation",
    "CoolDown",
    "CoordinatorState",
    "Decision",
    "Delivery",
    "DeliveryStep",
    "Dependency",
    "Diff",
    "DiffFile",
    "Entry",
    "Event",
    "Extension",
    "File",
    "Firing",
    "Given",
    "Halt",
    "Initiative",
    "Job",
    "JobKind",
    "Label",
    "Lease",
    "LeaseState",
    "LineComment",
    "Link",
    "Lock",
    "LogChunk",
    "LoggedSession",
    "Member",
    "Message",
    "Month",
    "PastAttempt",
    "PastRun",
    "Patch",
    "Product",
    "Purpose",
    "Read",
    "Record",
    "Row",
    "Run",
    "Scope",
    "SignIn",
    "Spender",
    "StagedAction",
    "Subtask",
    "Target",
    "Task",
    "Tenant",
    "Tick",
    "Token",
    "Trigger",
    "Viewed",
    "Wait",
    "Witness",
    "Worker",
    "extraction",
]
