"""The board and a run's rollup, as the CLI shows them."""

from collections.abc import Iterator, Sequence

from rich.console import Group, RenderableType
from rich.text import Text

from wavelease.api.directing import Board, Rollup
from wavelease.api.report import TaskStatus
from wavelease.api.wording import spending, state, tally
from wavelease.base.text import counted, headline, listed
from wavelease.cli.runs.deciding import urgency
from wavelease.cli.terminal import STYLES, show, show_table, table, when

Section = tuple[str, list[str], Sequence[Sequence[object]]]

_STUCK = ["RUN", "TASK", "REASON", "DECISION"]


def picture(board: Board) -> RenderableType:
    parts: list[RenderableType] = []
    for title, headings, rows in _sections(board):
        parts += [Text(title, "bold"), *([table(headings, rows)] if rows else []), Text()]
    return Group(*parts)


def print_picture(board: Board) -> None:
    for title, headings, rows in _sections(board):
        show(title, "bold")
        if rows:
            show_table(headings, rows)
        show()


def show_rollup(run: Rollup) -> None:
    show(f"Run {run.run_id} is {state(run)}: {tally(run)}", STYLES.get(run.status))
    show(f"Spent: {spending(run.spend)}")
    ended = ", ".join(f"{number} {outcome}" for outcome, number in run.attempts.items())
    show(f"Attempts that have ended: {ended or 'none'}")
    if stuck := _stuck([run]):
        show()
        show_table(_STUCK, stuck)


def _sections(board: Board) -> Iterator[Section]:
    decisions = [
        (
            one.decision_id,
            urgency(one),
            one.run_id,
            headline(one.question),
            " | ".join(option.key for option in one.options) or "--text",
        )
        for one in board.decisions
    ]
    title = "Decisions (wavelease answer ID OPTION)" if decisions else "Nothing needs a decision."
    yield title, ["ID", "URGENCY", "RUN", "QUESTION", "OPTIONS"], decisions

    runs = [
        (
            *(run.run_id, state(run), run.ready, run.running, run.waiting, len(run.stalled)),
            f"{run.summary[TaskStatus.DONE]}/{sum(run.summary.values())}",
            spending(run.spend),
        )
        for run in board.runs
    ]
    headings = ["RUN", "STATUS", "READY", "RUNNING", "WAITING", "STALLED", "DONE", "SPENT"]
    yield "Runs" if runs else "No run is open.", headings, runs
    if stuck := _stuck(board.runs):
        yield "Blocked and stalled", _STUCK, stuck
    if board.held_up:
        held = [(when(one.since), one.reason, listed(one.run_ids)) for one in board.held_up]
        yield "Held up", ["SINCE", "WHAT", "RUNS"], held
    if board.next:
        all_open = (
            f"{counted(board.open_decisions, 'decision')} and {counted(board.open_runs, 'run')}"
        )
        yield f"In all, {all_open} are open. `--limit` shows more.", [], []
    if board.cool_downs:
        cooling = [(one.provider, when(one.until, "%Y-%m-%d %H:%M:%S")) for one in board.cool_downs]
        yield "Cooling down", ["PROVIDER", "UNTIL"], cooling


def _stuck(runs: Sequence[Rollup]) -> list[Sequence[object]]:
    return [
        (one.run_id, one.alias, one.reason, one.decision_id)
        for run in runs
        for one in (*run.blocked, *run.stalled)
    ]
