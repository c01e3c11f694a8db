"""What a worker and its agent are told about an attempt."""

from collections.abc import Sequence

from sqlalchemy.orm import Session

from coordinator.engine.core.backend import Backend
from coordinator.engine.core.change import Change
from coordinator.engine.core.queries import saved_ref
from coordinator.engine.rules import landings, providers
from coordinator.engine.rules.claims import last_with_work
from coordinator.store.tables import Attempt, Given
from wavelease.api.context import Context, PreviousAttempt, TaskContext
from wavelease.api.spending import Allowance
from wavelease.api.wire import Assignment, Committing
from wavelease.base.durations import parse_duration
from wavelease.git import refs
from wavelease.plan.briefs import brief

_NOTHING = Given()
_HEARTBEATS_PER_DEADLINE = 5


def assignment(
    change: Change, attempt: Attempt, earlier: Sequence[Attempt], token: str
) -> Assignment:
    task = attempt.task
    run, spec, given = task.run, task.spec, task.given or _NOTHING
    saved = last_with_work(earlier)
    if saved and spec.run and not saved.finished:
        saved = None  # A model goes on from its latest work. A command starts clean.
    told = Assignment(
        attempt_id=attempt.id,
        number=attempt.number,
        token=token,
        run_id=run.run_id,
        run_key=run.key,
        weight=spec.weight,
        role=task.role,
        source=run.source,
        commit=given.commit,
        merging=given.merging,
        landed=run.tips,
        pristine=False,
        path=run.options.path,
        copy_files=run.options.copy_files,
        setup=run.options.setup,
        command=spec.run,
        harness=task.harness,
        brief=brief(run.options, spec).model_copy(update=providers.current(task)._asdict()),
        project_config=run.options.project_config,
        saved_work=refs.attempt(saved.id) if saved else None,
        verify_only=bool(saved and saved.finished),
        protected=run.options.protected,
        trace=run.trace,
        continues=task.continues is not None,
        author=run.options.commit.author,
        verify=spec.verify,
        artifacts=spec.artifacts,
        timeout=parse_duration(spec.timeout),
        env=run.options.env | spec.env,
        secrets=run.options.secrets,
        heartbeat_interval=change.settings.lost_after / _HEARTBEATS_PER_DEADLINE,
        stall_limit=change.settings.stall_limit,
        allowance=Allowance(micro_usd=attempt.allowed_usd, tokens=attempt.allowed_tokens),
        next_call=task.next_call,
        model_access=spec.model_access,
        unpriced_rate=change.settings.unpriced_usd_per_million,
        context=context(change.backend, change.session, attempt, earlier),
    )
    if run.options.commit.hooks:
        told.hooks = Committing(draft=landings.commit_draft(attempt), own_message=task.own_message)
    for feature in change.features:
        feature.assign(change.session, attempt, told)
    return told


def context(
    backend: Backend, session: Session, attempt: Attempt, earlier: Sequence[Attempt]
) -> Context:
    task = attempt.task
    told = Context(
        task=TaskContext(
            task_id=task.id,
            alias=task.alias,
            agent=task.spec.agent,
            description=task.spec.description,
            goal=task.run.options.goal,
            charter={},
            writes=task.writes,
            role=task.role,
            dynamic=task.spec.writes == [],
        ),
        predecessor_outputs=[],
        previous_attempt=_as_previous(earlier[-1]) if earlier else None,
        findings=(task.given or _NOTHING).findings,
        answers=[],
        checked_work=[],
        notes=[],
    )
    for feature in backend.features:
        feature.inform(session, attempt, told)
    return told


def _as_previous(last: Attempt) -> PreviousAttempt:
    return PreviousAttempt(
        number=last.number, outcome=last.outcome, error=last.error, saved_ref=saved_ref(last)
    )
