"""When a provider tells one task to try later, every task that calls it waits, or falls back."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import TYPE_CHECKING, NamedTuple

from coordinator.engine.rules.effects import Effects
from wavelease.api.lanes import ANY_HARNESS, lane
from wavelease.api.report import Outcome
from wavelease.plan.briefs import Choice, choices

if TYPE_CHECKING:
    from coordinator.store.tables import Attempt, Task

# A move may cost the conversation, so a task does not soon go back to what has just refused it.
_STAYS_AWAY = timedelta(minutes=10)


@dataclass(frozen=True)
class Providers:
    cooling: Mapping[str, datetime] = field(default_factory=dict)
    served: Collection[str] = ()
    """The lanes that have a worker."""


class Delay(NamedTuple):
    until: datetime
    reason: str


def current(task: Task) -> Choice:
    return choices(task.run.options, task.spec)[task.choice or 0]


def lanes_of(task: Task) -> Sequence[str]:
    named = choices(task.run.options, task.spec)
    return [lane(task.spec.queue, one.harness or ANY_HARNESS) for one in named]


def provider_of(task: Task, number: int | None = None) -> str | None:
    """What cools down. Providers limit each model by itself."""
    number = task.choice or 0 if number is None else number
    if task.spec.run or (task.spec.provider and not number):
        return task.spec.provider or task.spec.model_access
    harness, model = choices(task.run.options, task.spec)[number]
    harness = harness or task.harness
    return f"{harness} ({model})" if harness and model else harness


def cool_down(effects: Effects, task: Task, until: datetime) -> None:
    """A cool-down is never shortened."""
    if provider := provider_of(task):
        effects.cool_downs[provider] = max(until, effects.cool_downs.get(provider, until))
        effects.record(task.run, "provider.cooling", _in_words(provider, until), task)


def delay(
    effects: Effects, task: Task, providers: Providers, attempts: Sequence[Attempt]
) -> Delay | None:
    """Why it cannot start as it is. Where it has just been moved, the delay is over at once."""

    def cool_at(number: int | None) -> datetime:
        name, now = provider_of(task, number) or "", effects.now
        return max(now, providers.cooling.get(name, now), effects.cool_downs.get(name, now))

    until, served = cool_at(None), providers.served
    is_cooling, soonest = until > effects.now, until
    if task.choice is not None and (is_cooling or task.queue not in served):
        refused = {a.choice: a.ended_at for a in attempts if a.outcome == Outcome.DEFERRED}
        for number, name in enumerate(lanes_of(task)):
            if number != task.choice and name in served:
                at = cool_at(number)
                at = max(at, last + _STAYS_AWAY) if (last := refused.get(number)) else at
                if at <= effects.now:
                    return _move(effects, task, number)
                soonest = min(soonest, at)
    return Delay(soonest, _in_words(provider_of(task), until)) if is_cooling else None


def keep_harness(effects: Effects, task: Task) -> None:
    """That of its first claim, or an entry that names only a model could go to another."""
    if task.choice == 0 and current(task).harness is None:
        task.spec = task.spec.model_copy(update={"harness": task.harness})
        effects.queues.add(task.queue)
        task.queue = lanes_of(task)[0]


def _move(effects: Effects, task: Task, number: int) -> Delay:
    effects.queues.add(task.queue)
    task.choice, task.queue, task.next_call = number, lanes_of(task)[number], None
    reason = f"moves to {provider_of(task) or 'its own harness'}"
    effects.record(task.run, "provider.fallback", reason, task)
    return Delay(effects.now, reason)


def _in_words(provider: str | None, until: datetime) -> str:
    return f"{provider} cools down until {until:%Y-%m-%d %H:%M:%S} UTC"
