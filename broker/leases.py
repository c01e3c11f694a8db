"""Typed calls to leases.lua."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from enum import StrEnum
from importlib.resources import files

from redis import Redis

from broker.connection import reaching_redis


class Index(StrEnum):
    HELD = "held"
    RESERVED = "reserved"
    LINE = "line"


class Manner(StrEnum):
    TAKE = "take"
    """Take the paths if it is this request's turn; else wait in line."""
    QUEUE = "queue"
    """Wait in line, even if it is this request's turn."""
    BYPASS = "bypass"
    """Take the paths if nobody has them, whoever waits; else nothing."""


@dataclass(frozen=True)
class Request:
    owner: str
    run: str
    paths: Sequence[str]
    ticket: int = 0


@dataclass(frozen=True)
class Obstacle:
    index: Index
    owner: str
    run: str
    path: str
    wanted: str


@dataclass(frozen=True)
class Reply:
    obstacle: Obstacle | None
    woken: list[str]
    """Owners in line that could now be granted, all together."""
    evicted: list[str]
    """Owners that a new reservation has put out of the line."""


@dataclass(frozen=True)
class LeaseStep:
    """One change to a scope, from the version that Redis must have to the one that it gets."""

    scope: str
    expected: str
    stamp: str


class OutOfStep(Exception):
    """Redis does not hold the version that SQL has. Nothing was changed."""


class Leases:
    def __init__(self, redis: Redis) -> None:
        self._redis = redis
        self._script = redis.register_script(files("broker").joinpath("leases.lua").read_bytes())

    def ask(
        self, step: LeaseStep, request: Request, manner: Manner, hold: bool, reserve: bool
    ) -> Reply:
        """All of the paths or none: as a lease if `hold`, and for the whole run if `reserve`."""
        return self._call(step, "ask", request=request, manner=manner, hold=hold, reserve=reserve)

    def drop(self, step: LeaseStep, request: Request, index: Index) -> Reply:
        return self._call(step, "drop", request=request, index=index)

    def load(self, scope: str, stamp: str, entries: Sequence[tuple[Index, Request]]) -> None:
        """Replace all that Redis knows of the scope."""
        indexes = {index.value: [r for i, r in entries if i == index] for index in Index}
        self._call(LeaseStep(scope, "", stamp), "load", **indexes)

    def forget(self, scope: str) -> None:
        with reaching_redis():
            self._redis.delete(*_keys(scope))

    def _call(self, step: LeaseStep, operation: str, **arguments: object) -> Reply:
        call = {"operation": operation, "expected": step.expected, "stamp": step.stamp, **arguments}
        with reaching_redis():
            answer = self._script(
                keys=_keys(step.scope),
                args=[json.dumps(call, default=asdict, ensure_ascii=False)],
            )
        if answer is None:
            raise OutOfStep(step.scope)
        reply = json.loads(answer)
        found = reply.get("obstacle")
        return Reply(
            obstacle=Obstacle(**{**found, "index": Index(found["index"])}) if found else None,
            # Lua has one empty table, which arrives as {}.
            woken=list(reply["woken"]),
            evicted=list(reply.get("evicted", ())),
        )


def _keys(scope: str) -> list[str]:
    return [f"wavelease:leases:{scope}:{name}" for name in ("stamp", *Index, "wants")]
