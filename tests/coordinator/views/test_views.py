"""Metrics, the audit log and the list of workers."""

from dataclasses import replace

import pytest
from prometheus_client import CollectorRegistry
from sqlalchemy import select

from coordinator.engine.attempts import heartbeat
from coordinator.engine.core import dispatch, jobs
from coordinator.features import limits
from coordinator.features.hosted import tasks as hosted
from coordinator.features.runs import control
from coordinator.paging import Window
from coordinator.store.tables import Job, JobKind, Task
from coordinator.views import audit, board, logs, queues
from coordinator.views.metrics import MOST_QUEUES, OTHER_QUEUES, Metrics
from tests.support.desk import HUMAN, WORKER, task
from wavelease.api import wire
from wavelease.api.directing import Limits


def scrape(desk):
    registry = CollectorRegistry()
    registry.register(Metrics(desk.backend))
    samples = (sample for family in registry.collect() for sample in family.samples)
    return {
        (one.name.removeprefix("wavelease_"), *list(one.labels.values())[1:]): one.value
        for one in samples
    }


def test_the_metrics_tell_how_the_fleet_stands(desk):
    idle = scrape(desk)
    assert {key for key, value in idle.items() if value} == {
        ("ready",),
        ("worker_slots", "default"),
    }

    desk.submit(task("lost"))
    desk.claim("lost")
    desk.age(20)
    desk.submit(task("a"), task("b", ["a"]), task("c", queue="gpu"), task("d", approval=True))
    desk.use(desk.claim("a"), usd=1.5)
    desk.claim("b")
    desk.do(control.pause, desk.submit(task("paused")))
    desk.do(hosted.claim, desk.submit(task("mine"), task("next"), dispatch="host"), "mine")
    desk.settle()
    busy = scrape(desk)
    assert busy.pop(("lease_wait_seconds",)) > 0
    assert busy.pop(("policy_lag_seconds",)) > 0
    assert {key: value for key, value in busy.items() if value != idle.get(key, 0)} == {
        ("backlog_tasks", "default"): 1,
        ("backlog_tasks", "gpu"): 1,
        ("running_tasks", "default"): 1,
        ("wanted_slots", "default"): 2,
        ("wanted_slots", "gpu"): 1,
        ("open_runs", "running"): 3,
        ("open_runs", "paused"): 1,
        ("lease_waiters",): 1,
        ("open_decisions", "normal"): 1,
        ("recent_attempts", "lost"): 1,
        ("month_spend_dollars",): 1.5,
    }


def test_plans_cannot_make_labels_without_bound(desk):
    desk.submit(*(task(f"t{number}", queue=f"q{number}") for number in range(100)))
    backlog = {key[1]: n for key, n in scrape(desk).items() if key[0] == "backlog_tasks"}
    assert (len(backlog), sum(backlog.values())) == (MOST_QUEUES + 1, 100)
    assert backlog[OTHER_QUEUES] == 100 - (MOST_QUEUES - 1)


def test_the_audit_log_holds_all_of_one_tenants_events(desk):
    run = desk.submit(task("a"))
    desk.do(limits.put, None, Limits(running=3))
    desk.complete("a")
    first = desk.do(audit.list_events, None, "1h", Window(limit=2))
    events = first.items + desk.do(audit.list_events, None, None, Window(first.next)).items
    assert [(e.task, e.kind) for e in events if e.run_id == run] == desk.history(run)
    assert [e.actor for e in events if e.run_id is None] == ["human:ada"]
    stranger = replace(HUMAN, tenant="other")
    assert desk.do(audit.list_events, None, None, Window(), who=stranger).items == []


def test_a_worker_is_listed_with_what_it_runs(desk):
    desk.submit(task("a"), task("b"))
    desk.claim("a")
    (worker,) = desk.do(queues.list_workers, Window()).items
    assert (worker.running, worker.slots) == (1, 100)


def test_the_board_is_paged_with_the_working_runs_first(desk):
    runs = [desk.submit(task(f"t{n}")) for n in range(5)]
    desk.claim("t3")

    first = desk.do(board.board, None, Window(limit=3))
    second = desk.do(board.board, None, Window(limit=3, after=first.next))

    assert [one.run_id for one in first.runs + second.runs] == [runs[n] for n in (3, 0, 1, 2, 4)]
    assert (first.open_runs, second.next) == (5, None)


def test_a_paused_runs_backlog_is_put_aside_and_comes_back_with_it(desk):
    desk.announce(slots=0)
    run = desk.submit(*(task(f"t{n}") for n in range(20)))
    desk.do(control.pause, run)
    desk.announce()

    desk.reconciler.tick()
    assert desk.rows(select(Task.id).where(dispatch.BACKLOG)) == []
    assert scrape(desk)["open_runs", "paused"] == 1

    desk.do(control.resume, run)
    assert set(desk.published()) == {f"t{n}" for n in range(20)}


def test_a_landing_that_is_held_up_is_in_the_metrics(desk, repo):
    desk.submit(task("a"), repo=repo)
    desk.complete("a", changed=["a"])
    (job_id,) = desk.rows(select(Job.id).filter_by(kind=JobKind.LAND))

    jobs.postpone(desk.backend, jobs.take(desk.backend, job_id), "the remote is away")

    measured = scrape(desk)
    assert (measured["held_up_jobs",], measured["held_up_seconds",] > 0) == (1, True)


@pytest.mark.parametrize(("size", "chunks", "reads"), [(10, 40, 1), (500_000, 8, 2)])
def test_a_log_is_read_in_pieces_of_a_size_however_it_was_sent(desk, size, chunks, reads):
    run = desk.submit(task("a"))
    attempt_id, pieces = desk.claim("a").attempt_id, []
    for number in range(chunks):
        news = wire.Heartbeat(log_offset=number * size, log="x" * size)
        desk.do(heartbeat.heartbeat, attempt_id, news, who=WORKER)

    while text := desk.do(logs.read, run, "a", None, sum(pieces)).text:
        pieces.append(len(text))

    assert (sum(pieces), len(pieces)) == (size * chunks, reads)
