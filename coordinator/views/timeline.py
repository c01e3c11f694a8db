"""Where a run's time and money went, worked out from its events and attempts."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum
from typing import NamedTuple

from sqlalchemy import select
from sqlalchemy.orm import Session

from coordinator.access import clearance
from coordinator.access.loaders import reading_run
from coordinator.access.principal import Principal
from coordinator.engine.core.backend import Backend
from coordinator.store.database import clock
from coordinator.store.tables import Attempt, Event, Run, Task, Wait
from wavelease.api.report import RunStatus, TaskStatus
from wavelease.base.money import MICRO


class Phase(StrEnum):
    RUNNING = "running"
    LANDING = "landing"
    LEASE = "lease"
    SLOT = "slot"
    PERSON = "person"
    RETRY = "retry"
    FIX = "fix"


_OF_STATUS: dict[str, Phase | None] = {f"task.{status}": None for status in TaskStatus} | {
    "task.queued": Phase.SLOT,
    "task.running": Phase.RUNNING,
    "task.landing": Phase.LANDING,
}
_OF_WAIT = dict.fromkeys(Wait, Phase.PERSON) | {
    Wait.LEASE: Phase.LEASE,
    Wait.LOCK: Phase.LEASE,
    Wait.ROOM: Phase.SLOT,
    Wait.BACKOFF: Phase.RETRY,
    Wait.FIX: Phase.FIX,
}
_RUN_MOVES = [f"run.{status}" for status in RunStatus]


class Span(NamedTuple):
    phase: Phase
    start: datetime
    end: datetime


class Cost(NamedTuple):
    """Of one attempt."""

    start: datetime
    end: datetime
    usd: float
    tokens: int


@dataclass(frozen=True)
class Timeline:
    start: datetime
    end: datetime
    spans: dict[str, list[Span]]
    """By alias."""
    costs: list[Cost]


def timeline(backend: Backend, principal: Principal, run_id: str) -> Timeline:
    with reading_run(backend, principal, run_id) as (session, run):
        end = run.ended_at or clock(session)
        spent = select(
            Attempt.started_at, Attempt.ended_at, Attempt.spent_usd, Attempt.spent_tokens
        )
        spent = spent.join(Task).where(Task.run_key == run.key)
        costs = [
            Cost(started, ended or end, usd / MICRO, tokens)
            for started, ended, usd, tokens in session.execute(spent)
            if usd or tokens
        ]
        costs = costs if clearance.sees(session, principal, run) or not run.is_consult else []
        return Timeline(run.created_at, end, _spans(session, run, end), costs)


def _spans(session: Session, run: Run, end: datetime) -> dict[str, list[Span]]:
    moves = defaultdict[str | None, list[tuple[datetime, Phase | None]]](list)
    first = select(Task.alias, Task.queued_at).filter_by(run_key=run.key)
    for task, queued_at in session.execute(first):
        moves[task] = [(queued_at, Phase.SLOT)] if queued_at else []
    events = select(Event.alias, Event.at, Event.kind, Event.wait).filter_by(run_key=run.key)
    events = events.where(Event.kind.in_([*_OF_STATUS, *_RUN_MOVES])).order_by(Event.id)
    for alias, at, kind, wait in session.execute(events):
        if alias is None:
            moves[None].append((at, Phase.PERSON if kind == "run.paused" else None))
        elif wait:
            moves[alias].append((at, _OF_WAIT[wait]))
        elif kind != "task.waiting":  # With no `wait`, that only says why a landing is slow.
            moves[alias].append((at, _OF_STATUS[kind]))
    pauses = list(_between(moves.pop(None, []), end))
    return {
        alias: [part for span in _between(own, end) for part in _around(pauses, span)]
        for alias, own in moves.items()
        if alias
    }


def _between(moves: Sequence[tuple[datetime, Phase | None]], end: datetime) -> Iterator[Span]:
    for (since, phase), (until, _) in zip(moves, [*moves[1:], (end, None)], strict=False):
        if phase and until > since:
            yield Span(phase, since, until)


def _around(pauses: Sequence[Span], span: Span) -> Iterator[Span]:
    """While its run is paused, a task that is ready waits for a person and not for a slot."""
    since = span.start
    for pause in pauses if span.phase == Phase.SLOT else ():
        if pause.start < span.end and pause.end > since:
            if pause.start > since:
                yield Span(span.phase, since, pause.start)
            yield Span(Phase.PERSON, max(pause.start, since), since := min(pause.end, span.end))
    if since < span.end:
        yield Span(span.phase, since, span.end)
