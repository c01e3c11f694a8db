"""The tables. A change here needs a migration; a test compares the two."""

from coordinator.store.tables.base import (
    DEFAULT_TENANT,
    Given,
    JobKind,
    LeaseState,
    Purpose,
    Row,
    Tenant,
    Wait,
)
from coordinator.store.tables.deliveries import Delivery, Step
from coordinator.store.tables.fleet import Event, SignIn, Tick, Token, Worker
from coordinator.store.tables.initiatives import Initiative, Product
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
    "Delivery",
    "Dependency",
    "Event",
    "Extension",
    "Given",
    "Initiative",
    "Job",
    "JobKind",
    "Label",
    "Lease",
    "LeaseState",
    "LogChunk",
    "Month",
    "Patch",
    "Product",
    "Purpose",
    "Row",
    "Run",
    "Scope",
    "SignIn",
    "Spender",
    "Step",
    "Subtask",
    "Target",
    "Task",
    "Tenant",
    "Tick",
    "Token",
    "Wait",
    "Worker",
]
