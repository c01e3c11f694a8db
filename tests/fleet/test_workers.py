"""Slots, queues and disks."""

import json
import shutil

import pytest

from tests.support.desk import UNWATCHED, task
from tests.support.fleet import outcomes, ran_on
from tests.support.waiting import until

pytestmark = pytest.mark.slow

QUEUE = "agents.default.default"


def test_thirty_two_slots_start_at_once_on_a_cold_mirror(new_fleet, repo, gates):
    fleet = new_fleet(lost_after=60).start(slots=32)
    tasks = [task(f"t{n}", run=f"echo x > t{n}; {gates.hold('all')}") for n in range(32)]
    run = fleet.submit(*tasks, repo=repo)
    gates.reached("all", times=32)
    gates.release("all")
    report = fleet.settle(run)
    assert all(outcomes(t) == ["succeeded"] for t in report.tasks)
    assert len(repo.landed(report.branch)) == 32


def test_one_slot_and_a_long_queue_see_no_expiry_and_no_duplicate(new_fleet, gates):
    fleet = new_fleet(lost_after=3).start(slots=1)
    run = fleet.submit(task("long", run=gates.hold("long")), *(task(f"t{n}") for n in range(30)))
    gates.reached("long")
    queued = until(lambda: fleet.redis.client.lrange(QUEUE, 0, -1))

    # Acknowledged at once, so no visibility timeout can ever start the long task again.
    assert fleet.redis.client.hlen("unacked") == 0
    # Far longer than an attempt may be silent, or a message missing.
    started = fleet.task(run, "long").attempts[0].started_at
    until(lambda: (fleet.client.workers().items[0].seen_at - started).total_seconds() > 7)
    assert fleet.redis.client.lrange(QUEUE, 0, -1) == queued
    gates.release("long")
    assert all(outcomes(t) == ["succeeded"] for t in fleet.settle(run).tasks)
    assert len(gates.arrivals("long")) == 1


def test_an_idle_worker_takes_the_next_task_and_a_duplicate_harms_nothing(new_fleet, gates):
    fleet = new_fleet().start(slots=1)
    busy = fleet.submit(task("busy", run=gates.hold("busy")))
    gates.reached("busy")
    run = fleet.submit(task("next", run=gates.hold("next")))
    message = json.loads(until(lambda: fleet.redis.client.lindex(QUEUE, 0)))
    idle = fleet.start_worker(slots=2)
    gates.reached("next")
    for message_id in (message["headers"]["id"], "another-id"):
        message["headers"]["id"] = message_id
        fleet.redis.client.lpush(QUEUE, json.dumps(message))
    assert fleet.run(task("behind-the-duplicates")).status == "completed"
    gates.release("busy", "next")
    (attempt,) = fleet.settle(run).tasks[0].attempts
    assert (attempt.outcome, ran_on(attempt.worker, idle)) == ("succeeded", True)
    assert (fleet.settle(busy).status, len(gates.arrivals("next"))) == ("completed", 1)


def test_a_worker_with_a_full_disk_stops_claiming_and_says_so(new_fleet, tmp_path):
    fleet = new_fleet().start(slots=0)
    more_than_there_is = shutil.disk_usage(tmp_path).total // 2**20 + 1
    fleet.start_worker(queues="big", WAVELEASE_MIN_FREE_MB=str(more_than_there_is))
    run = fleet.submit(task("a", queue="big"))
    assert "no worker serves queue big" in fleet.task(run, "a").waiting_on
    assert "its disk is full" in fleet.task(run, "a").waiting_on
    roomy = fleet.start_worker(queues="default,big")
    assert ran_on(fleet.settle(run).tasks[0].attempts[0].worker, roomy)


def test_disk_use_stays_flat_over_a_hundred_attempts_with_mixed_outcomes(new_fleet, repo):
    fleet = new_fleet(lost_after=60).start(slots=2)
    litter = "head -c 300000 /dev/urandom > litter; mkdir -p ro/x; chmod a-w ro; exit"
    kinds = [
        {"agent": "explore", "run": f"{litter} 0"},
        {"agent": "explore", "run": f"{litter} 1"},
        {"run": "echo $WAVELEASE_TASK > $WAVELEASE_TASK; [ $WAVELEASE_ATTEMPT = 2 ]"},
    ]

    def disk_after(count, name):
        tasks = [task(f"{name}{n}", **kinds[n % 3]) for n in range(count)]
        attempts = sum(len(t.attempts) for t in fleet.run(*tasks, repo=repo, **UNWATCHED).tasks)
        files = (fleet.folder / "home" / "workers").rglob("*")
        return attempts, sum(file.stat().st_size for file in files if file.is_file())

    _, warm = disk_after(6, "warm")
    attempts, size = disk_after(60, "t")
    assert attempts == 100
    assert size - warm < 1_000_000  # The attempts wrote 18 MB.


def test_ignored_files_keep_setup_warm_but_never_pass_between_tenants(new_fleet, repo):
    repo.commit({".gitignore": "cache\n"})
    fleet = new_fleet().start(slots=1)
    plan = {"repo": repo, "setup": "echo x >> cache"}
    chain = task("a"), task("b", after=["a"], run="cat cache")
    assert fleet.run(*chain, **plan).tasks[1].result == "x\nx\n"

    fleet.worker.terminate()
    fleet.worker.wait()
    fleet.switch_tenant("other")
    fleet.start_worker(slots=1)
    assert fleet.run(task("c", run="cat cache"), **plan).tasks[0].result == "x\n"


def test_an_old_run_goes_with_its_refs_and_mirrors_and_its_branch_stays(new_fleet, repo):
    fleet = new_fleet(retention="2s").start()
    report = fleet.run(task("a", run="echo x > a; [ $WAVELEASE_ATTEMPT = 2 ]"), repo=repo)
    assert len(repo.refs()) == 3
    until(lambda: fleet.client.gc() and not fleet.client.runs().items)
    assert (repo.refs(), repo.landed(report.branch)) == ([], ["a"])
    until(lambda: not list(fleet.folder.glob("home/*/*/mirrors/*")))
    assert list(fleet.folder.glob("home/workers/*/slots/*/*")) == []
