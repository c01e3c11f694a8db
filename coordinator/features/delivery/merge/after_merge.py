"""Records a merge, and sees the run through its deployment to its end."""

from coordinator.engine.core import decisions
from coordinator.engine.core.change import Change
from coordinator.engine.core.queries import tasks_of
from coordinator.engine.lifecycle import steering
from coordinator.engine.rules.states import OPEN_RUN, UNDONE
from coordinator.features.delivery.state import obstacles, records, tasks
from coordinator.features.delivery.state.messages import Waits
from coordinator.features.notifications import outbox
from coordinator.store.tables import Delivery, Given, Purpose, Task
from wavelease.api.delivery import Stage
from wavelease.api.report import RunStatus, TaskStatus
from wavelease.plan import model as plan


def merged(change: Change, delivery: Delivery, commit: str, quietly: bool = False) -> Waits:
    run = delivery.run
    delivery.merged_commit, delivery.merged_at = commit, change.now
    for decision in decisions.unanswered(change, run):
        if decision is delivery.approval or (decision.pauses and not decision.task_id):
            decisions.retire(change, decision, "the run has been merged")
    for task in tasks_of(change.session, run, UNDONE):
        task.waived = True  # A retry would land it on a branch that goes nowhere any more.
    steering.update_pause(change, run)
    obstacles.follow(change, delivery, None)
    words = f"merged into {delivery.target} of {records.place(delivery)} as {commit[:10]}"
    records.move(change, delivery, Stage.MERGED, words, quietly)
    if not quietly:
        records.wake_queue(change, delivery)
    outbox.tell(change, "run.merged", run)
    return deploy(change, delivery)


def deploy(change: Change, delivery: Delivery) -> Waits:
    run, wanted = delivery.run, delivery.run.options.deploy
    if wanted and (run.cancelling or run.status not in (*OPEN_RUN, RunStatus.COMPLETED)):
        if run.cancelling:
            change.moved_runs[run] = change.actor
        return Waits("it is not deployed; `wavelease retry` goes on", for_a_person=True)
    if wanted:
        theirs = [_task(change, delivery, Purpose.DEPLOY, wanted.run, [])]
        if wanted.verify:
            theirs.append(_task(change, delivery, Purpose.VERIFY, wanted.verify, [theirs[0].alias]))
        if not all(task.status == TaskStatus.DONE or task.waived for task in theirs):
            return Waits()
        outbox.tell(change, "run.deployed", run)
    records.move(change, delivery, Stage.DELIVERED, "is deployed" if wanted else "is delivered")
    change.moved_runs[run] = change.actor
    return Waits()


def _task(
    change: Change, delivery: Delivery, purpose: Purpose, command: str, needs: list[str]
) -> Task:
    run, wanted = delivery.run, delivery.run.options.deploy
    assert wanted is not None
    if found := tasks.added_for(change, run, purpose):
        return found[0]
    deploys = purpose == Purpose.DEPLOY
    spec = plan.Task(
        alias=purpose,
        agent="deployer" if deploys else "tester",
        run=command,
        depends_on=needs,
        approval=deploys,
        queue=wanted.queue,
        timeout=wanted.timeout,
    )
    return tasks.append(change, run, purpose, spec, Given(commit=delivery.merged_commit))
