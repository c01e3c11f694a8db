"""Any part may be killed or frozen, and Redis may lose everything."""

import shutil
from datetime import UTC, datetime

import psutil
import pytest
from sqlalchemy import select

from coordinator.store.tables import Attempt
from tests.support.desk import task
from tests.support.fleet import freeze, kill, outcomes, ran_on, thaw
from tests.support.waiting import Gates, alive, until

pytestmark = pytest.mark.slow


def git_that(folder, script):
    """A PATH whose git runs `script` in place of a landing's push. "$@" is the real push."""
    shim = folder / "shim" / "git"
    shim.parent.mkdir()
    shim.write_text(
        f'#!/bin/sh\nset -- {shutil.which("git")} "$@"\n'
        f'case "$*" in *" push "*refs/wavelease/landed/*) {script};; *) exec "$@";; esac\n'
    )
    shim.chmod(0o755)
    return f"{shim.parent}:/usr/bin:/bin"


def counting_plan(gates):
    """Eight tasks that contend for one file, and four that do not; one of each is held."""
    add_one = "echo $(($(cat counter) + 1)) > counter"
    return [
        task("c0", ["counter"], run=add_one),
        task("c1", ["counter"], after=["c0"], run=f"{gates.hold('counter')}; {add_one}"),
        *(task(f"c{n}", ["counter"], after=["c0"], run=add_one) for n in range(2, 8)),
        task("f0", run=f"{gates.hold('file')}; echo x > f0"),
        *(task(f"f{n}", after=[f"f{n - 1}"], run=f"echo x > f{n}") for n in range(1, 4)),
    ]


@pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)  # The drill has PostgreSQL.
def test_a_run_completes_with_one_commit_per_task(new_fleet, database_url, repo, tmp_path):
    repo.commit({"counter": "0\n"})
    fleet = new_fleet(database_url, lost_after=6).start()
    for victim in ("flush", "redis", "policy", "coordinator", "worker"):
        print(f"the victim is: {victim}")
        run_through_a_crash(fleet, repo, Gates(tmp_path / f"gates-{victim}"), victim)


def run_through_a_crash(fleet, repo, gates, victim):
    tasks = counting_plan(gates)
    run = fleet.submit(*tasks, repo=repo)
    gates.reached("counter")
    gates.reached("file")
    if victim == "flush":
        fleet.redis.client.flushall()
    elif victim == "redis":
        fleet.redis.kill()
    else:
        kill(getattr(fleet, victim))
    gates.release("counter", "file")
    if victim == "policy":
        fleet.reaches(run, "c1", "landing")
        fleet.redis.client.flushall()
    if victim != "flush":
        fleet.redis.start() if victim == "redis" else getattr(fleet, f"start_{victim}")()

    report = fleet.settle(run)
    assert report.status == "completed"
    assert sorted(repo.landed(report.branch)) == [one["alias"] for one in tasks]
    assert repo.read(report.branch, "counter") == "8"
    if victim != "worker":
        assert len(gates.arrivals("counter")) == 1


def test_a_killed_workers_agents_die_and_its_task_restarts_within_20_s(new_fleet, gates):
    """With the default settings. The deadline is the product's clock, so load does not move it."""
    fleet = new_fleet().start(slots=1)
    run = fleet.submit(task("a", run=gates.detach("stubborn") + gates.hold("a"), max_attempts=1))
    agent, stubborn = gates.reached("a"), gates.reached("stubborn")
    fleet.start_worker()
    kill(fleet.worker)
    killed_at = datetime.now(UTC)
    until(lambda: not alive(agent) and not alive(stubborn))
    gates.release("a")
    done = fleet.settle(run).tasks[0]
    assert outcomes(done) == ["lost", "succeeded"]
    assert (done.attempts[1].started_at - killed_at).total_seconds() < 20


def test_a_frozen_worker_that_wakes_lands_nothing(new_fleet, repo, gates):
    fleet = new_fleet(lost_after=4).start(slots=1)
    script = f"echo $WAVELEASE_ATTEMPT > a; [ $WAVELEASE_ATTEMPT != 1 ] || {{ {gates.hold('a')}; }}"
    run = fleet.submit(task("a", run=script), repo=repo)
    gates.reached("a")
    freeze(fleet.worker)
    gates.release("a")
    fleet.start_worker()
    branch = fleet.settle(run).branch
    thaw(fleet.worker)
    saved = until(lambda: fleet.task(run, "a").attempts[0].saved_ref)
    assert outcomes(fleet.task(run, "a")) == ["lost", "succeeded"]
    assert (repo.read(branch, "a"), repo.read(saved, "a"), repo.landed(branch)) == ("2", "1", ["a"])
    assert fleet.client.leases().items == []


def test_a_lander_that_freezes_before_its_push_and_wakes_late_changes_nothing(
    new_fleet, repo, gates, tmp_path
):
    fleet = new_fleet(lost_after=4)
    path = git_that(tmp_path, f'{gates.hold("push")}; "$@"; s=$?; echo $s > {tmp_path}/rc; exit $s')
    sleeper = fleet.start_policy(PATH=path)
    fleet.start_coordinator()
    fleet.start_worker()
    run = fleet.submit(task("a", run="echo x > a"), repo=repo, branch="work")
    gates.reached("push")
    freeze(sleeper)
    fleet.start_policy(WAVELEASE_GIT_AUTHOR="Second <second@localhost>")
    report = fleet.settle(run)
    # With the branch back where the sleeper expects it, only the fence stands in its way.
    repo.git("branch", "-f", "work", "main")
    thaw(sleeper)
    gates.release("push")
    assert until(lambda: (tmp_path / "rc").exists() and (tmp_path / "rc").read_text()) != "0\n"
    sleeper.terminate()
    sleeper.wait()
    assert repo.landed("work") == []
    assert fleet.client.status(run) == report


def test_a_crash_between_the_push_and_the_database_write_gives_one_commit(
    new_fleet, repo, tmp_path
):
    fleet = new_fleet(lost_after=4)
    doomed = fleet.start_policy(PATH=git_that(tmp_path, '"$@"; kill -9 $PPID'))
    fleet.start_coordinator()
    fleet.start_worker()
    run = fleet.submit(task("a", run="echo x >> a"), repo=repo, branch="work")
    doomed.wait(60)
    assert (repo.landed("work"), fleet.task(run, "a").status) == (["a"], "landing")
    fleet.start_policy()
    done = fleet.settle(run).tasks[0]
    assert (repo.landed("work"), outcomes(done)) == (["a"], ["succeeded"])
    assert done.commit == repo.git("rev-parse", "work")
    assert "+x" in fleet.client.patches(run).items[0].text


def test_a_draining_worker_lets_attempts_end_and_then_hands_the_rest_over(new_fleet, repo, gates):
    fleet = new_fleet(drain_grace="1h").start(slots=3)
    held = [task(name, run=f"echo x > {name}; {gates.hold(name)}", max_attempts=1) for name in "ab"]
    run = fleet.submit(*held, repo=repo)
    gates.reached("a")
    gates.reached("b")
    fleet.worker.terminate()
    late = fleet.submit(task("swallowed"))  # The draining worker's last pop may take this.
    fleet.reaches(late, "swallowed", "queued", saying="it is draining")
    gates.release("b")
    assert outcomes(fleet.reaches(run, "b", "done")) == ["succeeded"]

    fleet.worker.terminate()
    assert fleet.worker.wait(60) == 0
    gates.release("a")
    heir = fleet.start_worker(WAVELEASE_DRAIN_GRACE="1s")
    done = fleet.settle(run).tasks[0]
    assert outcomes(done) == ["stopped", "succeeded"]
    assert ran_on(done.attempts[1].worker, heir)
    assert repo.read(done.attempts[0].saved_ref, "a") == "x"
    assert fleet.settle(late).status == "completed"

    overdue = fleet.submit(task("c", run=gates.hold("c")))
    gates.reached("c")
    heir.terminate()
    assert heir.wait(60) == 0
    assert outcomes(fleet.task(overdue, "c")) == ["stopped"]


def test_a_killed_worker_loses_only_the_edits_since_its_last_save(new_fleet, repo, gates):
    fleet = new_fleet(save_every="0.2s", lost_after=4).start()
    tasks = [
        task("a", run=f"echo one > a; {gates.hold('one')}; echo two > a; {gates.hold('two')}"),
        task("b", run="echo work > b", verify=f"echo verify > b; {gates.hold('two')}"),
        task("c", run=f"echo undone > c; {gates.hold('one')}; rm c"),
    ]
    run = fleet.submit(*tasks, repo=repo)

    def saved(alias):
        attempts = fleet.task(run, alias).attempts
        return attempts and attempts[0].saved_ref and repo.read(attempts[0].saved_ref, alias)

    until(lambda: [saved(alias) for alias in "abc"] == ["one", "work", "undone"])
    gates.release("one")
    assert fleet.reaches(run, "c", "done").commit is None
    until(lambda: saved("a") == "two")
    kill(fleet.worker)
    until(lambda: all(outcomes(fleet.task(run, alias)) == ["lost"] for alias in "ab"))
    assert [saved(alias) for alias in "ab"] == ["two", "work"]
    assert len(repo.refs("refs/wavelease/attempts")) == 2


def test_an_agent_with_a_budget_stands_still_while_its_worker_does(new_fleet, gates):
    fleet = new_fleet(lost_after=60).start()
    run = fleet.submit(task("a", run=gates.hold("a")), budget={"usd": 1})
    agent = psutil.Process(gates.reached("a"))
    freeze(fleet.worker)
    until(lambda: agent.status() == psutil.STATUS_STOPPED)
    gates.release("a")
    thaw(fleet.worker)
    assert outcomes(fleet.settle(run).tasks[0]) == ["succeeded"]


def test_a_worker_that_is_cut_off_stops_its_agent_and_saves_the_work(new_fleet, repo, gates):
    fleet = new_fleet(cut_off_after=4).start()
    fleet.submit(task("a", run=f"echo x > a; {gates.hold('a')}"), repo=repo)
    agent = gates.reached("a")
    kill(fleet.coordinator)
    (saved,) = until(lambda: repo.refs("refs/wavelease/attempts"))
    assert (alive(agent), repo.read(saved, "a")) == (False, "x")


def test_a_remote_that_is_away_charges_no_attempt_and_loses_no_work(fleet, repo, gates, tmp_path):
    first = task("a", run=f"{gates.hold('a')}; echo x > a", max_attempts=1)
    run = fleet.submit(first, repo=repo, branch="work")
    gates.reached("a")
    other = fleet.submit(
        task("b", ["b"], after=["gate"], max_attempts=1),
        task("gate", run=gates.hold("b")),
        repo=repo,
    )
    gates.reached("b")
    repo.path.rename(tmp_path / "away")
    gates.release("a", "b")
    until(lambda: "deferred" in outcomes(fleet.task(other, "b")))
    (tmp_path / "away").rename(repo.path)
    assert outcomes(fleet.settle(run).tasks[0]) == ["succeeded"]
    assert (fleet.settle(other).status, repo.landed("work")) == ("completed", ["a"])


def test_a_finished_attempt_is_not_lost_while_redis_is_away(new_fleet, gates):
    fleet = new_fleet(lost_after=3).start()
    run = fleet.submit(task("a", run=gates.hold("a")))
    gates.reached("a")
    fleet.redis.kill()
    gates.release("a")
    since = datetime.now(UTC)
    until(lambda: (fleet.client.workers().items[0].seen_at - since).total_seconds() > 5)
    with fleet.database.read() as session:
        assert session.scalars(select(Attempt.deadline)).one() > datetime.now(UTC)
    fleet.redis.start()
    assert outcomes(fleet.settle(run).tasks[0]) == ["succeeded"]


def test_cancel_ends_a_push_that_hangs_and_the_work_follows_later(new_fleet, repo, gates):
    fleet, hook = new_fleet().start(), repo.before_each_push("attempts/", gates.hold("push"))
    run = fleet.submit(task("a", run="echo x > a"), repo=repo)
    stuck = gates.reached("push")
    fleet.client.cancel(run)
    assert (fleet.settle(run).status, alive(stuck)) == ("cancelled", False)
    hook.unlink()
    fleet.run(task("b"), repo=repo)
    assert repo.read(*repo.refs("refs/wavelease/attempts"), "a") == "x"


def test_a_landing_that_hangs_in_the_remote_cannot_follow_its_cancel(
    fleet, repo, gates, git_daemon
):
    repo.git("config", "daemon.receivepack", "true")
    repo.git("config", "receive.keepAlive", "0")  # Or it would notice that the pusher has gone.
    run = fleet.submit(
        task("a", run=f"{gates.hold('a')}; echo x > a"), repo=git_daemon(repo), branch="work"
    )
    gates.reached("a")
    repo.before_each_push("heads/work", gates.hold("push"))
    gates.release("a")
    receiver = psutil.Process(gates.reached("push")).parent().pid
    fleet.client.cancel(run)
    assert (fleet.settle(run).status, alive(receiver)) == ("cancelled", True)
    gates.release("push")
    until(lambda: not alive(receiver))
    assert (repo.landed("work"), fleet.task(run, "a").status) == ([], "cancelled")
    assert repo.read(*repo.refs("refs/wavelease/attempts"), "a") == "x"


def test_a_push_that_the_repository_declines_fails_the_attempt(fleet, repo):
    repo.before_each_push("attempts/", "echo too large >&2; exit 1")
    (attempt,) = fleet.run(task("a", run="echo x > a", max_attempts=1), repo=repo).tasks[0].attempts
    assert (attempt.outcome, "too large" in attempt.error) == ("failed", True)
