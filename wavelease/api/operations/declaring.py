"""Declares an operation: its method, its path, what it returns, and what a caller passes.

The first arguments of the decorated function fill the path. If the function returns a model, that
is the body. If it returns nothing, its other arguments are the query.
"""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from inspect import signature
from typing import Any, Generic, ParamSpec, TypeVar
from urllib.parse import quote

from pydantic import BaseModel, ValidationError

from wavelease.errors import Code, WaveleaseError, invalid_request

P = ParamSpec("P")
M = TypeVar("M", bound=BaseModel)

_IN_A_PATH = re.compile(r"(\w+?)s?/\{\w+\}")


class Raw(BaseModel):
    """A reply that is not JSON."""

    content: bytes


@dataclass(frozen=True)
class Sent:
    """For an operation that sends more than a body."""

    body: BaseModel | None = None
    query: Mapping[str, Any] = field(default_factory=dict)
    headers: Mapping[str, bytes] = field(default_factory=dict)
    is_patch: bool = False
    """Send each field that was given, even one that has its default."""
    raw: bytes | None = None
    """In place of a body."""

    def content(self) -> bytes | None:
        if self.body is None:
            return self.raw
        dump = self.body.model_dump_json
        return (dump(exclude_unset=True) if self.is_patch else dump(exclude_defaults=True)).encode()


@dataclass(frozen=True)
class Call(Generic[M]):
    """An operation with its arguments, ready for a transport."""

    method: str
    path: str
    returns: type[M]
    sent: Sent
    timeout: float


@dataclass(frozen=True)
class Operation(Generic[P, M]):
    method: str
    path: str
    returns: type[M]
    created: bool
    """It answers 201."""
    timeout: float
    describe: Callable[P, BaseModel | Sent | None]

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> Call[M]:
        given = signature(self.describe).bind(*args, **kwargs)
        given.apply_defaults()
        arguments = iter(given.arguments.items())
        path = _IN_A_PATH.sub(lambda place: _filled(place, next(arguments)[1]), self.path)
        sent = self.describe(*args, **kwargs)
        if not isinstance(sent, Sent):
            sent = Sent(query=dict(arguments)) if sent is None else Sent(sent)
        return Call(self.method, path, self.returns, sent, self.timeout)


class _Method:
    def __init__(self, name: str) -> None:
        self._name = name

    def __call__(
        self, path: str, returns: type[M], *, created: bool = False, timeout: float = 60
    ) -> Callable[[Callable[P, BaseModel | Sent | None]], Operation[P, M]]:
        return partial(Operation, self._name, path, returns, created, timeout)


get, post, put, patch, delete = map(_Method, ("GET", "POST", "PUT", "PATCH", "DELETE"))


def body_of(model: type[M], /, **fields: object) -> M:
    """Refuses what the coordinator would."""
    try:
        return model.model_validate(fields)
    except ValidationError as error:
        raise invalid_request(error.errors()) from None


def _filled(place: re.Match[str], value: object) -> str:
    if (id_ := str(value)) in ("", ".", "..") or "/" in id_:
        raise WaveleaseError(Code.NOT_FOUND, f"{id_!r} is not a valid {place[1]} id.")
    return f"{place[0].partition('/')[0]}/{quote(id_, safe='', errors='replace')}"
