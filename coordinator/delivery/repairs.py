"""Fix cycles for what a delivery meets: a conflict, a red gate, a failed check, a request."""

from collections.abc import Sequence
from dataclasses import dataclass

from coordinator.decisions import records as decisions
from coordinator.delivery import records, tasks
from coordinator.delivery.sight import Waits
from coordinator.policy import fixes
from coordinator.policy.checked_work import Graph
from coordinator.runs import endings, revival, steering
from coordinator.runs.change import Change
from coordinator.runs.queries import has_task
from coordinator.runs.states import IDLE, LIVE
from coordinator.store.tables import Delivery, Extension, Given, Purpose, Run
from wavelease import paths
from wavelease.report import Finding, RunStatus
from wavelease.text import counted, cut, storable
from wavelease.wire import MAX_FINDING, MAX_FINDINGS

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
        with revival.reopened(change, run, "by its delivery"):
            fixes.ask(change, run, WORK, f"{question}: {trouble.what}.", trouble.given.findings)
        steering.update_pause(change, run)
        return Waits(trouble.what, for_a_person=True)

    spec = fixes.fix_task(run, authors, f"fix-delivery-{cycles + 1}", trouble.job, [])
    if spec.writes:
        spec.writes = paths.coarsened([*spec.writes, *trouble.paths])
    task = tasks.append(change, run, Purpose.REPAIR, spec, trouble.given)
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
    with revival.reopened(change, run, "by its delivery"):
        pass
    endings.end_run(change, run, RunStatus.FAILED)
    return Waits(why, for_a_person=True)


def drop_question(change: Change, run: Run) -> None:
    """A person may have put it right by hand, in place of answering."""
    for decision in decisions.unanswered(change, run):
        if decision.pauses and decision.dedupe_key == WORK:
            decisions.retire(change, decision, "the commit has changed")
            steering.update_pause(change, run)
