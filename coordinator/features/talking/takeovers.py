"""A person takes a task from its agent, and hands it back.

Their work counts as one more attempt that was stopped, so that the next goes on from it.
"""

import secrets

from broker.leases import Manner
from coordinator.access.principal import Capability, Principal
from coordinator.engine.core import decisions
from coordinator.engine.core.backend import Backend
from coordinator.engine.core.change import Change
from coordinator.engine.core.queries import attempts_of, live_attempt, wrong_state
from coordinator.engine.lifecycle import line, progress, steering
from coordinator.engine.lifecycle.transaction import changing_run
from coordinator.engine.rules import halts
from coordinator.engine.rules.claims import last_with_work
from coordinator.engine.rules.states import UNDONE
from coordinator.features.agents.conversations import key_of
from coordinator.features.runs import retries
from coordinator.features.talking import choosing, edits, messages
from coordinator.store.columns import new_id_in
from coordinator.store.tables import Attempt, Conversation, Given, Halt, Run, Task, Wait
from wavelease.api.decisions import DecisionClass
from wavelease.api.report import Outcome, TaskStatus, TokenKind
from wavelease.api.talking import HandbackRequest, HandedBack, Takeover, TakeoverRequest
from wavelease.api.wire import PackedConversation
from wavelease.git import refs
from wavelease.plan.roster import Role

_NOT_ITS_TURN = (Wait.HELD, Wait.REMOTE)


def take_over(
    backend: Backend, principal: Principal, run_id: str, request: TakeoverRequest
) -> Takeover:
    _require_a_person(principal)
    with changing_run(backend, principal, run_id) as (change, run):
        choosing.require_steerable(change, principal, run)
        task = _to_take(change, run, request.alias)
        assert run.source is not None
        taken = Takeover(run_id=run_id, alias=task.alias, source=run.source)
        if task.status == TaskStatus.RUNNING:
            halts.request(live_attempt(change.session, task), Halt.TAKEOVER, principal.actor)
            return taken
        if task.wait != Wait.TAKEOVER:
            _take_while_idle(change, principal, task)
        attempts = attempts_of(change.session, task)
        saved, packed = last_with_work(attempts), change.session.get(Conversation, key_of(task))
        if attempts[-1].worker != principal.actor:
            holder = attempts[-1].worker
            raise wrong_state(f"{holder} has taken {task.alias!r} over, and must hand it back.")
        taken.ref, taken.leased = refs.attempt(attempts[-1].id), change.ledger.held(task)
        taken.saved_ref = refs.attempt(saved.id) if saved else None
        taken.conversation = PackedConversation(content=packed.content if packed else "")
        return taken


def hold(change: Change, task: Task, person: str, how: str = "has taken it over") -> str | None:
    """For a task that has no lease. Returns who has its paths, if it cannot have them."""
    wanted = task.writes
    obstacle = change.ledger.ask(task.run, task, wanted, Manner.BYPASS) if wanted else None
    task.attempts += 1
    theirs = Attempt(tenant=task.tenant, id=new_id_in(change.scope.id, "att"), task=task)
    theirs.number, theirs.worker, theirs.token_hash = task.attempts, person, secrets.token_hex()
    theirs.outcome, theirs.error = Outcome.STOPPED, f"{person} took it over"
    theirs.halted_by = person
    theirs.started_at = theirs.ended_at = change.now
    change.session.add(theirs)
    reason = f"{person} {how}, until `wavelease handback`"
    change.move(task, TaskStatus.BLOCKED, reason, Wait.TAKEOVER)
    task.note = reason
    return line.describe(change, task.run, obstacle) if obstacle else None


def hand_back(
    backend: Backend, principal: Principal, run_id: str, request: HandbackRequest
) -> HandedBack:
    """Any person may, so that a task does not stay with someone who has left."""
    _require_a_person(principal)
    with changing_run(backend, principal, run_id) as (change, run):
        choosing.require_steerable(change, principal, run)
        task = _taken(change, run, request.alias)
        given = task.given or Given()
        if task.spec.run and (request.commit or given.by_hand) and not request.done:
            raise wrong_state(
                f"Task {task.alias!r} is a command, which would start afresh without your edits. "
                "Hand it back with --done, to have them land."
            )
        attempts = attempts_of(change.session, task)
        theirs = attempts[-1]
        theirs.ended_at = change.now
        if request.commit:
            theirs.commit = request.commit
            theirs.error = f"{principal.actor} took it over, and may have edited your work"
        messages.needs_its_agent(change, task)
        if request.text and not request.done:
            messages.add(change, task, request.text, principal.actor)
        elif request.text:
            task.own_message = request.text
        is_awaited = not task.spec.run and bool(messages.waiting(change.session, task))
        saved = last_with_work(attempts)
        if is_finished := bool(saved and request.done and not is_awaited):
            assert saved is not None
            saved.finished = saved.reached_verify = True
            if task.spec.run:
                task.given = given.model_copy(update={"by_hand": principal.actor})
        edits.lift_its_cap(change, principal, task, "it was handed back")
        progress.make_ready(change, task, "was handed back")
        return HandedBack(run_id=run_id, alias=task.alias, agent_goes_on=not is_finished)


def _require_a_person(principal: Principal) -> None:
    principal.require(Capability.READ_CONTENT)
    principal.require_kind([TokenKind.HUMAN], "take a task over, or hand it back")


def _to_take(change: Change, run: Run, alias: str | None) -> Task:
    def is_open(task: Task) -> bool:
        is_its_turn = not (task.unmet or task.waived or task.wait in _NOT_ITS_TURN)
        return is_its_turn and task.status not in choosing.PAST_CHANGING

    def lands(task: Task) -> bool:
        return task.role == Role.IMPLEMENTER and run.source is not None

    if alias is None:
        return choosing.the_one(change, run, "to take over", lambda t: lands(t) and is_open(t))
    if not lands(task := choosing.named(change, run, alias)):
        raise wrong_state(f"Task {alias!r} lands no change, so it has no work to take over.")
    if task.status in choosing.PAST_CHANGING:
        raise wrong_state(
            f"Task {task.alias!r} is {task.status}. Work on the run's branch, or ask for more with "
            f"`wavelease tell {run.run_id} {alias} -m`."
        )
    if not is_open(task):
        raise wrong_state(f"Task {task.alias!r} may not start yet. `wavelease status` says why.")
    return task


def _take_while_idle(change: Change, principal: Principal, task: Task) -> None:
    if task.status in UNDONE:
        retries.retry(change, task.run, task.alias)
    if task.wait in _NOT_ITS_TURN:
        raise wrong_state(f"Task {task.alias!r} may not start yet: {task.note}.")
    if task.given and task.given.merging and not last_with_work(attempts_of(change.session, task)):
        raise wrong_state(
            f"Task {task.alias!r} has yet to begin its merge. Take it over after that."
        )
    edits.lift_its_cap(change, principal, task, "it was taken over")
    if task.wait == Wait.APPROVAL:
        edits.void_its_approval(change, task, "it was taken over")
    for decision in decisions.pending_on(change, task) if task.wait == Wait.BUDGET else ():
        if decision.class_ == DecisionClass.RUN_BUDGET:
            decisions.retire(change, decision, "it was taken over")
    change.release(task)
    if holder := hold(change, task, principal.actor):
        raise wrong_state(f"Task {task.alias!r} waits for {holder}. Take it over after that.")
    steering.update_pause(change, task.run)


def _taken(change: Change, run: Run, alias: str | None) -> Task:
    if alias is None:
        return choosing.the_one(change, run, "to hand back", lambda t: t.wait == Wait.TAKEOVER)
    if (task := choosing.named(change, run, alias)).wait != Wait.TAKEOVER:
        raise wrong_state(f"Task {task.alias!r} is {task.status}, and not taken over.")
    return task
