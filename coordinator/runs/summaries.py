"""A run at a glance: its counts, its spend, and whether anything in it can still move."""

from sqlalchemy import ColumnElement, exists, func, select
from sqlalchemy.orm import Session

from coordinator.access import clearance
from coordinator.access.principal import Principal
from coordinator.delivery import records as deliveries
from coordinator.delivery.views import masked, of_delivery
from coordinator.runs import jobs
from coordinator.runs.states import LIVE, OPEN_RUN
from coordinator.store.database import clock
from coordinator.store.tables import Extension, Job, JobKind, Run, Spender, Task
from wavelease.money import MICRO
from wavelease.plan.rigor import DEFAULT_RIGOR
from wavelease.report import Extensions, ModelSpend, RunStatus, RunSummary, Spend, TaskStatus
from wavelease.settings import Settings

NO_SPEND = Spend(
    usd=0,
    tokens=0,
    charged_usd=0,
    budget_usd=None,
    budget_tokens=None,
    estimated=False,
    notional=False,
)
_MOVING_JOBS = (
    JobKind.REVIEW,
    JobKind.APPLY,
    JobKind.DELIVER,
    JobKind.CHECK_BRANCH,
    JobKind.SETTLE_BRANCH,
    JobKind.MATCH_BRANCH,
)


def summarise(session: Session, run: Run, settings: Settings, reader: Principal) -> RunSummary:
    summary = _summarise(session, run, settings)
    if clearance.sees(session, reader, run):
        return summary
    summary.masked, summary.goal, summary.labels, summary.secrets = True, "", {}, []
    summary.deferred = summary.deferred and clearance.MASKED
    summary.delivery = summary.delivery and masked(summary.delivery)
    summary.spend = NO_SPEND if run.is_consult else summary.spend
    return summary


def _summarise(session: Session, run: Run, settings: Settings) -> RunSummary:
    counts, delivery = _counts(session, run), deliveries.of(session, run)
    settled = _settled(session, run, counts)
    if run.hosted:
        counts[TaskStatus.PENDING] += counts[TaskStatus.QUEUED]
        counts[TaskStatus.QUEUED] = 0
    return RunSummary(
        run_id=run.run_id,
        level=clearance.level_of(run),
        masked=False,
        goal=run.options.goal,
        status=run.status,
        pause_reason=run.pause_reason,
        dispatch=run.options.dispatch,
        rigor=run.options.rigor or DEFAULT_RIGOR,
        driver_quiet=quiet_for(session, run) > settings.stall_after,
        interrupted=run.interrupted,
        cancelling=run.cancelling,
        settled=settled,
        notifying=settled and _has_job(session, run, Job.kind == JobKind.NOTIFY, ~Job.postponed),
        repo=run.options.repo,
        base=run.source.base.removeprefix("refs/heads/") if run.source else None,
        branch=run.source.branch if run.source else None,
        head=run.head,
        labels=run.options.labels,
        secrets=run.options.all_secrets,
        initiative=run.options.initiative,
        deferred=run.deferred,
        pull_request=delivery.pull_url if delivery else None,
        delivery=of_delivery(session, delivery) if delivery else None,
        spend=spend_of(run, unknown=run.metered is False),
        summary=counts,
        created_at=run.created_at,
        ended_at=run.ended_at,
    )


def shown_status(task: Task) -> TaskStatus:
    """A hosted task that is ready is in no queue, so it is still called pending."""
    return (
        TaskStatus.PENDING if task.run.hosted and task.status == TaskStatus.QUEUED else task.status
    )


def quiet_for(session: Session, run: Run) -> float:
    """Seconds since an open hosted run's driver last changed it."""
    return (clock(session) - run.active_at).total_seconds() if run.active_at else 0


def spend_of(spender: Spender, unknown: bool = False) -> Spend:
    charged = spender.spent_usd / MICRO
    return Spend(
        usd=None if unknown or spender.unpriced_tokens else charged,
        tokens=spender.spent_tokens,
        charged_usd=charged,
        estimated=bool(spender.unpriced_tokens or spender.estimates),
        notional=spender.notional,
        budget_usd=spender.budget_usd / MICRO if spender.budget_usd else None,
        budget_tokens=spender.budget_tokens,
        by_model=[
            ModelSpend(
                **one.model_dump(exclude={"micro_usd", "unpriced_tokens"}),
                usd=None if one.unpriced_tokens else one.micro_usd / MICRO,
            )
            for one in spender.by_model
        ],
    )


def extensions_of(session: Session, run: Run) -> Extensions:
    made = session.scalars(
        select(Extension).filter_by(run_key=run.key).order_by(Extension.id)
    ).all()
    reasons = [one.forced_because for one in made if one.forced_because]
    return Extensions(
        fix_cycles=sum(one.work is not None for one in made),
        extensions_used=sum(one.work is None for one in made),
        max_extensions=run.options.extension_caps.soft,
        hard_max_extensions=run.options.extension_caps.ceiling,
        forced_extensions=len(reasons),
        force_reasons=reasons,
    )


def _counts(session: Session, run: Run) -> dict[TaskStatus, int]:
    query = select(Task.status, func.count()).filter_by(run_key=run.key).group_by(Task.status)
    return dict.fromkeys(TaskStatus, 0) | dict(session.execute(query).all())


def _settled(session: Session, run: Run, counts: dict[TaskStatus, int]) -> bool:
    """A run that waits for another can move for as long as that one can."""
    seen = {run.key}
    while _is_still(session, run, counts):
        delivery = deliveries.of(session, run) if run.status == RunStatus.RUNNING else None
        if delivery is None or delivery.waiting_on is None:
            return True
        ahead = session.get(Run, delivery.behind) if delivery.behind else None
        if ahead is None or ahead.key in seen:
            return delivery.needs_a_person
        run, counts = ahead, _counts(session, ahead)
        seen.add(run.key)
    return False


def _is_still(session: Session, run: Run, counts: dict[TaskStatus, int]) -> bool:
    if run.status not in OPEN_RUN:
        return True
    startable = (TaskStatus.QUEUED, TaskStatus.WAITING) if run.status == RunStatus.RUNNING else ()
    if any(counts[status] for status in (*LIVE, *startable)):
        return False
    return not _has_job(session, run, Job.kind.in_(_MOVING_JOBS), jobs.under_way(clock(session)))


def _has_job(session: Session, run: Run, *where: ColumnElement[bool]) -> bool:
    return bool(session.scalar(select(exists().where(Job.run_key == run.key, *where))))
