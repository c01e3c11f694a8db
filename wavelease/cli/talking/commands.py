"""The commands tell, edit, takeover, handback and sync."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from wavelease.base.text import listed
from wavelease.cli.terminal import (
    Alias,
    AsJson,
    Detach,
    RunArgument,
    command,
    given_or_read,
    remark,
    show_json,
    warn,
)
from wavelease.errors import Code, WaveleaseError

if TYPE_CHECKING:
    from wavelease.cli.session import Session

commands = typer.Typer()


@commands.command()
def tell(
    run_id: RunArgument,
    message: Annotated[str, typer.Option("--message", "-m", help="What to say, or - to read it.")],
    alias: Alias = None,
    now: Annotated[bool, typer.Option("--now", help="Interrupt its command first.")] = False,
    as_json: AsJson = False,
) -> None:
    """Say something to an agent, or ask for more when it is done."""
    from wavelease.cli.session import Session

    text = given_or_read(message)
    with Session() as session:
        run_id = session.find_run(run_id)
        told = session.tell(run_id, alias, text=text, now=now)
        if as_json:
            show_json(told)
        if told.follows_up:
            remark(f"The task goes on, as {told.alias}.")
            _go_on(session, run_id)
        elif told.status != "running":
            task = next(one for one in session.status(run_id).tasks if one.alias == told.alias)
            why = f": {task.waiting_on}" if task.waiting_on else "."
            remark(f"{told.alias} gets it when it starts. Now it is {task.status}{why}")
        elif told.is_command and not now:
            warn(f"{told.alias} is a command, and gets it only if it starts again, as with --now")
        else:
            when = "once it is interrupted" if now else "with its next step"
            remark(f"{told.alias} gets it {when}.")


@commands.command()
def edit(
    run_id: RunArgument,
    alias: Alias = None,
    description: Annotated[str | None, typer.Option(help="What it is to do.")] = None,
    run: Annotated[str | None, typer.Option(help="The command that does it.")] = None,
    verify: Annotated[str | None, typer.Option(help="What must pass; empty for nothing.")] = None,
    writes: Annotated[list[str] | None, typer.Option(help="Each path that it may change.")] = None,
    timeout: Annotated[str | None, typer.Option(help="Such as 90s, 30m or 2h.")] = None,
    model: Annotated[str | None, typer.Option(help="Its model.")] = None,
    setup: Annotated[str | None, typer.Option(help="The whole run's; empty for none.")] = None,
    as_json: AsJson = False,
) -> None:
    """Correct a task that is not done, keeping its work."""
    from wavelease.cli.session import Session

    with Session() as session:
        run_id = session.find_run(run_id)
        edited = session.edit(
            run_id,
            alias,
            description=description,
            run=run,
            verify=verify,
            writes=writes,
            timeout=timeout,
            model=model,
            setup=setup,
        )
        if as_json:
            show_json(edited)
        again = f" Starting again: {listed(edited.restarted)}." if edited.restarted else ""
        remark(f"{edited.alias or 'The setup'} is edited.{again}")
        if edited.restarted:
            _go_on(session, run_id)
        elif session.summary(run_id).ended_at:
            remark(f"To go on: {command('wavelease', 'retry', run_id)}")


@commands.command()
def takeover(
    run_id: RunArgument,
    alias: Alias = None,
    folder: Annotated[
        Path | None, typer.Argument(metavar="[FOLDER]", help="By default, beside the repository.")
    ] = None,
) -> None:
    """Stop an agent, and go on with its work and conversation yourself."""
    from wavelease.cli.session import Session
    from wavelease.cli.talking.taking_over import take_over

    with Session() as session:
        take_over(session, session.find_run(run_id), alias, folder)


@commands.command()
def handback(
    run_id: RunArgument,
    alias: Alias = None,
    done: Annotated[bool, typer.Option("--done", help="Verify and land it as it is.")] = False,
    message: Annotated[
        str | None,
        typer.Option("--message", "-m", help="For the agent; with --done, for the commit."),
    ] = None,
) -> None:
    """End a takeover: the agent goes on from your edits, or they land."""
    from wavelease.cli.session import Session
    from wavelease.cli.talking.taking_over import hand_back

    with Session() as session:
        run_id = session.find_run(run_id)
        hand_back(session, run_id, alias, done, message and given_or_read(message))
        _go_on(session, run_id)


@commands.command()
def sync(run_id: RunArgument, detach: Detach = False, as_json: AsJson = False) -> None:
    """Merge a run's base into its branch; an agent resolves any conflict."""
    from wavelease.cli.runs.following import follow, leave_running
    from wavelease.cli.session import Session
    from wavelease.client.pages import every

    with Session() as session:
        run_id = session.find_run(run_id)
        seen = str(max(event.event_id for event in every(session.events, run_id, limit=1000)))
        session.sync(run_id)
        _mention_a_checkout(session, run_id)
        if detach:
            leave_running(session, run_id, None, as_json)
            return
        status = follow(session, [run_id], None, None, as_json, after={run_id: seen})
        since = every(session.events, run_id, after=seen, limit=1000)
        if failed := [event.message for event in since if event.kind == "run.sync_failed"]:
            raise WaveleaseError(Code.INVALID_RUN_STATE, f"Run {run_id} {failed[-1]}")
        raise typer.Exit(status)


def _go_on(session: "Session", run_id: str) -> None:
    from wavelease.api.report import INTERRUPTED
    from wavelease.cli import background

    _mention_a_checkout(session, run_id)
    if (reason := session.summary(run_id).pause_reason) not in (None, INTERRUPTED):
        warn(f"the run is paused ({reason}); see {command('wavelease', 'status', run_id)}")
    background.go_on(session, run_id)
    remark(f"To watch: {command('wavelease', 'wait', run_id)}")


def _mention_a_checkout(session: "Session", run_id: str) -> None:
    from wavelease.cli.branches.clone import where_checked_out

    if tree := where_checked_out(run := session.summary(run_id)):
        leave = command("git", "-C", tree, "switch", "--detach")
        warn(f"{run.branch} is checked out in {tree}, so new work lands only after: {leave}")
