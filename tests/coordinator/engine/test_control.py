"""Failure, pause, resume, cancel and retry."""

import pytest

from coordinator.engine.attempts import heartbeat
from coordinator.features.runs import control
from coordinator.features.talking import telling
from tests.support.desk import UNWATCHED, WORKER, task
from wavelease import WaveleaseError
from wavelease.api.wire import Heartbeat


def fail_for_good(desk, alias):
    desk.complete(alias, outcome="failed")
    desk.complete(alias, outcome="failed")


def test_a_failure_skips_dependents_lets_others_go_on_and_retry_revives_both(desk):
    chain = task("bad"), task("child", after=["bad"]), task("grandchild", after=["child"])
    run = desk.submit(*chain, task("other"), **UNWATCHED)
    fail_for_good(desk, "bad")
    assert list(desk.statuses(run).values()) == ["failed", "skipped", "skipped", "queued"]
    assert desk.report(run).status == "running"
    desk.complete("other")
    assert desk.report(run).status == "failed"

    desk.do(telling.retry, run, None)
    assert list(desk.statuses(run).values()) == ["queued", "pending", "pending", "done"]
    desk.complete("bad", outcome="failed")
    for name in ("bad", "child", "grandchild"):
        desk.complete(name)
    assert desk.report(run).status == "completed"


def test_retrying_one_task_leaves_what_needs_another_failure_skipped(desk):
    tasks = task("a"), task("b"), task("of-a", after=["a"]), task("of-both", after=["a", "b"])
    run = desk.submit(*tasks, **UNWATCHED)
    fail_for_good(desk, "a")
    fail_for_good(desk, "b")
    with pytest.raises(WaveleaseError, match="depends on 'a'"):
        desk.do(telling.retry, run, "of-a")
    desk.do(telling.retry, run, "a")
    assert list(desk.statuses(run).values()) == ["queued", "failed", "pending", "skipped"]


def test_a_pause_starts_nothing_new_and_lets_running_attempts_end(desk):
    run = desk.submit(task("running"), task("queued"))
    attempt = desk.claim("running")
    paused = desk.do(control.pause, run)
    assert (paused.pause_reason, paused.settled) == ("manual", False)
    assert desk.claim("queued") is None
    desk.finish(attempt)
    assert desk.report(run).settled
    desk.redis.client.flushall()
    desk.do(control.resume, run)
    assert desk.published() == ["queued"]


def test_cancel_stops_agents_and_waits_for_a_landing(desk, repo):
    tasks = task("landing"), task("running"), task("waiting", ["running"]), task("queued")
    run = desk.submit(*tasks, repo=repo)
    landing, running, _ = (desk.claim(name) for name in ("landing", "running", "waiting"))
    desk.finish(landing, changed=["landing"])
    desk.do(control.cancel, run)
    assert desk.do(heartbeat.heartbeat, running.attempt_id, Heartbeat(), who=WORKER).stop
    assert desk.finish(running, changed=["running"]).outcome == "stopped"
    assert desk.report(run).cancelling
    desk.land(landing)
    assert list(desk.statuses(run).values()) == ["done", "cancelled", "cancelled", "cancelled"]
    assert desk.report(run).status == "cancelled"
    assert desk.task("running").attempts[0].saved_ref


@pytest.mark.parametrize("operation", [control.pause, control.resume, control.cancel])
def test_a_run_that_has_ended_cannot_be_steered(desk, operation):
    run = desk.submit(task("a"))
    desk.complete("a")
    with pytest.raises(WaveleaseError) as error:
        desk.do(operation, run)
    assert error.value.code == "invalid_run_state"


def test_each_change_is_logged_in_order(desk):
    run = desk.submit(task("a"))
    desk.complete("a")
    kinds = [kind for _, kind in desk.history(run)]
    assert kinds == ["run.submitted", "task.running", "task.done", "run.completed"]


def test_an_interruption_does_not_turn_a_pause_by_hand_into_one_that_waiting_lifts(desk):
    run = desk.submit(task("a"))
    reasons = [desk.do(control.pause, run, how).pause_reason for how in (True, False, True)]
    assert reasons == ["interrupted", "manual", "manual"]
    assert desk.do(control.resume, run).status == "running"
