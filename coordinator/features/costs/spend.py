"""Adds up what has been spent, by user, repository, model, outcome, day and label."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from functools import cache

from coordinator.access import clearance
from coordinator.access.principal import Capability, Principal
from coordinator.engine.core.backend import Backend
from coordinator.features.costs import lines
from coordinator.features.costs.lines import Line
from coordinator.store.database import clock
from coordinator.store.tables import PastRun, Run
from wavelease.api.costs import Spending, SpendRow
from wavelease.base.durations import parse_duration
from wavelease.base.money import MICRO
from wavelease.base.text import headline
from wavelease.errors import invalid
from wavelease.plan.fields import Duration

_KEYS = ("user", "repo", "model", "outcome", "day")
_OF_AN_ATTEMPT = ("model", "outcome", "day")
_LABEL = "label:"
_MOST_KEYS = 10
_EVER = datetime(2000, 1, 1, tzinfo=UTC)


@dataclass
class _Total:
    micro_usd: int = 0
    tokens: int = 0
    attempts: int = 0
    runs: set[str] = field(default_factory=set)


def spend(
    backend: Backend, principal: Principal, since: Duration | None, by: Sequence[str]
) -> Spending:
    principal.require(Capability.READ_SUMMARIES)
    keys, totals = _checked(by), defaultdict[tuple[str | None, ...], _Total](_Total)
    with backend.database.read() as session:

        @cache
        def of_run(key: str) -> dict[str, str | None]:
            present = session.get(Run, key)
            run = lines.outline(present) if present else session.get_one(PastRun, key)
            if not clearance.sees(session, principal, present or run):
                return {name: clearance.MASKED for name in keys if name not in _OF_AN_ATTEMPT}
            labels = {_LABEL + name: value for name, value in run.labels.items()}
            repository = run.repository and run.repository.removesuffix("/.git")
            return {"user": run.submitted_by, "repo": repository, **labels}

        first = clock(session) - timedelta(seconds=parse_duration(since)) if since else _EVER
        for line in lines.since(session, principal.tenant, first):
            for model, micro_usd, tokens in shares(line, "model" in keys):
                values = of_run(line.run_key) | {"model": model, "outcome": line.outcome}
                values["day"] = line.at.date().isoformat()
                total = totals[tuple(map(values.get, keys))]
                total.micro_usd += micro_usd
                total.tokens += tokens
                total.attempts += 1
                total.runs.add(line.run_key)
    rows = [
        SpendRow(
            **dict(zip(keys, values, strict=True)),
            usd=total.micro_usd / MICRO,
            tokens=total.tokens,
            attempts=total.attempts,
            runs=len(total.runs),
        )
        for values, total in totals.items()
    ]
    return Spending(rows=sorted(rows, key=lambda row: (-row.usd, -row.tokens, -row.attempts)))


def _checked(by: Sequence[str]) -> list[str]:
    keys = list(dict.fromkeys(key.strip() for given in by for key in given.split(",")))
    for key in keys:
        if key not in _KEYS and not (key.startswith(_LABEL) and key != _LABEL):
            known = f"{', '.join(_KEYS)} or label:NAME"
            message = f"Spend cannot be grouped by {headline(key)!r}, only by {known}."
            raise invalid(message)
    if len(keys) > _MOST_KEYS:
        raise invalid(f"Group by at most {_MOST_KEYS} keys.")
    return keys


def shares(line: Line, by_model: bool) -> Iterator[tuple[str | None, int, int]]:
    """They add up to what the attempt was charged. What no model accounts for has none."""
    usd, tokens = line.spent_usd, line.spent_tokens
    models = line.usage.models if by_model and line.usage else []
    unpriced = line.usage.unpriced_tokens if line.usage else 0
    for_unpriced = usd - line.usage.micro_usd if line.usage and unpriced else 0
    for one in models:
        its_usd = one.micro_usd + (
            for_unpriced * one.unpriced_tokens // unpriced if unpriced else 0
        )
        its_tokens = one.input_tokens + one.cached_input_tokens + one.output_tokens
        usd, tokens = usd - its_usd, tokens - its_tokens
        yield one.model, its_usd, its_tokens
    if usd or tokens or not models:
        yield None, usd, tokens
