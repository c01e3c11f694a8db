"""What a worker and its agent are told about an attempt."""

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from coordinator.decisions.classes import is_question
from coordinator.knowledge import notes
from coordinator.policy import fallbacks
from coordinator.policy.checked_work import Graph
from coordinator.runs import predecessors
from coordinator.runs.change import Change
from coordinator.runs.queries import last_with_work
from coordinator.runs.reports import saved_ref
from coordinator.store.tables import Attempt, Decision, Given, Patch, Purpose, Task
from wavelease import refs
from wavelease.decisions import Answer
from wavelease.durations import parse_duration
from wavelease.plan.briefs import brief
from wavelease.plan.roster import Role
from wavelease.spending import Allowance
from wavelease.wire import (
    Assignment,
    CheckedWork,
    Context,
    GivenAnswer,
    PreviousAttempt,
    TaskContext,
)

_NOTHING = Given()
_DIFFS_BUDGET = 4_000_000
_HEARTBEATS_PER_DEADLINE = 5


def assignment(change: Change, attempt: Attempt, token: str) -> Assignment:
    task = attempt.task
    run, spec, given = task.run, task.spec, task.given or _NOTHING
    deploys = task.purpose in (Purpose.DEPLOY, Purpose.VERIFY)
    saved = last_with_work(change.session, task) if attempt.number > 1 else None
    if saved and spec.run and not saved.finished:
        saved = None  # A model goes on from its latest work. A command starts clean.
    return Assignment(
        attempt_id=attempt.id,
        number=attempt.number,
        token=token,
        run_id=run.run_id,
        run_key=run.key,
        role=task.role,
        source=run.source,
        commit=given.commit,
        merging=given.merging,
        landed=run.tips,
        pristine=deploys or task.purpose == Purpose.GATE,
        path=run.options.path,
        copy_files=run.options.copy_files,
        setup=run.options.setup,
        command=spec.run,
        harness=task.harness,
        brief=brief(run.options, spec).model_copy(update=fallbacks.current(task)._asdict()),
        project_config=run.options.project_config,
        saved_work=refs.attempt(saved.id) if saved else None,
        verify_only=bool(saved and saved.finished),
        protected=run.options.protected,
        trace=run.trace,
        verify=spec.verify,
        artifacts=spec.artifacts,
        timeout=parse_duration(spec.timeout),
        env=run.options.env | spec.env,
        secrets=run.options.all_secrets if deploys else run.options.secrets,
        heartbeat_interval=change.settings.lost_after / _HEARTBEATS_PER_DEADLINE,
        stall_limit=change.settings.stall_limit,
        allowance=Allowance(micro_usd=attempt.allowed_usd, tokens=attempt.allowed_tokens),
        next_call=task.next_call,
        model_access=spec.model_access,
        unpriced_rate=change.settings.unpriced_usd_per_million,
        context=context(change.session, attempt),
    )


def context(session: Session, attempt: Attempt) -> Context:
    task = attempt.task
    # Without a repository there is no diff, and a result is all the work that there is.
    blind = task.role == Role.CHECKER and not task.spec.run and task.run.source is not None
    before, last = predecessors.of(session, task), _previous_attempt(session, attempt)
    initiative = task.run.initiative if task.run.initiative_key else None
    return Context(
        task=TaskContext(
            task_id=task.id,
            alias=task.alias,
            agent=task.spec.agent,
            description=task.spec.description,
            goal=task.run.options.goal,
            charter=initiative.charter.sections() if initiative else {},
            writes=task.writes,
            role=task.role,
            dynamic=task.spec.writes == [],
        ),
        predecessor_outputs=predecessors.outputs(before, blind),
        previous_attempt=last,
        findings=(task.given or _NOTHING).findings or predecessors.findings(before),
        answers=answers(session, task),
        checked_work=_checked_work(session, task) if blind else [],
        notes=notes.for_task(session, task, last.error if last else None),
    )


def _checked_work(session: Session, checker: Task) -> list[CheckedWork]:
    """The work of the implementers that it checks, and then each fix of it."""
    graph, fixes = Graph.of(session, checker.run), list[Task]()
    check = checker
    while check.recheck_of:
        fixes.insert(0, graph.by_alias[check.spec.depends_on[0]])
        check = session.get_one(Task, check.recheck_of)
    checked = [t for t in graph.work_of(checker).implementers + fixes if not t.waived]
    share = _DIFFS_BUDGET // max(len(checked), 1)
    patches = select(Patch.task_id, func.substr(Patch.text, 1, share)).join(Task)
    diffs = dict(session.execute(patches.where(Task.id.in_(t.id for t in checked))).all())
    return [
        CheckedWork(
            alias=task.alias,
            description=task.spec.description or task.spec.run or "",
            commit=task.commit,
            diff=diffs.get(task.id, ""),
        )
        for task in checked
    ]


def answers(session: Session, task: Task) -> list[GivenAnswer]:
    if not task.has_questions:
        return []
    query = select(Decision).filter_by(task_id=task.id, applied=True).order_by(Decision.created_at)
    return [
        GivenAnswer(
            decision_id=decision.id,
            question=decision.question,
            answer=answer.option or answer.text,
            option=answer.option,
            text=answer.text,
            rationale=answer.rationale,
            answered_by=decision.closed_by,
        )
        for decision in session.scalars(query)
        if is_question(decision.kind) and (answer := decision.answer or Answer())
    ]


def _previous_attempt(session: Session, attempt: Attempt) -> PreviousAttempt | None:
    if attempt.number == 1:
        return None
    query = select(Attempt).filter_by(task_id=attempt.task.id, number=attempt.number - 1)
    last = session.scalars(query).one()
    return PreviousAttempt(
        number=last.number, outcome=last.outcome, error=last.error, saved_ref=saved_ref(last)
    )
