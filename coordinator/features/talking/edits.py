"""Corrects a task that is not done, or a run's `setup`."""

from pydantic import ValidationError
from sqlalchemy import select

from coordinator.access.principal import Capability, Principal
from coordinator.engine.core import decisions
from coordinator.engine.core.backend import Backend
from coordinator.engine.core.change import Change
from coordinator.engine.core.queries import attempts_of, live_attempt, tasks_of, wrong_state
from coordinator.engine.lifecycle import new_tasks, progress, steering
from coordinator.engine.lifecycle.transaction import changing_run
from coordinator.engine.rules import halts
from coordinator.engine.rules.claims import last_with_work
from coordinator.engine.rules.states import IDLE, UNDONE
from coordinator.features.policy import task_approval
from coordinator.features.runs import retries
from coordinator.features.talking import choosing, messages
from coordinator.store.tables import Decision, Halt, Purpose, Run, Task, Wait
from wavelease.api.decisions import DecisionClass
from wavelease.api.report import RunStatus, TaskStatus
from wavelease.api.talking import Edited, EditRequest
from wavelease.base.text import listed
from wavelease.errors import invalid, invalid_request
from wavelease.plan import model as plan

_OF_THE_DELIVERY = (Purpose.GATE, Purpose.DEPLOY, Purpose.VERIFY)
_STUCK = (Wait.ATTEMPT_CAP, Wait.PARKED, Wait.FIX)
_CAPS = (DecisionClass.ATTEMPT_CAP, DecisionClass.EXTENSION_CAP)
_FOR_A_MODEL = ("harness", "model", "fallback", "passes")


def edit(backend: Backend, principal: Principal, run_id: str, request: EditRequest) -> Edited:
    principal.require(Capability.SUBMIT)
    with changing_run(backend, principal, run_id) as (change, run):
        choosing.require_steerable(change, principal, run)
        if run.status == RunStatus.COMPLETED:
            raise wrong_state(f"Run {run_id} is completed. To ask for more, use `wavelease tell`.")
        # For each task that it touches, whether all that has changed is how the work is checked.
        touched, task = dict[Task, bool](), None
        if request.setup is not None:
            touched = _set_up_anew(change, run, request.setup)
        if fields := request.of_the_task:
            task = _find(change, run, request.alias)
            new_tasks.respecify(change, task, _corrected(task, fields))
            if "run" in fields and task.given:
                task.given = task.given.model_copy(update={"by_hand": None})
            if "writes" in fields and task.status == TaskStatus.RUNNING:
                halts.request(live_attempt(change.session, task), Halt.NEW_PATHS, principal.actor)
            change.record(run, "task.edited", f"has a new {listed(fields)}", task)
            touched[task] = fields.keys() == {"verify"} and request.setup is None
        restarted = [one.alias for one in touched if _go_on(change, principal, one, touched[one])]
        steering.update_pause(change, run)
        return Edited(run_id=run_id, alias=task.alias if task else None, restarted=restarted)


def lift_its_cap(change: Change, principal: Principal, task: Task, why: str) -> None:
    """The person has dealt with what failed, so the task has all of its attempts again."""
    for decision in decisions.pending_on(change, task):
        if decision.class_ in _CAPS:
            principal.require_kind(decision.answerers, f"answer the decision {decision.id}")
            decisions.retire(change, decision, why)
    task.forgiven, task.max_attempts = task.attempts, new_tasks.max_attempts(task.run, task.spec)


def void_its_approval(change: Change, task: Task, why: str) -> None:
    task.approved_until = None
    its_own = select(Decision).filter_by(task_id=task.id, kind=task_approval.KIND.name)
    for decision in change.session.scalars(its_own).all() if task.spec.approval else ():
        decisions.void(change, decision, why)
        decision.applied = True


def _find(change: Change, run: Run, alias: str | None) -> Task:
    if alias:
        task = choosing.named(change, run, alias)
    else:
        task = choosing.the_one(
            change,
            run,
            "to edit",
            lambda task: task.status not in choosing.PAST_CHANGING,
            lambda task: task.status not in (TaskStatus.PENDING, TaskStatus.SKIPPED),
        )
    if task.status in choosing.PAST_CHANGING or task.waived:
        instead = f"To ask for more, use `wavelease tell {run.run_id} {task.alias} -m`."
        raise wrong_state(f"Task {task.alias!r} is {task.status}, so it is too late. {instead}")
    if task.purpose in _OF_THE_DELIVERY:
        raise wrong_state(
            f"Task {task.alias!r} is a step of the delivery. Use `wavelease deliver`."
        )
    return task


def _corrected(task: Task, fields: dict[str, object]) -> plan.Task:
    given = task.spec.model_dump(exclude_unset=True) | fields
    if given.get("run") and "model" in fields:
        raise invalid("A command has no `model`.")
    try:
        return plan.Task.model_validate(
            given | (dict.fromkeys(_FOR_A_MODEL) if "run" in fields else {})
        )
    except ValidationError as error:
        raise invalid_request(error.errors()) from None


def _set_up_anew(change: Change, run: Run, command: str) -> dict[Task, bool]:
    run.options = run.options.model_copy(update={"setup": command if command.strip() else None})
    change.record(run, "run.edited", "has a new setup")
    change.run_changed(run)  # An approval to merge or to deploy was for the old one.
    change.review(run)
    tasks = tasks_of(change.session, run, [*IDLE, TaskStatus.RUNNING, TaskStatus.FAILED])
    return {
        task: False
        for task in tasks
        if task.wait != Wait.FIX and task.purpose not in _OF_THE_DELIVERY and not task.waived
    }


def _go_on(change: Change, principal: Principal, task: Task, only_verify: bool) -> bool:
    """Returns whether the task was running, or had come to a halt."""
    void_its_approval(change, task, "its task was edited")
    saved = last_with_work(attempts_of(change.session, task))
    if not only_verify:
        messages.needs_its_agent(change, task)
    elif saved and saved.reached_verify:
        saved.finished = True
    if task.status == TaskStatus.RUNNING:
        why = Halt.NEW_VERIFY if only_verify else Halt.EDIT
        halts.request(live_attempt(change.session, task), why, principal.actor)
        task.forgiven = task.attempts - 1
        return True
    if task.status == TaskStatus.FAILED and task.run.status != RunStatus.CANCELLED:
        retries.retry(change, task.run, task.alias)
        return True
    is_stuck = task.wait in _STUCK
    if task.status in UNDONE or task.wait == Wait.TAKEOVER:
        return False
    lift_its_cap(change, principal, task, "its task was edited")
    if is_stuck or task.wait == Wait.APPROVAL or task.status == TaskStatus.WAITING:
        change.release(task)  # Its place in line was for other paths, perhaps.
        progress.make_ready(change, task, "goes on, as edited")
    elif task.status == TaskStatus.QUEUED:
        progress.hold_for_a_person(change, task)
    return is_stuck
