"""Commands for deliveries and the merge queue."""

from itertools import groupby
from typing import TYPE_CHECKING, Annotated

import typer

from wavelease.cli.terminal import AsJson, RunArgument, command, remark, show, show_json, show_table

if TYPE_CHECKING:
    from wavelease.api.directing import QueueEntry

commands = typer.Typer()


@commands.command()
def queue(
    repo: Annotated[str | None, typer.Option(help="Only this repository's.")] = None,
    as_json: AsJson = False,
) -> None:
    """Show the merge queues, in order, with what each run waits for."""
    from wavelease.cli.session import Session
    from wavelease.client.pages import every

    with Session() as session:
        entries = list(every(session.queue, repo=repo and session.locate(repo), limit=1000))
    if as_json:
        return show_json(entries)
    for (repository, target), theirs in groupby(
        entries, lambda e: (e.repository, e.delivery.target)
    ):
        show(f"Into {target} of {repository.removesuffix('/.git')}", "bold")
        show_table(["", "RUN", "COMMIT", "AFTER", "CHECKED", ""], list(map(_row, theirs)))
    for entry in entries:
        for risk in entry.risks:
            show(f"A risk of {entry.run_id}: {risk}", "yellow")
    waiting = [e.delivery.approval for e in entries if not e.delivery.approved_by]
    if ids := list(filter(None, waiting)):
        remark(f"To approve exactly these: {command('wavelease', 'approve', *ids)}")
    return None if entries else remark("No run waits to merge.")


@commands.command()
def approve(
    decision_ids: Annotated[list[str], typer.Argument(metavar="ID...", help="From `queue`.")],
) -> None:
    """Approve several merges at once; or none, if any has changed since you saw it."""
    from wavelease.cli.runs.deciding import see_through
    from wavelease.cli.session import Session

    with Session() as session:
        for decision in session.approve_merges(decision_ids).decisions:
            see_through(session, decision)


@commands.command()
def deliver(
    run_id: RunArgument,
    gate: Annotated[str | None, typer.Option(help="Replace its gate.")] = None,
    deploy: Annotated[str | None, typer.Option(help="Replace its deployment command.")] = None,
    verify: Annotated[str | None, typer.Option(help="Replace its verification.")] = None,
    as_json: AsJson = False,
) -> None:
    """Look at a run's branch and pull request now, and say how its delivery stands."""
    from wavelease.cli.runs.deciding import goes_on
    from wavelease.cli.runs.views import describe_delivery
    from wavelease.cli.session import Session

    with Session() as session:
        run_id = session.find_run(run_id)
        if (gate, deploy, verify) != (None, None, None):
            session.amend_delivery(run_id, gate=gate, deploy=deploy, verify=verify)
        run = session.look_at_delivery(run_id)
        show_json(run) if as_json else describe_delivery(run, show)
        if not run.settled:
            goes_on(session, run_id)
        session.deliver_notifications(run_id)


@commands.command()
def defer(
    run_id: RunArgument, reason: Annotated[str, typer.Argument(help="Why; kept with the run.")]
) -> None:
    """Put off what an ended run left undone, so that its initiative can be completed."""
    from wavelease.cli.session import Session

    with Session() as session:
        run_id = session.find_run(run_id)
        session.defer(run_id, reason)
    remark(f"Run {run_id} is deferred.")


def _row(entry: "QueueEntry") -> tuple[object, ...]:
    from wavelease.api.wording import evidence

    its = entry.delivery
    approved = f"approved by {its.approved_by}" if its.approved_by else None
    state = "; ".join(filter(None, (approved, its.waiting_on)))
    commit, checked = (its.commit or "")[:10], ", ".join(evidence(its))
    return entry.position, entry.run_id, commit, its.stack_on, checked, state
