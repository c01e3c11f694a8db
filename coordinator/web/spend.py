"""The page of what has been spent, and the geometry of its chart."""

from collections import Counter, defaultdict
from datetime import UTC, date, datetime, timedelta
from typing import Annotated, Literal, NamedTuple

from fastapi import Query, Request, Response

from coordinator.features.costs.spend import spend
from coordinator.inputs import Service
from coordinator.web.rendering import Pages, render
from coordinator.web.visitors import Visitor

router = Pages()

Key = Literal["user", "repo", "model", "outcome"]
_COLOURS = 6


class Block(NamedTuple):
    """In percent of the chart's height."""

    series: int
    top: float
    height: float
    amount: float


@router.get("/spend")
def spend_page(
    request: Request,
    backend: Service,
    visitor: Visitor,
    by: Key = "user",
    days: Annotated[int, Query(ge=1, le=366)] = 30,
) -> Response:
    today = datetime.now(UTC).date()
    dates = [today - timedelta(days=ago) for ago in reversed(range(days))]
    found = [one.model_dump() for one in spend(backend, visitor, f"{days}d", [by, "day"]).rows]
    rows = [r for r in found if (r["usd"] or r["tokens"]) and r["day"] >= dates[0].isoformat()]
    totals = defaultdict[str | None, Counter[str]](Counter)
    for row in rows:
        totals[row[by]].update({name: row[name] for name in ("usd", "tokens", "attempts")})
    names = sorted(totals, key=lambda name: (-totals[name]["usd"], -totals[name]["tokens"]))
    series = {name: min(number, _COLOURS) for number, name in enumerate(names)}
    unit = "usd" if any(row["usd"] for row in rows) else "tokens"
    amounts = {day: [0.0] * (_COLOURS + 1) for day in dates}
    for row in rows:
        amounts[min(date.fromisoformat(row["day"]), today)][series[row[by]]] += row[unit]
    most = max(map(sum, amounts.values()))
    return render(
        request,
        "spend",
        by=by,
        days=days,
        unit=unit,
        most=most,
        totals=[(name, series[name], totals[name]) for name in names],
        columns=[(day, _stacked(its, most)) for day, its in amounts.items()],
    )


def _stacked(amounts: list[float], most: float) -> list[Block]:
    blocks, top = [], 100.0
    for series, amount in enumerate(amounts):
        if amount > 0:
            top -= (height := 100 * amount / most)
            blocks.append(Block(series, top, height, amount))
    return blocks
