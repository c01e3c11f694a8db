"""How the runs of an issue trigger stand, for the one comment that each issue gets."""

from dataclasses import dataclass

from sqlalchemy import exists, select, update
from sqlalchemy.orm import Session

from coordinator import links
from coordinator.engine.core import jobs
from coordinator.engine.core.backend import Backend
from coordinator.engine.lifecycle import steering
from coordinator.engine.lifecycle.transaction import changing
from coordinator.features.triggers import records
from coordinator.store.tables import Decision, Delivery, DeliveryStep, Firing, Run, Scope, Trigger
from coordinator.store.tables.deliveries import UNMERGED
from wavelease.api.decisions import UNANSWERED
from wavelease.api.delivery import Action, Stage
from wavelease.api.report import RunStatus
from wavelease.base.text import storable


@dataclass(frozen=True)
class Followed:
    firing_id: str
    key: str
    issue: int
    words: str
    said: str | None
    comment_id: int | None
    is_open: bool
    is_waiting: bool
    may_be_cancelled: bool
    pull_number: int | None


def followed(backend: Backend, job: jobs.Taken) -> list[Followed]:
    """The oldest first."""
    with backend.database.read() as session:
        if (trigger := session.get(Trigger, job.subject)) is None:
            return []
        query = records.with_runs(trigger).where(
            Firing.outcome.is_not(None), Firing.issue.is_not(None)
        )
        rows = session.execute(
            query.where(Firing.is_followed | (Run.key.is_not(None) & records.IS_OPEN))
        ).all()
        return [_followed(backend, session, trigger, firing, run) for firing, run in reversed(rows)]


def told(
    backend: Backend, job: jobs.Taken, one: Followed, comment_id: int | None, trouble: str | None
) -> None:
    said = {
        "said": one.words,
        "comment_id": comment_id,
        "is_followed": one.is_open or one.is_waiting,
    }
    with backend.database.write() as session:
        its = update(Firing).filter_by(id=one.firing_id)
        session.execute(its.values(said))
        session.execute(
            its.where(Firing.run_id.is_not(None)).values(why=trouble and storable(trouble))
        )


def cancel(backend: Backend, job: jobs.Taken, one: Followed, why: str) -> None:
    its_run = select(Run).filter_by(tenant=job.tenant, idempotency_key=one.firing_id)
    scope = Scope.id == its_run.with_only_columns(Run.scope_id).scalar_subquery()
    with changing(backend, jobs.POLICY_WORKER, scope) as change:
        if (run := change.session.scalar(its_run)) and _may_be_cancelled(change.session, run):
            steering.cancel(change, run, why)


def _followed(
    backend: Backend, session: Session, trigger: Trigger, firing: Firing, run: Run | None
) -> Followed:
    earlier = (
        select(Firing.comment_id)
        .join(Trigger)
        .where(Firing.issue == firing.issue, Firing.comment_id.is_not(None))
    )
    earlier = earlier.where(
        Trigger.tenant == trigger.tenant, Trigger.repository == trigger.repository
    )
    delivery = session.get(Delivery, run.key) if run else None
    return Followed(
        firing.id,
        firing.key,
        firing.issue or 0,
        _words(backend, session, firing, run, delivery),
        firing.said,
        firing.comment_id or session.scalar(earlier.order_by(Firing.at.desc()).limit(1)),
        is_open=bool(
            run and session.scalar(select(Run.key).where(Run.key == run.key, records.IS_OPEN))
        ),
        is_waiting=firing.outcome == records.WAITING,
        may_be_cancelled=bool(run and _may_be_cancelled(session, run)),
        pull_number=delivery.pull_number if delivery else None,
    )


def _may_be_cancelled(session: Session, run: Run) -> bool:
    """Its own merge closes the issue, and a deployment may be yet to follow."""
    merging = exists().where(DeliveryStep.run_key == run.key, DeliveryStep.action == Action.MERGE)
    merging = merging.where(DeliveryStep.outcome.is_distinct_from("abandoned"))
    return not (run.ended_at or run.cancelling or session.scalar(select(merging)))


def _words(
    backend: Backend, session: Session, firing: Firing, run: Run | None, delivery: Delivery | None
) -> str:
    """All who can read the issue see this, so it holds nothing of the plan or of an agent's."""
    again = " To try again, take the label off and put it back."
    if firing.outcome == records.WAITING:
        return f"Wavelease has yet to start on this, as {firing.why}."
    if delivery and delivery.pull_number and delivery.stage in UNMERGED:
        again = " To try again, close that, take the label off and put it back."
    if run is None:
        why = (
            firing.why if firing.outcome == records.SKIPPED else "`wavelease trigger show` says why"
        )
        return f"Wavelease has not started on this: {why}.{again}"
    board = backend.settings.public_url
    name = f"[`{run.run_id}`]({board}{links.to_run(run.run_id)})" if board else f"`{run.run_id}`"
    pull = (
        f" Its pull request is #{delivery.pull_number}."
        if delivery and delivery.pull_number
        else ""
    )
    asks = exists().where(Decision.run_key == run.key, Decision.status.in_(UNANSWERED))
    if delivery and delivery.merged_commit:
        return f"Wavelease's run {name} is merged, as {delivery.merged_commit}.{pull}"
    if run.ended_at is None:
        waits = run.status == RunStatus.PAUSED or session.scalar(select(asks))
        how = "waits for a person" if waits else "is working on this"
        return f"Wavelease's run {name} {how}.{pull}"
    if run.status != RunStatus.COMPLETED:
        how = "has failed" if run.status == RunStatus.FAILED else "was cancelled"
        return f"Wavelease's run {name} {how}.{pull}{again}"
    if delivery and delivery.stage == Stage.CLOSED:
        return f"The pull request of Wavelease's run {name} was closed.{again}"
    return (
        f"Wavelease's run {name} {'is done' if run.head else 'has found nothing to change'}.{pull}"
    )
