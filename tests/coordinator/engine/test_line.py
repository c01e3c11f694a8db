"""Leases, the line for them, and reservations."""

import pytest

from broker.connection import connect
from broker.leases import Leases
from coordinator.engine.attempts import heartbeat
from coordinator.engine.lifecycle.transaction import changing_task
from coordinator.engine.rules.landings import Ending
from coordinator.features.runs import control
from tests.support.desk import WORKER, task
from wavelease import WaveleaseError
from wavelease.api.report import Outcome
from wavelease.api.wire import Heartbeat


def test_a_grant_is_all_or_nothing_and_the_waiter_says_for_whom(desk):
    first = desk.submit(task("holder", ["src/api"]))
    desk.submit(task("waiter", ["docs", "src"]))
    holder = desk.claim("holder")
    assert desk.claim("waiter") is None
    assert (
        desk.task("waiter").waiting_on == f"waits for a lease: holder in run {first} holds src/api"
    )
    desk.finish(holder)
    assert desk.claim("waiter") is not None


def test_a_whole_repository_task_gets_its_turn_among_narrow_ones(desk):
    desk.submit(task("early"), task("all", ["."]), task("late"))
    early = desk.claim("early")
    assert (desk.claim("all"), desk.claim("late")) == (None, None)
    assert "all is ahead in line" in desk.task("late").waiting_on
    desk.finish(early)
    assert desk.task("late").status == "waiting"
    desk.complete("all")
    assert desk.claim("late") is not None


def test_only_waiters_that_can_be_granted_together_are_woken(desk):
    names = ["all", "a1", "a2", "b1"]
    run = desk.submit(task("all", ["."]), *(task(name, [name[0]]) for name in names[1:]))
    holder, *_ = [desk.claim(name) for name in names]
    desk.finish(holder)
    assert desk.statuses(run) == {"all": "done", "a1": "queued", "a2": "waiting", "b1": "queued"}


def test_a_paused_task_holds_up_nobody_and_keeps_its_age(desk):
    desk.submit(task("holder", ["a"]), task("passer", ["b"]), task("young", ["a"]))
    paused = desk.submit(task("old", ["."]))
    holder = desk.claim("holder")
    desk.claim("old")
    desk.do(control.pause, paused)
    desk.complete("passer")
    desk.claim("young")
    desk.do(control.resume, paused)
    desk.claim("old")
    desk.finish(holder)
    assert (desk.claim("young"), desk.task("old").status) == (None, "queued")


def test_a_task_with_no_live_worker_holds_up_nobody(desk):
    desk.announce(name="g", queues=["gpu"])
    desk.submit(task("holder"), task("all", ["."], queue="gpu"), task("behind"))
    for name in ("holder", "all", "behind"):
        desk.claim(name)
    desk.announce(name="g", slots=0)
    desk.reconciler.tick()
    assert desk.claim("behind") is not None
    assert desk.task("all").waiting_on == "no worker serves queue gpu"


@pytest.mark.parametrize("fault", ["flush", "old snapshot", "rolled back"])
def test_redis_is_rebuilt_from_sql(desk, fault):
    desk.submit(task("first"), task("holder"), task("rival", ["holder"]), task("free"))
    client = desk.redis.client
    desk.claim("first")
    snapshot = {key: client.dump(key) for key in client.keys("wavelease:leases:*")}
    desk.claim("holder")
    if fault == "rolled back":
        with pytest.raises(ZeroDivisionError):  # noqa: PT012, SIM117
            with changing_task(desk.backend, "test", "default", desk.task("rival").task_id) as (
                c,
                t,
            ):
                c.ledger.release(desk.task("holder").task_id)
                c.ledger.ask(t.run, t, ["free"])
                raise ZeroDivisionError
    else:
        client.flushall()
        for key, value in snapshot.items() if fault == "old snapshot" else ():
            client.restore(key, 0, value)
    assert desk.claim("rival") is None
    assert desk.claim("free") is not None


def test_with_redis_away_a_claim_is_refused_and_stores_nothing(desk, tmp_path):
    desk.submit(task("a"))
    desk.backend.leases = Leases(connect(f"unix://{tmp_path}/nobody"))
    with pytest.raises(WaveleaseError, match="Redis is not available"):
        desk.claim("a")
    assert desk.task("a").attempts == []


def test_checkers_and_shared_paths_take_no_lease(desk):
    desk.submit(task("all", ["."]))
    desk.submit(task("look", ["."], agent="explore"), task("lock", ["x.lock"]), shared=["x.lock"])
    assert all(desk.claim(name) for name in ("all", "look", "lock"))


@pytest.mark.parametrize(
    ("writes", "options", "excludes"),
    [(None, {}, False), (["."], {}, True), (["."], {"lease_scope": "branch"}, False)],
)
def test_the_scope_is_the_branch_when_no_task_declares_writes(
    desk, repo, writes, options, excludes
):
    for alias in "ab":
        desk.submit({"alias": alias, "run": "true", "writes": writes}, repo=repo, **options)
    desk.claim("a")
    assert (desk.claim("b") is None) == excludes


def test_a_running_attempt_bypasses_the_line_but_not_a_holder(desk):
    desk.submit(task("dynamic", []), task("holder"), task("all", ["."]))
    dynamic = desk.claim("dynamic")
    desk.claim("holder")
    desk.claim("all")
    assert desk.manage_paths(dynamic, "acquire", "src").paths == ["src"]
    refused = desk.manage_paths(dynamic, "acquire", "docs", "holder/x")
    assert (refused.granted, refused.paths) == (False, ["src"])
    assert (refused.held_by.held_path, refused.held_by.requested_path) == ("holder", "holder/x")


def test_releasing_a_changed_path_takes_effect_at_landing(desk):
    desk.submit(task("owner", ["kept", "freed"]), task("kept"), task("freed"))
    owner = desk.claim("owner")
    desk.manage_paths(owner, "release")
    beat = Heartbeat(checked={"kept": False, "freed": True})
    desk.do(heartbeat.heartbeat, owner.attempt_id, beat, who=WORKER)
    assert (desk.claim("kept"), bool(desk.claim("freed"))) == (None, True)


def test_two_dynamic_tasks_that_wrote_each_others_paths_both_land(desk, repo):
    run = desk.submit(task("one", []), task("two", []), repo=repo)
    one, two = desk.claim("one"), desk.claim("two")
    desk.manage_paths(one, "acquire", "a")
    desk.manage_paths(two, "acquire", "b")
    desk.finish(one, changed=["a", "b"])
    assert desk.task("one").waiting_on == "waits to land, for a lease: two holds b"
    desk.finish(two, changed=["a", "b"])
    desk.land(one)
    desk.land(two)
    assert desk.report(run).status == "completed"


def test_after_a_conflict_a_dynamic_task_leases_those_files_from_the_start(desk, repo):
    desk.submit(task("a", []), repo=repo)
    attempt = desk.claim("a")
    desk.finish(attempt, changed=["x"])
    desk.land(attempt, Ending(Outcome.DEFERRED, conflicts=("x",)))
    assert desk.task("a").writes == ["x"]


def test_a_reservation_keeps_other_runs_out_until_its_run_ends(desk):
    owner = desk.submit(task("one", ["a"]), task("two", ["b"], after=["one"]), reserve=True)
    desk.submit(task("outsider", ["."]), task("elsewhere"))
    desk.complete("one")
    assert desk.claim("outsider") is None
    assert f"run {owner} has reserved" in desk.task("outsider").waiting_on
    desk.complete("elsewhere")
    desk.complete("two")
    assert desk.claim("outsider") is not None


def test_two_reserving_runs_take_turns(desk):
    desk.submit(task("holder", ["a"]))
    holder = desk.claim("holder")
    first = desk.submit(task("a1", ["a"]), task("b1", ["b"]), reserve=True)
    second = desk.submit(task("b2", ["b"]), task("a2", ["a"]), reserve=True)
    assert desk.claim("b1") is None
    assert "reservation waits for a lease: holder" in desk.task("b1").waiting_on
    desk.finish(holder)
    assert desk.claim("b2") is None
    for name in ("a1", "b1", "b2", "a2"):
        desk.complete(name)
    assert desk.report(first).status == desk.report(second).status == "completed"


def test_a_request_that_would_close_a_cycle_of_reservations_is_refused(desk, repo):
    desk.submit(task("a"), task("wants-b", []), repo=repo, reserve=True)
    desk.submit(task("b"), task("wants-a", []), repo=repo, reserve=True)
    assert desk.complete("wants-b", changed=["b"]).outcome is None
    second = desk.claim("wants-a")
    with pytest.raises(WaveleaseError) as error:
        desk.manage_paths(second, "acquire", "a")
    assert error.value.code == "lease_cycle"
    desk.finish(second, changed=["a"])
    assert "its lease was refused" in desk.task("wants-a").attempts[0].error


def test_a_chain_of_reserving_runs_does_not_starve_a_task(desk):
    desk.submit(task("first"), reserve=True)
    desk.submit(task("all", ["."]))
    assert desk.claim("all") is None
    desk.submit(task("second"), reserve=True)
    assert desk.claim("second") is None
    for name in ("first", "all", "second"):
        desk.complete(name)


@pytest.mark.parametrize("writes", [(None, ["n"]), (["n"], None)])
def test_runs_on_one_branch_share_a_scope_whichever_came_first(desk, repo, writes):
    for alias, paths in zip("ab", writes, strict=True):
        desk.submit({"alias": alias, "run": "true", "writes": paths}, repo=repo, branch="work")
    assert (bool(desk.claim("a")), desk.claim("b")) == (True, None)
