"""The errors that users meet, with the same stable code in Python, over HTTP and in the CLI."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Any, TypeVar

T = TypeVar("T")


class Code(StrEnum):
    INVALID_PLAN = "invalid_plan"
    INVALID_REPOSITORY = "invalid_repository"
    INVALID_REQUEST = "invalid_request"
    INVALID_SETTINGS = "invalid_settings"
    TOO_LARGE = "too_large"
    RATE_LIMITED = "rate_limited"
    NOT_FOUND = "not_found"
    UNAUTHENTICATED = "unauthenticated"
    FORBIDDEN = "forbidden"
    ALREADY_EXISTS = "already_exists"
    IDEMPOTENCY_CONFLICT = "idempotency_conflict"
    INVALID_RUN_STATE = "invalid_run_state"
    DECISION_CLOSED = "decision_closed"
    EXTENSION_CEILING = "extension_ceiling"
    LEASE_CYCLE = "lease_cycle"
    UNAVAILABLE = "unavailable"
    UNREACHABLE = "unreachable"
    TIMEOUT = "timeout"
    INTERNAL = "internal"


class WaveleaseError(Exception):
    """Something was refused or could not be reached. `code` says which, and never changes."""

    def __init__(self, code: str, message: str, detail: Mapping[str, str] | None = None) -> None:
        super().__init__(message)
        self.code = code
        self.detail = dict(detail or {})

    def __reduce__(self) -> tuple[object, ...]:
        """Celery and multiprocessing pickle errors, and would pass `__init__` the words alone."""
        return type(self).__new__, (type(self), *self.args), self.__dict__ | {"args": self.args}

    @property
    def transient(self) -> bool:
        """Whether the same call may succeed later."""
        return self.code in (Code.UNAVAILABLE, Code.UNREACHABLE, Code.INTERNAL, Code.RATE_LIMITED)

    @property
    def bad_input(self) -> bool:
        """Whether the caller has to correct what it passed."""
        return self.code in (
            Code.INVALID_PLAN,
            Code.INVALID_REPOSITORY,
            Code.INVALID_REQUEST,
            Code.INVALID_SETTINGS,
            Code.TOO_LARGE,
            Code.NOT_FOUND,
            Code.ALREADY_EXISTS,
            Code.IDEMPOTENCY_CONFLICT,
        )


@dataclass(frozen=True)
class Problem:
    """One thing that is wrong with a plan."""

    message: str
    file: str | None = None
    line: int | None = None
    task: str | None = None

    def __str__(self) -> str:
        place = ":".join(str(part) for part in (self.file, self.line) if part)
        task = f"task {self.task!r}" if self.task else ""
        return ": ".join(part for part in (place, task, self.message) if part)


class PlanError(WaveleaseError):
    """A plan was refused; `problems` lists every reason."""

    def __init__(self, problems: Sequence[Problem]) -> None:
        super().__init__(Code.INVALID_PLAN, "\n".join(map(str, problems)))
        self.problems = list(problems)


class WaitTimeout(WaveleaseError, TimeoutError):
    """`wait` ran out of time. The run itself goes on."""

    def __init__(self, run_id: str, seconds: float) -> None:
        super().__init__(Code.TIMEOUT, f"Run {run_id} has not ended after {seconds:g} s.")


def invalid(message: str) -> WaveleaseError:
    return WaveleaseError(Code.INVALID_REQUEST, message)


def needed(value: T | None, name: str) -> T:
    """For a tool's argument that only some of its actions take."""
    if value is None:
        raise invalid(f"This action needs `{name}`.")
    return value


def invalid_request(errors: Iterable[Mapping[str, Any]]) -> WaveleaseError:
    """Pydantic's findings, in one line."""
    reasons = (
        f"{'.'.join(str(step) for step in error['loc'] if step != '[key]')}: ".removeprefix(": ")
        + error["msg"].removeprefix("Value error, ")
        for error in errors
    )
    return WaveleaseError(Code.INVALID_REQUEST, "; ".join(reasons))
