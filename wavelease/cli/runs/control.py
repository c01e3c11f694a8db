"""Commands that steer runs."""

import subprocess
import time
from typing import Annotated

import typer

from wavelease.base.text import counted, listed
from wavelease.cli.terminal import AsJson, RunArgument, remark, show, show_json
from wavelease.errors import invalid

commands = typer.Typer()

SomeRun = Annotated[str | None, typer.Argument(metavar="[RUN]", help="A run id.")]
All = Annotated[bool, typer.Option("--all", help="Every run that this applies to.")]

# Long enough for an attempt whose worker has died to count as lost.
_PATIENCE = 30.0


@commands.command()
def pause(run_id: SomeRun = None, all_runs: All = False) -> None:
    """Start nothing new in a run. Attempts that are running end, and land."""
    from wavelease.cli.session import Session
    from wavelease.client.pages import every

    _one_or_all(run_id, all_runs)
    with Session() as session:
        running = (r.run_id for r in every(session.runs, status=["running"]) if not r.cancelling)
        for chosen in [session.find_run(run_id)] if run_id else list(running):
            session.pause(chosen)
            remark(f"Run {chosen} is paused.")


@commands.command()
def resume(run_id: SomeRun = None, all_runs: All = False) -> None:
    """Let a paused run go on. Of a hosted run that is not paused, free the running tasks."""
    from wavelease.api.report import INTERRUPTED, MANUAL
    from wavelease.cli.runs.deciding import goes_on
    from wavelease.cli.session import Session
    from wavelease.client.pages import every

    _one_or_all(run_id, all_runs)
    with Session() as session:
        paused = every(session.runs, status=["paused"])
        by_hand = (
            r.run_id for r in paused if r.pause_reason in (MANUAL, INTERRUPTED) and not r.cancelling
        )
        for chosen in [session.find_run(run_id)] if run_id else list(by_hand):
            run = session.summary(chosen)
            if run.dispatch == "host" and run.status == "running":
                freed = counted(len(session.recover(chosen).reset_task_ids), "task")
                remark(f"Run {chosen} is resumed; {freed} can be claimed again.")
            else:
                session.resume(chosen)
                goes_on(session, chosen)


@commands.command()
def cancel(run_id: RunArgument) -> None:
    """Stop a run, saving its agents' work. What has landed stays."""
    from wavelease.cli.session import Session

    with Session() as session:
        run_id = session.find_run(run_id)
        run, deadline = session.cancel(run_id), time.monotonic() + _PATIENCE
        while run.cancelling and time.monotonic() < deadline:
            session.start_policy_worker()
            time.sleep(0.1)
            run = session.summary(run_id)
        session.deliver_notifications(run_id)
    if run.cancelling:
        remark(f"Run {run_id} is still stopping; `wavelease status` says what it waits for.")
    else:
        remark(f"Run {run_id} is {run.status}.")


@commands.command()
def retry(
    run_id: RunArgument,
    alias: Annotated[str | None, typer.Argument(help="Only this task, and its dependents.")] = None,
    message: Annotated[str | None, typer.Option("--message", "-m", help="For its agent.")] = None,
) -> None:
    """Run again what failed or was cancelled."""
    from wavelease.cli.runs.deciding import goes_on
    from wavelease.cli.session import Session

    with Session() as session:
        run_id = session.find_run(run_id)
        session.retry(run_id, alias, message=message)
        goes_on(session, run_id)


@commands.command()
def merge(
    run_id: RunArgument,
    squash: Annotated[bool, typer.Option("--squash", help="As one commit.")] = False,
) -> None:
    """Merge a run's branch into its base, in your own clone."""
    from wavelease.cli.branches.merging import finish_queued_merge, merge_run
    from wavelease.cli.runs.deciding import goes_on
    from wavelease.cli.session import Session

    with Session() as session:
        run_id = session.find_run(run_id)
        run = session.summary(run_id)
        if run.delivery and run.delivery.deliver == "merge":
            if squash:
                message = "The merge queue merges the very commit that was checked, with no squash."
                raise invalid(message)
            remark(finish_queued_merge(session, run))
            if session.summary(run_id).ended_at is None:
                goes_on(session, run_id)
            session.deliver_notifications(run_id)
        else:
            remark(merge_run(run, squash))


@commands.command()
def gc(
    older_than: Annotated[
        str | None,
        typer.Option(help="How long ago a run must have ended [default: the retention]."),
    ] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only list them.")] = False,
    as_json: AsJson = False,
) -> None:
    """Remove old runs, with their logs and saved work, and old mirrors. Branches stay."""
    from wavelease.cli.runs.following import seconds
    from wavelease.cli.session import Session
    from wavelease.client.pages import every
    from wavelease.local.programs import python
    from wavelease.settings import Settings

    # First, as the policy worker that removes the runs would have its mirrors in use.
    age = seconds(older_than, "--older-than") or Settings.load().retention
    sweep = python("workers.git.sweep", age, *["--dry-run"] * dry_run)
    mirrors = int(subprocess.run(sweep, stdout=subprocess.PIPE).stdout or 0)
    with Session() as session:
        collected = session.gc(older_than=older_than, dry_run=dry_run)
        left, deadline = set(collected.runs), time.monotonic() + _PATIENCE
        while left and not dry_run and time.monotonic() < deadline:
            session.start_policy_worker()
            time.sleep(0.2)
            left &= {run.run_id for run in every(session.runs, limit=1000)}
    if as_json:
        show_json(collected)
    else:
        for run_id in collected.runs:
            show(run_id)
    gone = len(collected.runs) - (0 if dry_run else len(left))
    verb = "Would remove" if dry_run else "Removed"
    remark(f"{verb} {counted(gone, 'run')} and {counted(mirrors, 'mirror')}.")
    if collected.kept:
        remark(f"Kept {listed(collected.kept)}: unlanded work stays for WAVELEASE_RETENTION.")
    if left and not dry_run:
        remark(f"The policy worker removes {listed(left)} once it has removed their refs.")


def _one_or_all(run_id: str | None, all_runs: bool) -> None:
    if bool(run_id) == all_runs:
        raise invalid("Name one run, or pass --all.")
