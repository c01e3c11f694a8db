"""Named locks, which tasks of any role take across the tenant."""

from coordinator.features.runs import control
from coordinator.features.status.leases import list_leases
from coordinator.paging import Window
from tests.support.desk import task


def locking(alias, *names, **fields):
    return task(alias, locks=list(names), **fields)


def test_a_lock_excludes_across_scopes_and_roles_and_says_who_has_it(desk):
    first = desk.submit(locking("a", "db"))
    desk.submit({"alias": "b", "agent": "tester", "run": "true", "locks": "db"}, workspace="other")
    holder = desk.claim("a")
    assert desk.claim("b") is None
    assert desk.task("b").waiting_on == f"waits for a lock: a in run {first} holds db"
    shown = [one for one in desk.do(list_leases, Window()).items if one.scope == "locks"]
    assert [(one.task, one.state) for one in shown] == [("a", "held"), ("b", "waiting")]
    desk.finish(holder)
    desk.reconciler.tick()
    assert desk.claim("b")


def test_a_task_that_wants_two_locks_is_not_overtaken(desk):
    desk.submit(locking("a", "x"), locking("both", "y", "x"), locking("later", "y"))
    holder = desk.claim("a")
    assert (desk.claim("both"), desk.claim("later")) == (None, None)
    desk.finish(holder)
    assert (desk.task("both").status, desk.task("later").status) == ("queued", "waiting")
    desk.complete("both")
    assert desk.claim("later")


def test_a_lock_is_held_until_the_change_has_landed(desk, repo):
    desk.submit(locking("a", "numbers"), locking("b", "numbers"), repo=repo)
    holder = desk.claim("a")
    desk.finish(holder, changed=["a"])
    assert desk.claim("b") is None
    desk.land(holder)
    assert desk.claim("b")


def test_a_lost_attempt_frees_its_locks_for_the_next_in_line(desk):
    desk.submit(locking("a", "db"), locking("b", "db"))
    desk.claim("a")
    desk.claim("b")
    desk.age(60)
    assert (desk.claim("a"), bool(desk.claim("b"))) == (None, True)


def test_a_waiter_whose_run_is_paused_holds_up_nobody(desk):
    desk.submit(locking("a", "db"))
    paused = desk.submit(locking("b", "db"))
    desk.submit(locking("c", "db"))
    holder = desk.claim("a")
    assert (desk.claim("b"), desk.claim("c")) == (None, None)
    desk.do(control.pause, paused)
    desk.finish(holder)
    assert desk.claim("c")


def test_a_task_behind_a_reservation_does_not_keep_that_run_from_the_lock(desk):
    desk.submit(locking("reserver", "db", writes=["src"]), reserve=True)
    desk.submit(locking("outsider", "db", writes=["src"]))
    assert desk.claim("outsider") is None
    assert desk.claim("reserver")


def test_a_task_that_waits_to_land_behind_a_reservation_gives_its_locks_up(desk, repo):
    desk.submit(locking("dynamic", "db", writes=[]), repo=repo, branch="feature")
    holder = desk.claim("dynamic")
    desk.submit(locking("reserver", "db", writes=["f"]), repo=repo, branch="feature", reserve=True)
    assert desk.claim("reserver") is None
    desk.finish(holder, changed=["f"])
    assert desk.claim("reserver")
