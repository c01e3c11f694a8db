"""Commands for whoever directs runs: the board, and the decisions on it."""

import time
from typing import Annotated

import typer

from wavelease.cli.terminal import AsJson, RunArgument, RunToRead, console, remark, show_json, warn
from wavelease.errors import Code, WaveleaseError

commands = typer.Typer()

DecisionArgument = Annotated[str, typer.Argument(metavar="ID", help="A decision's id.")]


@commands.command()
def board(
    watch: Annotated[bool, typer.Option("--watch", help="Keep it live.")] = False,
    link: Annotated[
        bool, typer.Option("--link", help="Print a one-time link to the web board.")
    ] = False,
    limit: Annotated[int, typer.Option(min=1, max=1000, help="Decisions, and runs, to show.")] = 25,
    as_json: AsJson = False,
) -> None:
    """Show what needs a decision, how open runs stand, and what is blocked."""
    from rich.live import Live

    from wavelease.cli.runs.board import picture, print_picture
    from wavelease.cli.session import Session
    from wavelease.client.waiting import Waiting

    with Session() as session:
        if link:
            if session.stack and not session.stack.others().parts:
                message = "The local stack is not running. `wavelease up` prints a link."
                raise WaveleaseError(Code.UNAVAILABLE, message)
            print(session.board_link())
            return
        if watch and console().is_terminal and not as_json:
            waiting = Waiting("", None)
            with Live(console=console(), auto_refresh=False, screen=True) as live:
                while True:
                    with waiting.asking():
                        live.update(picture(session.board(limit=limit)), refresh=True)
                    time.sleep(1)
        shown = None
        while shown is None or watch:
            if (now := session.board(limit=limit)) != shown:
                show_json(now) if as_json else print_picture(now)
            shown = now
            time.sleep(1 if watch else 0)


@commands.command()
def rollup(run_id: RunToRead = None, as_json: AsJson = False) -> None:
    """Show a run's counts, spend, attempts, stalls and blocked work."""
    from wavelease.cli.runs.board import show_rollup
    from wavelease.cli.session import Session

    with Session() as session:
        run_id = session.find_run(run_id)
        (show_json if as_json else show_rollup)(session.rollup(run_id))


@commands.command()
def decisions(
    run_id: Annotated[str | None, typer.Option("--run", help="Only this run's.")] = None,
    closed: Annotated[bool, typer.Option("--all", help="Closed ones too.")] = False,
    as_json: AsJson = False,
) -> None:
    """List decisions in full, the most urgent first."""
    from wavelease.api.decisions import DecisionStatus
    from wavelease.cli.runs.deciding import describe
    from wavelease.cli.session import Session
    from wavelease.client.pages import every

    with Session() as session:
        run_id = run_id and session.find_run(run_id)
        statuses = list(DecisionStatus) if closed else []
        found = list(every(session.decisions, run_id=run_id, status=statuses, limit=1000))
    if as_json:
        return show_json(found)
    for decision in found:
        describe(decision)
    return None if found else remark("Nothing needs a decision.")


@commands.command()
def answer(
    decision_id: DecisionArgument,
    option: Annotated[str | None, typer.Argument(help="An option's key.")] = None,
    amount: Annotated[str | None, typer.Option(help="With `extend`: dollars or tokens.")] = None,
    text: Annotated[str | None, typer.Option(help="An answer in your own words.")] = None,
    rationale: Annotated[str | None, typer.Option(help="Why; kept with the answer.")] = None,
) -> None:
    """Answer a decision. The task or run then goes on by itself."""
    from wavelease.cli.runs.deciding import see_through
    from wavelease.cli.session import Session

    with Session() as session:
        given = session.answer(decision_id, option, text=text, amount=amount, rationale=rationale)
        see_through(session, given)


@commands.command()
def ack(decision_id: DecisionArgument) -> None:
    """Tell others that you are looking at a decision."""
    from wavelease.cli.session import Session

    with Session() as session:
        session.ack(decision_id)
    remark(f"{decision_id} is acknowledged. It still needs its answer.")


@commands.command()
def withdraw(decision_id: DecisionArgument) -> None:
    """Take back a decision that you raised, or one in a run that you submitted."""
    from wavelease.cli.runs.deciding import see_through
    from wavelease.cli.session import Session

    with Session() as session:
        see_through(session, session.withdraw(decision_id))


@commands.command()
def close(run_id: RunArgument, as_json: AsJson = False) -> None:
    """End a run as completed, as it stands. What has not started is cancelled."""
    from wavelease.cli.session import Session

    with Session() as session:
        run_id = session.find_run(run_id)
        closed = session.close_run(run_id)
        session.deliver_notifications(run_id)
    if as_json:
        show_json(closed)
    remark(f"Run {run_id} is {closed.status}.")
    for decision in closed.open_decisions:
        warn(f"{decision.decision_id} was still open: {decision.question}")
