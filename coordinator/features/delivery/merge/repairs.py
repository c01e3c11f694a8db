"""Fix cycles for what a delivery meets: a conflict, a red gate, a failed check, a request."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from coordinator.engine.core import decisions
from coordinator.engine.core.change import Change
from coordinator.engine.core.queries import has_task
from coordinator.engine.lifecycle import endings, steering
from coordinator.engine.rules.states import IDLE, LIVE
from coordinator.features.delivery.state import records, tasks
from coordinator.features.delivery.state.messages import Waits
from coordinator.features.fixes import cycles as fixes
from coordinator.features.fixes.authors import go_back_to_the_author
from coordinator.features.fixes.checked_work import Graph
from coordinator.features.runs import retries
from coordinator.store.tables import Decision, Delivery, Extension, Given, Purpose, Run
from wavelease.api.decisions import Answer
from wavelease.api.report import Finding, RunStatus
from wavelease.api.wire import MAX_FINDING, MAX_FINDINGS
from wavelease.base import paths
from wavelease.base.text import counted, cut, storable

# All of a delivery's cycles count against one cap.
WORK = "delivery"


@dataclass(frozen=True)
class Trouble:
    what: str
    """Directors read this, so it holds nothing that an agent wrote."""
    job: str
    """What the fixer is told to do."""
    given: Given
    paths: Sequence[str] = ()
    """What the fixer must lease, beside what the run's tasks wrote."""


def findings(*found: tuple[str, str]) -> list[Finding]:
    """From pairs of who said it, and what."""
    return [
        Finding(severity="P1", checker=storable(who), text=cut(text, MAX_FINDING))
        for who, text in found[:MAX_FINDINGS]
    ]


def begin(change: Change, delivery: Delivery, trouble: Trouble) -> Waits:
    """The reply has no reason if a cycle was appended."""
    run = delivery.run
    records.leave_queue(change, delivery, trouble.what)
    authors = Graph.of(change.session, run).implementers
    can_fix = any(not t.spec.run for t in authors) if run.options.fix is None else run.options.fix
    if not (can_fix and authors):
        return fail(change, delivery, f"{trouble.what}, and the plan names no `fix`")
    cycles = fixes.cycles(change, run, WORK)
    if cycles >= run.options.extension_caps.soft and not delivery.forced_because:
        question = f"Run {run.run_id} cannot be delivered after {counted(cycles, 'fix cycle')}"
        with retries.reopened(change, run, "by its delivery"):
            fixes.ask(
                change, CAP, run, WORK, f"{question}: {trouble.what}.", trouble.given.findings
            )
        steering.update_pause(change, run)
        return Waits(trouble.what, for_a_person=True)

    spec = fixes.fix_task(run, authors, f"fix-delivery-{cycles + 1}", trouble.job, [])
    if spec.writes:
        spec.writes = paths.coarsened([*spec.writes, *trouble.paths])
    task = tasks.append(change, run, Purpose.REPAIR, spec, trouble.given)
    go_back_to_the_author(change, task, authors)
    forced, delivery.forced_because = delivery.forced_because, None
    change.session.add(
        Extension(tenant=run.tenant, run_key=run.key, work=WORK, forced_because=forced)
    )
    change.record(run, "delivery.fixing", f"fix cycle {cycles + 1}, {task.alias}: {trouble.what}")
    return Waits()


def fail(change: Change, delivery: Delivery, why: str) -> Waits:
    run = delivery.run
    if has_task(change.session, run, (*IDLE, *LIVE)):
        return Waits(f"{why}; it fails when its gate has ended")
    with retries.reopened(change, run, "by its delivery"):
        pass
    endings.end_run(change, run, RunStatus.FAILED)
    return Waits(why, for_a_person=True)


def drop_question(change: Change, run: Run) -> None:
    """A person may have put it right by hand, in place of answering."""
    for decision in decisions.unanswered(change, run):
        if decision.pauses and decision.dedupe_key == WORK:
            decisions.retire(change, decision, "the commit has changed")
            steering.update_pause(change, run)


def _decide(change: Change, decision: Decision, answer: Answer) -> None:
    assert decision.run is not None
    if answer.option == "stop":
        steering.stop_as_answered(change, decision)
    elif delivery := records.of(change.session, decision.run):
        delivery.forced_because = answer.rationale


CAP = replace(fixes.CAP, name="repair-cap", apply=_decide)
