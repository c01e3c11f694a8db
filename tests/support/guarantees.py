"""Checks, after each test that touches a run, what must hold whatever the test did."""

from collections import Counter
from itertools import combinations

from sqlalchemy import select

from coordinator.engine.rules.states import LIVE, OPEN_RUN
from coordinator.store.tables import (
    Attempt,
    Decision,
    DeliveryStep,
    Dependency,
    Lease,
    LeaseState,
    Run,
    Task,
)
from wavelease.api.report import Outcome, TaskStatus


def overlap(ours, theirs):
    """Written apart from the product's own path code."""
    stems = [["/" if p == "." else f"/{p}/" for p in paths] for paths in (ours, theirs)]
    return any(a.startswith(b) or b.startswith(a) for a in stems[0] for b in stems[1])


def check_guarantees(database):
    with database.read() as session:
        runs, tasks, attempts, leases, edges = (
            session.scalars(select(table)).all()
            for table in (Run, Task, Attempt, Lease, Dependency)
        )
        theirs = {task.id: [] for task in tasks}
        for attempt in sorted(attempts, key=lambda attempt: attempt.number):
            theirs[attempt.task_id].append(attempt)

        for task in tasks:
            assert [a.number for a in theirs[task.id]] == list(range(1, task.attempts + 1))
            assert sum(a.outcome is None for a in theirs[task.id]) == (task.status in LIVE)
            assert task.run.status in OPEN_RUN or task.status not in LIVE
            if task.commit:
                assert sum(a.outcome == Outcome.SUCCEEDED for a in theirs[task.id]) == 1

        for edge in edges:
            before = session.get(Task, edge.needs_id)
            assert edge.met or not theirs[edge.task_id]
            if theirs[edge.task_id] and not edge.soft and not before.waived:
                assert before.status == TaskStatus.DONE
                if not before.spec.for_each:  # That has no attempts: its tasks do.
                    assert theirs[before.id][-1].ended_at <= theirs[edge.task_id][0].started_at

        for task in (task for task in tasks if task.published is None):
            run = task.run
            assert run.status == "paused" or run.awaits_reservation or run.out_of_budget
        unmet = Counter(edge.task_id for edge in edges if not edge.met)
        for task in tasks:
            assert task.unmet == unmet[task.id]
            assert task.spent_usd == sum(attempt.spent_usd for attempt in theirs[task.id])
        for run in runs:
            assert run.spent_usd == sum(task.spent_usd for task in tasks if task.run is run)

            running = [a for a in attempts if a.deadline and a.task.run is run]
            assert run.running == len(running)
            assert run.held_usd == sum(max((a.allowed_usd or 0) - a.spent_usd, 0) for a in running)
        for step in session.scalars(
            select(DeliveryStep).where(DeliveryStep.approval_id.is_not(None))
        ):
            approval = session.get(Decision, step.approval_id)
            assert (approval.answer.option, approval.context["action"]) == ("approve", step.action)
            assert approval.closed_by.startswith("human:")
        for task in tasks:
            if task.purpose == "deploy":
                steps = select(DeliveryStep).filter_by(run_key=task.run_key, action="deploy")
                assert len(session.scalars(steps).all()) == task.attempts

        held = [lease for lease in leases if lease.state == LeaseState.HELD]
        for one, other in combinations(held, 2):
            own_reservation = one.run_key == other.run_key and not (one.task and other.task)
            if one.scope_id == other.scope_id and not own_reservation:
                assert not overlap(one.paths, other.paths)
        for task in (lease.task for lease in held if lease.task and lease.task.status not in LIVE):
            assert theirs[task.id][-1].worker.startswith("human:")  # It was taken over.
            assert task.status in ("blocked", "queued")
        assert {lease.run_key for lease in leases} <= {r.key for r in runs if r.status in OPEN_RUN}
