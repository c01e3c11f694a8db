"""An agent asks for a specialist, or for a change outside its paths, and waits for that task."""

from sqlalchemy import select
from sqlalchemy.orm import Session, undefer

from coordinator.access.principal import Principal
from coordinator.engine.core.backend import Backend
from coordinator.engine.core.change import Change
from coordinator.engine.core.hooks import Feature
from coordinator.engine.core.queries import wrong_state
from coordinator.engine.lifecycle import progress
from coordinator.engine.lifecycle.transaction import changing_own_attempt
from coordinator.engine.rules.states import IDLE, LIVE, UNDONE, dispatch_of
from coordinator.features.fixes.checked_work import Graph
from coordinator.features.fixes.cycles import hold_back
from coordinator.features.status.summaries import extensions_of
from coordinator.features.talking import more_work
from coordinator.store.tables import Attempt, Extension, Given, Task, Wait
from wavelease.api.context import Context, GivenAnswer
from wavelease.api.program import Help, HelpRequest
from wavelease.api.report import TaskStatus
from wavelease.base import paths
from wavelease.base.text import cut, listed
from wavelease.errors import Code, WaveleaseError, invalid
from wavelease.plan import model as plan
from wavelease.plan.briefs import agent_of
from wavelease.plan.roster import Role

_LONGEST_ANSWER = 20_000


def ask_for_help(backend: Backend, principal: Principal, request: HelpRequest) -> Help:
    """The attempt will end as `asked`, which frees its slot and its lease."""
    with changing_own_attempt(backend, principal) as (change, attempt):
        task, run = attempt.task, attempt.task.run
        graph, given = Graph.of(change.session, run), task.given or Given()
        unfinished = (
            one for one in _helpers_of(change.session, task) if one.status in (*IDLE, *LIVE)
        )
        helper = next((h for h in unfinished if h.spec.description == request.description), None)
        if helper is None:
            role = _role_for(change, task, request)
            alias = graph.unused(f"help-{task.alias[:150]}-{len(given.helpers) + 1}")
            helper = more_work.append(change, run, graph, _spec(task, alias, request, role), role)
            helper.given = Given(helps=task.id)
            task.given = given.model_copy(update={"helpers": [*given.helpers, helper.id]})
            # What follows the asker waits for its helper too, but goes on if that fails.
            for dependent in graph.below[task.alias] if role == Role.IMPLEMENTER else ():
                hold_back(change, dependent, [helper], soft=True, what=alias)
            change.session.add(Extension(tenant=run.tenant, run_key=run.key))
            change.record(run, "run.extended", f"asks {request.agent} for help, as {alias}", task)
            progress.apply_holds(change, run)
        attempt.asked = True
        return Help(alias=helper.alias)


class Specialists(Feature):
    def hold(self, session: Session, task: Task) -> str | None:
        at_work = [one.alias for one in _helpers_of(session, task) if one.status in (*IDLE, *LIVE)]
        return f"waits for {listed(at_work)}, which it asked for" if at_work else None

    def task_ended(self, change: Change, task: Task) -> None:
        if task.given and task.given.helps:
            task.waived |= task.status == TaskStatus.FAILED  # Its asker is told, and decides.
            asker = change.session.get_one(Task, task.given.helps)
            if asker.wait == Wait.HELD:
                progress.make_ready(change, asker, f"goes on, as {task.alias} has ended")

    def inform(self, session: Session, attempt: Attempt, context: Context) -> None:
        for one in _helpers_of(session, attempt.task):
            if one.status not in (*IDLE, *LIVE):
                context.answers.append(_as_an_answer(one))


def _helpers_of(session: Session, task: Task) -> list[Task]:
    if not (task.given and task.given.helpers):
        return []
    query = select(Task).where(Task.id.in_(task.given.helpers)).options(undefer(Task.result))
    return list(session.scalars(query.order_by(Task.position)))


def _role_for(change: Change, task: Task, request: HelpRequest) -> Role:
    """Any but an implementer only advises: its verdict would have no work to be about."""
    run, roles = task.run, task.run.options.roles
    counts = extensions_of(change.session, run)
    is_a_step = task.purpose and task.role != Role.IMPLEMENTER
    if run.is_consult or is_a_step or run.cancelling or not dispatch_of(run.options).is_published:
        raise wrong_state("This task can have no help. If you cannot go on, use `ask`.")
    if counts.extensions_used >= counts.max_extensions:
        message = f"This run has had its {counts.max_extensions} added tasks. Use `ask` instead."
        raise WaveleaseError(Code.EXTENSION_CEILING, message)
    if request.agent not in roles:
        message = f"There is no agent {request.agent!r}; there are {listed(roles, 30)}."
        raise invalid(message)
    if roles[request.agent] != Role.IMPLEMENTER:
        return Role.PLANNER
    if task.role != Role.IMPLEMENTER:
        raise wrong_state("Your task changes nothing, so nor may its help. Report what is wrong.")
    if protected := paths.covered(request.writes, run.options.protected):
        raise invalid(f"The plan protects {listed(protected)}.")
    return Role.IMPLEMENTER


def _spec(task: Task, alias: str, request: HelpRequest, role: Role) -> plan.Task:
    own, agent = task.spec, agent_of(task.run.options, request.agent)
    like = ("queue", "budget", "timeout", "weight", "approval", "mcp", "env", "locks")
    like_its_model = () if agent.harness or agent.model else ("harness", "model", "fallback")
    return plan.Task(
        alias=alias,
        agent=request.agent,
        description=request.description,
        writes=request.writes if role == Role.IMPLEMENTER else None,
        **{name: getattr(own, name) for name in (*like, *like_its_model)},
    )


def _as_an_answer(helper: Task) -> GivenAnswer:
    landed = "Its change is in your checkout. " * bool(helper.commit)
    text = f"{landed}{helper.alias} says:\n{cut(helper.result or '', _LONGEST_ANSWER)}"
    if helper.status in UNDONE:
        text = f"{helper.alias} is {helper.status}. Go on without it, or use `ask`."
    return GivenAnswer(
        decision_id=helper.id,
        question=helper.spec.description,
        answer=text,
        option=None,
        text=text,
        rationale=None,
        answered_by=f"task:{helper.alias}",
    )
