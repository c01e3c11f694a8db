"""Hosted runs: their place among the leases, and what happens when their driver goes away."""

from dataclasses import replace
from datetime import timedelta

import pytest
from sqlalchemy import select

from coordinator.access.principal import Principal
from coordinator.features.hosted import driver, interruptions
from coordinator.features.hosted import tasks as hosted
from coordinator.features.runs import control, extensions
from coordinator.store.tables import Lease, Run
from coordinator.views import board, reports
from tests.support.desk import HUMAN, SERVICE, task
from wavelease import WaveleaseError
from wavelease.api.wire import CleanupRequest, ExtendRequest, SubtaskRequest

HOUR = 3600
MEMORY = {"agent": "memory"}
TESTER = {"agent": "tester"}


def host(desk, *tasks, **options):
    return desk.submit(*tasks, dispatch="host", **options)


def claim(desk, run, alias):
    return desk.do(hosted.claim, run, alias)


def do(desk, run, alias, result="done", success=True):
    assert claim(desk, run, alias).status == "running"
    return desk.do(hosted.submit_result, run, alias, result, success)


def ready(desk, run):
    return [one.alias for one in desk.do(hosted.ready, run)]


def idle(desk, seconds):
    with desk.backend.database.write() as session:
        for run in session.scalars(select(Run).where(Run.active_at.is_not(None))):
            run.active_at -= timedelta(seconds=seconds)
    desk.age(seconds)


def test_nothing_is_published_or_lost_for_want_of_a_heartbeat(desk):
    run = host(desk, task("a"), task("b"))
    claim(desk, run, "a")
    desk.age(HOUR)
    assert (desk.published(), desk.claim("b")) == ([], None)
    assert desk.statuses(run) == {"a": "running", "b": "pending"}


def test_a_quiet_driver_shows_as_stalled_and_then_loses_its_leases(desk):
    run = host(desk, task("a"), task("notes", after=["a"], **MEMORY))
    claim(desk, run, "a")
    desk.submit(task("theirs", ["a"]))
    assert desk.claim("theirs") is None
    idle(desk, HOUR)
    assert "quiet for 1h" in desk.do(board.rollup, run).stalled[0].reason
    assert (desk.task("a").stalled, desk.report(run).interrupted) == (True, False)

    idle(desk, HOUR)
    assert desk.report(run).interrupted
    theirs = desk.claim("theirs")
    with pytest.raises(WaveleaseError, match="Call manage_runs with resume"):
        desk.do(hosted.submit_result, run, "a", "late", True)
    assert desk.do(interruptions.resume, run).reset_task_ids == [desk.task("a").task_id]
    assert claim(desk, run, "a").held_by.held_path == "a"
    desk.finish(theirs)
    assert claim(desk, run, "a").lease.paths == ["a"]
    assert desk.do(board.rollup, run).stalled == []


def test_loose_subtasks_count_as_activity_and_reads_do_not(desk):
    busy, read = host(desk, task("a")), host(desk, task("b"))
    idle(desk, 1.5 * HOUR)
    desk.do(hosted.track_subtask, busy, SubtaskRequest(label="search"))
    desk.do(hosted.ready, read)
    desk.do(hosted.get_context, read, "b")
    desk.do(reports.report, read)
    idle(desk, HOUR)
    assert [desk.report(run).interrupted for run in (busy, read)] == [False, True]


def test_cleanup_archives_only_abandoned_hosted_runs(desk):
    old, in_the_fleet = host(desk, task("a"), task("b")), desk.submit(task("c"))
    do(desk, old, "a", "kept")
    claim(desk, old, "b")
    idle(desk, HOUR)
    live = host(desk, task("d"))
    assert desk.do(interruptions.cleanup, CleanupRequest(dry_run=True)).runs == [old]
    assert desk.task("b").status == "running"
    for named, why in ((live, "is live"), (in_the_fleet, "done by workers")):
        with pytest.raises(WaveleaseError, match=why):
            desk.do(interruptions.cleanup, CleanupRequest(run_id=named))
    stranger = replace(HUMAN, tenant="other")
    assert desk.do(interruptions.cleanup, CleanupRequest(), who=stranger).runs == []

    assert desk.do(interruptions.cleanup, CleanupRequest(), who=SERVICE).runs == [old]
    assert desk.statuses(old) == {"a": "done", "b": "cancelled"}
    assert (desk.task("a").result, desk.rows(select(Lease))) == ("kept", [])
    assert [desk.report(run).status for run in (old, live)] == ["cancelled", "running"]


def test_repo_picks_another_repository_and_there_a_live_run_is_refused(desk, repo, tmp_path):
    other = type(repo).create(tmp_path / "other")
    here, there = host(desk, task("a"), repo=repo), host(desk, task("b"), repo=other)
    elsewhere = CleanupRequest(repo=str(other))
    with pytest.raises(WaveleaseError, match="is live"):
        desk.do(interruptions.finalize, there, elsewhere)
    idle(desk, HOUR)
    with pytest.raises(WaveleaseError, match="another repository"):
        desk.do(interruptions.finalize, here, elsewhere)
    assert desk.do(interruptions.cleanup, elsewhere).runs == [there]


def test_finalize_cancels_what_is_unfinished_and_keeps_results(desk):
    run = host(desk, task("a"), task("b"), task("c"), task("d", after=["b"]))
    do(desk, run, "a", "kept")
    do(desk, run, "b", "broken", success=False)
    claim(desk, run, "c")
    for _ in range(2):
        assert desk.do(interruptions.finalize, run).status == "failed"
    assert list(desk.statuses(run).values()) == ["done", "failed", "cancelled", "cancelled"]
    assert [desk.task(alias).result for alias in "ab"] == ["kept", "broken"]


def test_a_memory_task_frees_the_reservation_even_when_it_fails(desk):
    run = host(desk, task("a"), task("notes", after=["a"], **MEMORY), task("b"))
    do(desk, run, "a")
    desk.submit(task("theirs", ["a"]))
    assert desk.claim("theirs") is None
    do(desk, run, "notes", success=False)
    assert desk.claim("theirs")


def test_without_a_memory_task_nothing_is_reserved(desk):
    run = host(desk, task("a"), task("b"))
    do(desk, run, "a")
    desk.submit(task("theirs", ["a", "b"]))
    assert desk.claim("theirs")


def test_a_driver_that_asks_once_holds_up_nobody(desk):
    desk.submit(task("first", ["src/a"]), task("second", ["src/b"]))
    desk.claim("first")
    assert claim(desk, host(desk, task("wide", ["src"])), "wide").blocked
    assert desk.claim("second")


def test_a_driver_that_keeps_asking_gets_its_turn(desk):
    desk.submit(*(task(alias, [f"src/{alias}"]) for alias in ("first", "second", "third")))
    first = desk.claim("first")
    run = host(desk, task("wide", ["src"]))
    assert all(claim(desk, run, "wide").blocked for _ in range(2))
    assert desk.claim("second") is None
    desk.finish(first)
    assert desk.claim("third") is None
    assert claim(desk, run, "wide").status == "running"


def test_a_driver_that_stops_asking_loses_its_place(desk):
    desk.submit(task("first", ["src/a"]), task("second", ["src/b"]))
    desk.claim("first")
    run = host(desk, task("wide", ["src"]))
    assert all(claim(desk, run, "wide").blocked for _ in range(2))
    assert desk.claim("second") is None
    desk.age(31)
    assert desk.claim("second")


def test_what_needed_a_failed_task_waits_for_the_extension(desk):
    run = host(desk, task("a"), task("check", after=["a"], **TESTER), task("ship", after=["check"]))
    do(desk, run, "a")
    do(desk, run, "check", success=False)
    desk.settle()
    assert (ready(desk, run), desk.report(run).status) == ([], "running")
    again = [task("fix", ["a"]), task("recheck", after=["fix"], **TESTER)]
    desk.do(extensions.extend, run, ExtendRequest(tasks=again, after=["check"]))
    for alias in ("fix", "recheck", "ship"):
        assert ready(desk, run) == [alias]
        do(desk, run, alias)
    assert desk.report(run).status == "completed"


def test_a_result_can_be_sent_twice_but_not_changed(desk):
    run = host(desk, task("a"))
    first = do(desk, run, "a", "nul\0here")
    assert desk.do(hosted.submit_result, run, "a", "nul\0here", True) == first
    with pytest.raises(WaveleaseError, match="is done"):
        desk.do(hosted.submit_result, run, "a", "other", True)


def test_a_result_must_fit_its_schema(desk):
    schema = {"type": "object", "required": ["count"]}
    run = host(desk, {"alias": "a", "description": "Count.", "writes": [], "schema": schema})
    with pytest.raises(WaveleaseError, match=r"Nothing was submitted.*count"):
        do(desk, run, "a", "{}")
    assert desk.do(hosted.submit_result, run, "a", '{"count": 1}', True).status == "done"


def test_a_hosted_task_waits_for_its_approval(desk):
    run = host(desk, task("a", approval=True))
    desk.settle()
    assert "approval" in claim(desk, run, "a").reason
    desk.answer("approve")
    do(desk, run, "a")


def test_cancelling_needs_no_driver(desk):
    run = host(desk, task("a"))
    claim(desk, run, "a")
    assert (
        desk.do(control.cancel, run, who=Principal("default", "director", "d")).status
        == "cancelled"
    )
    with pytest.raises(WaveleaseError, match="is cancelled"):
        desk.do(hosted.submit_result, run, "a", "late", True)


def test_a_run_that_has_ended_never_shows_as_stalled(desk):
    repeated, told = host(desk, task("a")), host(desk, task("b"))
    do(desk, repeated, "a")
    desk.do(hosted.submit_result, repeated, "a", "done", True)
    do(desk, told, "b")
    desk.do(hosted.track_subtask, told, SubtaskRequest(label="search", status="completed"))
    idle(desk, HOUR)
    assert [desk.do(board.rollup, run).stalled for run in (repeated, told)] == [[], []]


def test_an_extension_may_not_wait_for_what_its_failure_holds_up(desk):
    run = host(desk, task("a"), task("b", after=["a"]), task("c", after=["b"]))
    do(desk, run, "a", success=False)
    with pytest.raises(WaveleaseError, match="'b' waits for the failed 'a'"):
        desk.do(extensions.extend, run, ExtendRequest(tasks=[task("fix")], after=["a", "c"]))
    request = ExtendRequest(tasks=[task("fix")], after=["a"])
    assert desk.do(extensions.extend, run, request).extensions_used == 1
    assert ready(desk, run) == ["fix"]


def test_what_needed_a_failed_task_waits_for_each_extension_behind_it(desk):
    run = host(desk, task("a"), task("ship", after=["a"]))
    do(desk, run, "a", success=False)
    for alias in ("one", "two"):
        desk.do(extensions.extend, run, ExtendRequest(tasks=[task(alias)], after=["a"]))
    do(desk, run, "one")
    assert ready(desk, run) == ["two"]
    do(desk, run, "two")
    assert ready(desk, run) == ["ship"]


def test_a_memory_task_that_is_rejected_frees_the_reservation_too(desk):
    run = host(desk, task("a"), task("notes", after=["a"], approval=True, **MEMORY))
    do(desk, run, "a")
    desk.answer("reject")
    desk.submit(task("theirs", ["a"]))
    assert desk.claim("theirs")


def test_to_resume_or_finalize_one_of_two_runs_it_must_be_named(desk):
    left = host(desk, task("a"))
    idle(desk, 3 * HOUR)
    live, caller = host(desk, task("b")), driver.Driver(HUMAN)
    assert driver.which_run(desk.backend, caller, None) == live
    with pytest.raises(WaveleaseError, match=f"{live}.*{left}"):
        driver.which_run(desk.backend, caller, None, recovering=True)
