"""Fix cycles: one fix task for a piece of failed work, then all of its checkers again."""

from collections.abc import Sequence

from pydantic import JsonValue
from sqlalchemy import func, select
from sqlalchemy.orm import Session

from coordinator.access.principal import Principal
from coordinator.engine.core import decisions
from coordinator.engine.core.change import Change
from coordinator.engine.core.kinds import STOP, Kind, options
from coordinator.engine.core.queries import AWAITS_A_FIX
from coordinator.engine.lifecycle import progress, steering
from coordinator.engine.lifecycle.new_tasks import NewTasks
from coordinator.engine.rules.states import IDLE
from coordinator.features.fixes import authors, overtaken, rounds
from coordinator.features.fixes.checked_work import Graph, Work
from coordinator.store.tables import Decision, Dependency, Extension, Run, Task, Wait
from wavelease.api.decisions import Answer, ClassRules, DecisionClass, DecisionRequest
from wavelease.api.report import Finding, TaskStatus
from wavelease.base import paths
from wavelease.base.text import counted, listed
from wavelease.errors import invalid
from wavelease.plan import model as plan
from wavelease.plan.briefs import agent_of
from wavelease.plan.roster import DEFAULT_AGENT


def review(change: Change, run: Run) -> None:
    awaiting = select(Task).where(Task.run_key == run.key, Task.status == TaskStatus.BLOCKED)
    seen = {decision.dedupe_key for decision in decisions.pending(change, run) if decision.pauses}
    graph = None
    for checker in change.session.scalars(
        awaiting.where(AWAITS_A_FIX).order_by(Task.position)
    ).all():
        graph = graph or Graph.of(change.session, run)
        work = graph.work_of(checker)
        if later := overtaken.next_round(graph, checker):
            overtaken.hand_over(change, checker, later)
        elif not work.implementers:
            progress.fail(change, checker, "its check failed, and there is no work to fix")
        elif not run.options.fix and all(task.spec.run for task in work.implementers):
            progress.fail(change, checker, "its check failed, and the plan names no `fix`")
        elif work.key not in seen and not work.unfinished:
            seen.add(work.key)
            if (made := cycles(change, run, work.key)) < rounds.most_cycles(run, work):
                _append(change, run, graph, work)
                graph = None
            else:
                who = listed(task.alias for task in work.failed)
                what = f"{who} still failed after {counted(made, 'fix cycle')}."
                found = [one for task in work.failed for one in task.findings]
                ask(change, CAP, run, work.key, what, found, work.failed[0])


def _decide(change: Change, decision: Decision, answer: Answer) -> None:
    if answer.option == "stop":
        steering.stop_as_answered(change, decision)
        return
    checker, accepted = decision.task, f"accepted by {decision.closed_by}"
    assert checker is not None
    graph = Graph.of(change.session, checker.run)
    work = graph.work_of(checker)
    if answer.option == "force":
        _append(change, checker.run, graph, work, forced_because=answer.rationale)
    else:
        for task in work.failed:
            progress.complete(change, task, accepted)


def _append(
    change: Change, run: Run, graph: Graph, work: Work, forced_because: str | None = None
) -> None:
    cycle, checkers, fresh = cycles(change, run, work.key) + 1, work.ended, graph.unused
    alias = fresh(f"fix-{graph.original(work.failed[0]).alias[:150]}-{cycle}")
    by, of = (listed(t.alias for t in tasks) for tasks in (work.failed, work.implementers))
    job, needs = f"Fix what {by} found in {of}", [task.alias for task in checkers]
    fix = fix_task(run, work.implementers, alias, job, needs)
    # Re-checks keep the order that their originals had among themselves.
    again = {t.id: fresh(f"{graph.original(t).alias[:150]}-recheck-{cycle}") for t in checkers}
    by_original = {graph.original(task).alias: again[task.id] for task in checkers}
    specs = [fix]
    for task in checkers:
        above = [by_original[n] for n in graph.original(task).spec.depends_on if n in by_original]
        changes = {"alias": again[task.id], "depends_on": [fix.alias, *above]}
        changes["agent"] = rounds.agent_for(run, task, cycle)
        specs.append(task.spec.model_copy(update=changes))
    new = NewTasks(run, specs, graph.by_alias, follows=fix.depends_on)
    new.store(change)
    fixer = change.session.get_one(Task, new.ids[fix.alias])
    authors.go_back_to_the_author(change, fixer, work.implementers)

    rechecks = [change.session.get_one(Task, new.ids[again[task.id]]) for task in checkers]
    for task, recheck in zip(checkers, rechecks, strict=True):
        recheck.recheck_of, recheck.given = task.id, rounds.given_for(run, task, cycle)
        if task.wait == Wait.FIX:
            task.note = f"waits for {fix.alias}, and then for its re-check, {recheck.alias}"
    checks = [check for task in checkers for check in graph.rounds(task)]
    hard = select(Dependency.task_id).filter_by(soft=False)
    need_a_pass = set(
        change.session.scalars(hard.where(Dependency.needs_id.in_(c.id for c in checks)))
    )
    for dependent in {d.id: d for check in checks for d in graph.below[check.alias]}.values():
        hold_back(change, dependent, rechecks, soft=dependent.id not in need_a_pass)

    change.session.add(
        Extension(tenant=run.tenant, run_key=run.key, work=work.key, forced_because=forced_because)
    )
    forced = f", forced because: {forced_because}" if forced_because else ""
    message = f"fix cycle {cycle}: {fix.alias}, then {listed(again.values())}{forced}"
    change.record(run, "run.extended", message)


def fix_task(
    run: Run, checked: Sequence[Task], alias: str, description: str, needs: list[str]
) -> plan.Task:
    fix = run.options.fix or plan.Fix(agent=DEFAULT_AGENT)
    # Whatever wrote the work is known to be at hand, and fit for it.
    author = next((task.spec for task in reversed(checked) if not task.spec.run), None)
    agent = agent_of(run.options, fix.agent) if fix.agent else None
    like = author if agent and not (agent.harness or agent.model) else None
    writes = fix.writes
    if writes is None and any(task.spec.writes == [] for task in checked):
        writes = []  # Dynamic work may be anywhere, so its fix is dynamic too.
    elif writes is None:
        writes = paths.coarsened(path for task in checked for path in task.writes)
    return plan.Task(
        alias=alias,
        agent=fix.agent or checked[-1].spec.agent,
        harness=like.harness if like else None,
        model=like.model if like else None,
        fallback=like.fallback if like else None,
        mcp=author.mcp if author and agent and agent.mcp is None else None,
        description=description,
        run=fix.run,
        writes=writes,
        queue=checked[-1].spec.queue,
        depends_on=needs,
    )


def hold_back(
    change: Change, task: Task, rechecks: list[Task], soft: bool, what: str = "the re-check"
) -> None:
    """What has not started waits for the whole re-check. What has, is left to end."""
    if task.attempts or task.waived:
        return
    change.session.add_all(
        Dependency(tenant=task.tenant, task_id=task.id, needs_id=one.id, soft=soft)
        for one in rechecks
    )
    needs = [*task.spec.depends_on, *(one.alias for one in rechecks)]
    task.spec = task.spec.model_copy(update={"depends_on": needs})
    task.unmet += len(rechecks)
    # One that was skipped or cancelled stays so, and waits if it is retried.
    if task.status in IDLE and task.status != TaskStatus.PENDING:
        change.ledger.release(task.id)
        change.move(task, TaskStatus.PENDING, f"waits for {what}")
    # An approval is for the work as it stood.
    task.approved_until = None
    for decision in decisions.pending_on(change, task) if task.spec.approval else ():
        if decision.class_ == DecisionClass.APPROVAL:
            decisions.retire(change, decision, f"it waits for {what} first")


def ask(
    change: Change,
    kind: Kind,
    run: Run,
    work: str,
    what: str,
    found: Sequence[Finding],
    checker: Task | None = None,
) -> None:
    """Only a checker's objection can be accepted: a conflict or a red gate cannot be merged."""
    made, caps = cycles(change, run, work), run.options.extension_caps
    choices = {"force": "force another"} if made < caps.ceiling else {}
    choices |= {"accept": "accept the work"} if checker else {}
    choice = ", ".join([*choices.values(), "or stop" if choices else "stop"]).capitalize()
    request = DecisionRequest(
        question=f"{what} {'' if 'force' in choices else 'That is the ceiling. '}{choice}?",
        options=[option for option in kind.rules.options if option.key in (*choices, "stop")],
        context={"cycles": made, "soft_cap": caps.soft, "ceiling": caps.ceiling},
        dedupe_key=work,
    )
    findings: list[JsonValue] = [one.model_dump() for one in found]
    decisions.add(change, kind, request, run, checker, pauses=True, evidence={"findings": findings})


def cycles(change: Change, run: Run, work: str) -> int:
    made = select(func.count()).where(Extension.run_key == run.key, Extension.work == work)
    return change.session.scalar(made) or 0


def _require_a_rationale(_: Session, __: Principal, ___: Decision, answer: Answer) -> None:
    if answer.option == "force" and not answer.rationale:
        raise invalid("`force` needs a rationale.")


_OPTIONS = options(force="Force one more fix cycle", accept="Accept the work as it is", stop=STOP)
CAP = Kind(
    "fix-cap",
    DecisionClass.EXTENSION_CAP,
    ClassRules(options=_OPTIONS),
    _decide,
    _require_a_rationale,
    needs_an_answer=True,
)
