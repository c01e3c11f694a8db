"""An initiative's summary, as the CLI words it."""

from collections.abc import Sequence

from wavelease.api.initiatives import InitiativeSummary
from wavelease.api.report import RunSummary
from wavelease.api.wording import stage, standing, state, tally
from wavelease.base.text import headline, listed
from wavelease.cli.runs.deciding import describe
from wavelease.cli.terminal import show, show_table, when


def show_summary(summary: InitiativeSummary) -> None:
    show(f"The initiative {summary.initiative_id} is {standing(summary)}.", "bold")
    approved = f", approved by {summary.approved_by}" if summary.approved_by else ""
    facts = {
        "Goal": headline(summary.charter.goal),
        "Charter": f"version {summary.charter_version}{approved}",
        "Level": summary.level.rank and summary.level,
        "Product": summary.product,
        "Members": listed(summary.members, 50),
        "Owner": summary.owner and f"{summary.owner}, until {when(summary.owner_until)}",
        "Capacity": summary.capacity,
    }
    for name, value in facts.items():
        if value:
            show(f"{name}: {value}")
    _section("Active work", [(r.run_id, state(r), tally(r), _delivery(r)) for r in summary.runs])
    _section("Leases", [(x.state, x.run_id, x.task, listed(x.paths, 5)) for x in summary.leases])
    _section("Open pull requests", [(r.run_id, r.pull_request) for r in summary.pull_requests])
    _section("Merged, but not deployed", [(r.run_id, state(r)) for r in summary.undeployed])
    _section("Unfinished", [(words,) for words in summary.unfinished])
    for decision in summary.decisions:
        describe(decision)


def _delivery(run: RunSummary) -> str:
    return (run.delivery.waiting_on or stage(run.delivery)) if run.delivery else ""


def _section(heading: str, rows: Sequence[Sequence[object]]) -> None:
    if rows:
        show(f"\n{heading}", "bold")
        show_table([""] * len(rows[0]), rows)
