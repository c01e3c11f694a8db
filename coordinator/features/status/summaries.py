"""A run at a glance: its counts, its spend, and whether anything in it can still move."""

from sqlalchemy import ColumnElement, exists, func, select
from sqlalchemy.orm import Session

from coordinator.access import clearance
from coordinator.access.loaders import reading_run
from coordinator.access.principal import Principal
from coordinator.engine.core import jobs
from coordinator.engine.core.backend import Backend
from coordinator.engine.rules.states import LIVE, OPEN_RUN, dispatch_of
from coordinator.store.database import clock
from coordinator.store.tables import Extension, Job, JobKind, Run, Spender, Task
from wavelease.api.decisions import DecisionClass
from wavelease.api.report import Extensions, ModelSpend, RunStatus, RunSummary, Spend, TaskStatus
from wavelease.base.money import MICRO
from wavelease.plan.rigor import DEFAULT_RIGOR

NO_SPEND = Spend(
    usd=0,
    tokens=0,
    charged_usd=0,
    budget_usd=None,
    budget_tokens=None,
    estimated=False,
    notional=False,
)
_STILL_JOBS = (
    JobKind.LAND,
    JobKind.DROP_REFS,
    JobKind.CLEAR_BATCH,
    JobKind.REMOVE_RUN,
    JobKind.DECISION,
    JobKind.OVERDUE,
    JobKind.NOTIFY,
    JobKind.READ_DIFF,
)


def summary(backend: Backend, principal: Principal, run_id: str) -> RunSummary:
    with reading_run(backend, principal, run_id) as (session, run):
        return summarise(backend, session, run, principal)


def summarise(backend: Backend, session: Session, run: Run, reader: Principal) -> RunSummary:
    shown = _summarise(session, run)
    if not clearance.sees(session, reader, run):
        shown.masked, shown.goal, shown.labels, shown.secrets = True, "", {}, []
        shown.deferred = shown.deferred and clearance.MASKED
    for feature in backend.features:
        feature.summarise(session, run, shown)
    return shown


def _summarise(session: Session, run: Run) -> RunSummary:
    counts = counts_of(session, run)
    settled = is_still(session, run, counts)
    if not dispatch_of(run.options).is_published:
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
        driver_quiet=False,
        interrupted=run.interrupted,
        cancelling=run.cancelling,
        settled=settled,
        notifying=False,
        repo=run.options.repo,
        base=run.source.base.removeprefix("refs/heads/") if run.source else None,
        branch=run.source.branch if run.source else None,
        head=run.head,
        labels=run.options.labels,
        secrets=run.options.all_secrets,
        initiative=run.options.initiative,
        deferred=run.deferred,
        pull_request=None,
        delivery=None,
        spend=spend_of(run, unknown=run.metered is False),
        summary=counts,
        submitted_by=run.submitted_by,
        created_at=run.created_at,
        ended_at=run.ended_at,
    )


def shown_status(task: Task) -> TaskStatus:
    """A ready task that is in no queue is still called pending."""
    is_published = dispatch_of(task.run.options).is_published
    return task.status if is_published or task.status != TaskStatus.QUEUED else TaskStatus.PENDING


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


def counts_of(session: Session, run: Run) -> dict[TaskStatus, int]:
    query = select(Task.status, func.count()).filter_by(run_key=run.key).group_by(Task.status)
    return dict.fromkeys(TaskStatus, 0) | dict(session.execute(query).all())


def is_still(session: Session, run: Run, counts: dict[TaskStatus, int]) -> bool:
    if run.status not in OPEN_RUN:
        return True
    startable = (TaskStatus.QUEUED, TaskStatus.WAITING) if run.status == RunStatus.RUNNING else ()
    live = [TaskStatus.RUNNING] if run.pause_reason == DecisionClass.REMOTE else LIVE
    if any(counts[status] for status in (*live, *startable)):
        return False
    moves_it = Job.kind.not_in(_STILL_JOBS) & jobs.under_way(clock(session))
    if run.status == RunStatus.RUNNING:
        moves_it |= Job.kind == JobKind.LAND  # A retry may wait for one that was given up.
    return not has_job(session, run, moves_it)


def has_job(session: Session, run: Run, *where: ColumnElement[bool]) -> bool:
    return bool(session.scalar(select(exists().where(Job.run_key == run.key, *where))))
