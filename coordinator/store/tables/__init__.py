"""The tables. A change here needs a migration; a test compares the two."""

from coordinator.store.tables.base import DEFAULT_TENANT, JobKind, LeaseState, Row, Tenant, Wait
from coordinator.store.tables.fleet import Event, SignIn, Tick, Token, Worker
from coordinator.store.tables.policy import CoolDown, Decision, Extension, Job, Month, Target
from coordinator.store.tables.runs import (
    Attempt,
    Conversation,
    Dependency,
    Label,
    Lease,
    LogChunk,
    Patch,
    Run,
    Scope,
    Spender,
    Subtask,
    Task,
)

__all__ = [
    "DEFAULT_TENANT",
    "Attempt",
    "Conversation",
    "CoolDown",
    "Decision",
    "Dependency",
    "Event",
    "Extension",
    "Job",
    "JobKind",
    "Label",
    "Lease",
    "LeaseState",
    "LogChunk",
    "Month",
    "Patch",
    "Row",
    "Run",
    "Scope",
    "SignIn",
    "Spender",
    "Subtask",
    "Target",
    "Task",
    "Tenant",
    "Tick",
    "Token",
    "Wait",
    "Worker",
]
