"""Commands that only read."""

import time
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from wavelease.base.text import headline, listed
from wavelease.cli.terminal import (
    Alias,
    AsJson,
    RunToRead,
    remark,
    show_json,
    show_table,
    when,
    write,
)
from wavelease.errors import invalid

if TYPE_CHECKING:
    from wavelease.api.report import Log
    from wavelease.cli.session import Session

commands = typer.Typer()

_FOLLOW_PAUSE = 0.3


@commands.command()
def runs(
    status: Annotated[list[str] | None, typer.Option(help="Only runs with this status.")] = None,
    initiative: Annotated[str | None, typer.Option(help="Only this initiative's.")] = None,
    since: Annotated[str | None, typer.Option(help="Only the last 12h, 7d, ...")] = None,
    limit: Annotated[int, typer.Option(min=1, help="How many to show.")] = 50,
    as_json: AsJson = False,
) -> None:
    """List runs, newest first."""
    from wavelease.api.wording import has_spend, state, tally
    from wavelease.base.money import format_dollars
    from wavelease.cli.session import Session
    from wavelease.client.pages import every

    with Session() as session:
        listing = every(session.runs, status=status or (), initiative=initiative, since=since)
        found = list(islice(listing, limit))
    if as_json:
        return show_json(found)
    rows = [
        (
            *(run.run_id, state(run), when(run.created_at), run.submitted_by),
            Path(run.repo or "").name.removesuffix(".git"),
            format_dollars(run.spend.usd) if has_spend(run.spend) else "",
            *(tally(run), headline(run.goal, 60)),
        )
        for run in found
    ]
    headings = ["RUN", "STATUS", "SUBMITTED", "BY", "REPOSITORY", "COST", "TASKS", "GOAL"]
    return show_table(headings, rows, "There are no runs.")


@commands.command()
def status(run_id: RunToRead = None, as_json: AsJson = False) -> None:
    """Show a run's tasks, and why each waits."""
    from wavelease.cli.runs.views import show_status
    from wavelease.cli.session import Session

    with Session() as session:
        run_id = session.find_run(run_id)
        report = session.status(run_id)
    (show_json if as_json else show_status)(report)


@commands.command()
def logs(
    run_id: RunToRead = None,
    alias: Alias = None,
    follow: Annotated[
        bool, typer.Option("--follow", "-f", help="Go on until the task ends.")
    ] = False,
    attempt: Annotated[int | None, typer.Option(min=1, help="Only this attempt.")] = None,
    raw: Annotated[bool, typer.Option("--raw", help="A model agent's own event stream.")] = False,
    as_json: AsJson = False,
) -> None:
    """Print what a task's attempts have printed."""
    from wavelease.cli.session import Session

    with Session() as session:
        run_id = session.find_run(run_id)
        alias = alias or _the_task(session, run_id)
        pieces = _read_logs(session, run_id, alias, attempt, follow, raw)
        if as_json:
            return show_json(_joined(pieces))
        shown = None
        for piece in pieces:
            if piece.attempt != shown and (piece.attempt != 1 or shown) and not attempt:
                remark(f"--- attempt {piece.attempt} ---", "dim")
            shown = piece.attempt
            write(piece.text)
        if shown is None:
            remark(f"{alias} has not started.")
        return None


@commands.command()
def diff(
    run_id: RunToRead = None,
    alias: Annotated[str | None, typer.Argument(help="Only this task's.")] = None,
    as_json: AsJson = False,
) -> None:
    """Print what a run has landed: one patch per task, in order."""
    from wavelease.cli.session import Session
    from wavelease.client.pages import every

    with Session() as session:
        run_id = session.find_run(run_id)
        patches = list(every(session.patches, run_id, alias))
    if as_json:
        return show_json(patches)
    for patch in patches:
        write(f"# {patch.alias}: {patch.commit}\n{patch.text}")
    if not patches:
        remark("Nothing has landed. `wavelease status` names the refs of any saved work.")
    return None


@commands.command()
def leases(as_json: AsJson = False) -> None:
    """Show who holds which paths, and who waits."""
    from wavelease.cli.session import Session
    from wavelease.client.pages import every

    with Session() as session:
        found = list(every(session.leases, limit=1000))
    if as_json:
        return show_json(found)
    rows = [(x.state, x.run_id, x.task, listed(x.paths, 5), x.scope) for x in found]
    return show_table(["STATE", "RUN", "TASK", "PATHS", "SCOPE"], rows, "No path is leased.")


@commands.command()
def workers(as_json: AsJson = False) -> None:
    """Show the agent workers that are alive, and how busy they are."""
    from wavelease.cli.session import Session
    from wavelease.client.pages import every

    with Session() as session:
        found = list(every(session.workers, limit=1000))
    if as_json:
        return show_json(found)
    rows = [
        (
            worker.name,
            f"{worker.running}/{worker.slots}",
            ",".join(worker.queues),
            ",".join(one.name for one in worker.harnesses if not one.problem),
            worker.problem or "ready",
        )
        for worker in found
    ]
    return show_table(["WORKER", "BUSY", "QUEUES", "HARNESSES", "STATE"], rows, "None is alive.")


@commands.command()
def events(run_id: RunToRead = None, as_json: AsJson = False) -> None:
    """Print a run's event log."""
    from wavelease.cli.session import Session
    from wavelease.client.pages import every

    with Session() as session:
        run_id = session.find_run(run_id)
        found = list(every(session.events, run_id, limit=1000))
    if as_json:
        return show_json(found)
    rows = [(when(e.at, "%Y-%m-%d %H:%M:%S"), e.kind, e.task, e.actor, e.message) for e in found]
    return show_table(["TIME", "EVENT", "TASK", "BY", ""], rows)


def _the_task(session: "Session", run_id: str) -> str:
    """The run's only one, or else the only one that is running."""
    tasks = session.tasks(run_id, limit=11).items
    fitting = tasks if len(tasks) == 1 else session.tasks(run_id, status=["running"], limit=2).items
    if len(fitting) != 1:
        choices = listed(task.alias for task in tasks)
        raise invalid(f"Name a task of run {run_id}: {choices}.")
    return fitting[0].alias


def _read_logs(
    session: "Session", run_id: str, alias: str, only: int | None, follow: bool, raw: bool
) -> "Iterator[Log]":
    number, offset = only or 1, 0
    while True:
        latest = session.log(run_id, alias, attempt=only, offset=2**31)
        if number > (latest.attempt or 0):
            if not follow or latest.task_ended:
                return
        else:
            piece = session.log(run_id, alias, attempt=number, offset=offset, raw=raw)
            yield piece
            offset = piece.offset
            if (piece.complete and only) or not (piece.complete or piece.text or follow):
                return
            if piece.complete:
                number, offset = number + 1, 0
            if piece.complete or piece.text:
                continue
        time.sleep(_FOLLOW_PAUSE)


def _joined(pieces: "Iterator[Log]") -> "list[Log]":
    whole: dict[int | None, Log] = {}
    for piece in pieces:
        before = whole[piece.attempt].text if piece.attempt in whole else ""
        whole[piece.attempt] = piece.model_copy(update={"text": before + piece.text})
    return list(whole.values())
