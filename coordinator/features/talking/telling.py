"""`tell`, and a retry with a message."""

from coordinator.access.principal import Capability, Principal
from coordinator.engine.core.backend import Backend
from coordinator.engine.core.change import Change
from coordinator.engine.core.queries import live_attempt, wrong_state
from coordinator.engine.lifecycle.transaction import changing_run
from coordinator.engine.rules import halts
from coordinator.engine.rules.states import UNDONE, dispatch_of
from coordinator.features.runs import retries
from coordinator.features.status import summaries
from coordinator.features.talking import choosing, follow_ups, messages
from coordinator.store.tables import Halt, Purpose, Run, Task, Wait
from wavelease.api.report import RunSummary, TaskStatus, TokenKind
from wavelease.api.talking import TellRequest, Told
from wavelease.errors import WaveleaseError
from wavelease.plan import commits
from wavelease.plan.roster import Role

_NEVER_INTERRUPTED = (Purpose.DEPLOY, Purpose.VERIFY, Purpose.GATE)


def tell(backend: Backend, principal: Principal, run_id: str, request: TellRequest) -> Told:
    principal.require(Capability.STEER)
    with changing_run(backend, principal, run_id) as (change, run):
        choosing.require_steerable(change, principal, run)
        task = choosing.named(change, run, request.alias) if request.alias else _meant(change, run)
        follows_up = task.status in choosing.PAST_CHANGING
        task = say_as(change, principal, task, request.text, urgent=request.now)
        if request.now and task.spec.run and task.status == TaskStatus.RUNNING:
            halts.request(live_attempt(change.session, task), Halt.MESSAGE, principal.actor)
        return Told(
            run_id=run_id,
            alias=task.alias,
            follows_up=follows_up,
            status=task.status,
            is_command=bool(task.spec.run),
        )


def say_as(
    change: Change, principal: Principal, task: Task, text: str, urgent: bool = False
) -> Task:
    """As `say`, if the principal may and the task can hear it."""
    _require_an_ear(principal, task)
    if task.status in choosing.PAST_CHANGING:
        principal.require(Capability.SUBMIT)
    return say(change, task, text, principal.actor, urgent)


def can_hear(principal: Principal, task: Task) -> bool:
    try:
        _require_an_ear(principal, task)
    except WaveleaseError:
        return False
    may_follow_up = principal.can(Capability.SUBMIT) or task.status not in choosing.PAST_CHANGING
    return may_follow_up and dispatch_of(task.run.options).is_published and not task.run.cancelling


def say(change: Change, task: Task, text: str, actor: str, urgent: bool = False) -> Task:
    """Returns the task that gets it: a follow-up, if this one is past changing."""
    if task.status in choosing.PAST_CHANGING:
        task = follow_ups.append(change, task)
        # For an agent that makes no commit. The description is that of the earlier work.
        task.own_message = commits.plain(task.alias, text)
    messages.add(change, task, text, actor, urgent=urgent)
    return task


def retry(
    backend: Backend,
    principal: Principal,
    run_id: str,
    alias: str | None,
    message: str | None = None,
) -> RunSummary:
    """The message goes to the task that is named, or else to each that had started."""
    principal.require(Capability.RETRY)
    with changing_run(backend, principal, run_id) as (change, run):
        revived = retries.retry(change, run, alias)
        if message:
            choosing.require_steerable(change, principal, run)
            started = [task for task in revived if task.attempts and task.wait != Wait.FIX]
            if not revived:
                raise wrong_state("No task runs again, so none could get the message.")
            for task in revived[:1] if alias else started or revived:
                _require_the_approver(principal, task)
                messages.add(change, task, message, principal.actor)
    return summaries.summary(backend, principal, run_id)


def _meant(change: Change, run: Run) -> Task:
    return choosing.the_one(
        change,
        run,
        "to tell",
        lambda task: not (task.continues or task.purpose or task.recheck_of),
        lambda task: not (task.given and task.given.helps),
        lambda task: not task.spec.run,
        lambda task: task.role == Role.IMPLEMENTER,
    )


def _require_an_ear(principal: Principal, task: Task) -> None:
    run_id, alias = task.run.run_id, task.alias
    if task.status in UNDONE:
        instead = "Tell another." if task.waived else f"Use `wavelease retry {run_id} {alias} -m`."
        raise wrong_state(f"Task {alias!r} is {task.status}, so it hears nothing. {instead}")
    if task.wait == Wait.FIX:
        raise wrong_state(f"Task {alias!r} has given its verdict. Tell the task that it checked.")
    if task.purpose in _NEVER_INTERRUPTED:
        raise wrong_state(f"Task {alias!r} is a step of the delivery. Use `wavelease deliver`.")
    _require_the_approver(principal, task)


def _require_the_approver(principal: Principal, task: Task) -> None:
    if task.spec.approval:
        principal.require_kind([TokenKind.HUMAN], "add to what a person must approve")
