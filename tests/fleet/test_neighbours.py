"""One run's trouble stays in that run, is shown, and has a way out."""

import socket
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from tests.support.desk import UNWATCHED, task
from tests.support.fleet import kill, outcomes
from tests.support.receivers import WebhookReceiver
from tests.support.repos import Repo
from tests.support.waiting import until
from wavelease import WaveleaseError

pytestmark = pytest.mark.slow

LANDINGS = "wavelease/landed/"


def edit(alias, **fields):
    return task(alias, run=f"echo {alias} > {alias}", **fields)


@pytest.fixture
def healthy(tmp_path):
    return Repo.create(tmp_path / "healthy")


def test_a_remote_whose_landings_hang_holds_up_only_its_own_runs(
    new_fleet, repo, healthy, gates, cli
):
    fleet = new_fleet().start()
    repo.before_each_push(LANDINGS, gates.hold("push"))
    stuck = [fleet.submit(edit(f"t{n}"), repo=repo) for n in range(10)]
    for number, run in enumerate(stuck):
        fleet.reaches(run, f"t{number}", "landing")

    assert fleet.run(edit("a"), repo=healthy).status == "completed"
    assert fleet.run(edit("b", approval=True), repo=healthy).decisions
    (held,) = until(lambda: fleet.client.board().held_up)
    assert (str(repo) in held.reason, set(held.run_ids) <= set(stuck)) == (True, True)
    there = {"WAVELEASE_URL": fleet.url, "WAVELEASE_TOKEN": fleet.token}
    assert held.reason in " ".join(cli("doctor", status=1, **there).out.split())
    assert held.reason in " ".join(cli("board", **there).out.split())

    gates.release("push")
    assert [outcomes(fleet.settle(run).tasks[0]) for run in stuck] == [["succeeded"]] * 10
    assert fleet.client.board().held_up == []


def test_a_first_push_that_hangs_leaves_the_workers_slots_to_others(
    new_fleet, repo, healthy, gates
):
    fleet = new_fleet().start(slots=1)
    repo.before_each_push(".", gates.hold("push"))
    stuck = fleet.submit(edit("a"), edit("b"), edit("c"), repo=repo)
    gates.reached("push")

    assert fleet.run(edit("d"), repo=healthy).status == "completed"
    (held,) = until(lambda: fleet.client.board().held_up)
    assert (held.reason, held.run_ids) == (f"workers get no answer from {repo}/.git", [stuck])

    gates.release("push")
    assert sorted(repo.landed(fleet.settle(stuck).branch)) == ["a", "b", "c"]


def test_a_receiver_that_never_answers_holds_up_no_other(new_fleet):
    fleet = new_fleet().start()
    with socket.create_server(("127.0.0.1", 0)) as deaf, WebhookReceiver() as receiver:
        fleet.client.add_target("deaf", f"http://127.0.0.1:{deaf.getsockname()[1]}/")
        fleet.client.add_target("good", receiver.url)
        noisy = fleet.submit(*(task(f"t{n}", approval=True) for n in range(64)), notify=["deaf"])
        fleet.decision(noisy)

        fleet.submit(task("a", approval=True), notify=["good"])

        until(lambda: receiver.requests)
        calls = psutil.Process(fleet.policy.pid).net_connections()
        assert sum(call.raddr == deaf.getsockname() for call in calls) <= 2
        (held,) = until(lambda: fleet.client.board().held_up)
        assert held.reason == "notifications do not reach the target deaf"


def test_a_decisions_notice_is_no_larger_for_the_others_in_its_run(fleet):
    with WebhookReceiver() as receiver:
        fleet.client.add_target("sizes", receiver.url)
        for count in (1, 30):
            tasks = (task(f"t{n:02}", approval=True) for n in range(count))
            fleet.run(*tasks, notify=["sizes"])
            until(lambda count=count: len(receiver.requests) >= count)
        until(lambda: len(receiver.requests) == 31)
    sizes = [len(body) for _, body in receiver.requests]
    assert max(sizes) < 1.2 * min(sizes)


def test_a_remote_that_refuses_for_good_is_one_decision_and_no_agent_runs_again(fleet, repo):
    hook = repo.before_each_push(LANDINGS, "echo no workflow scope >&2; exit 1")
    run = fleet.run(edit("a"), edit("b"), repo=repo)
    for alias in "ab":
        fleet.reaches(run.run_id, alias, "landing", "no workflow scope")
    (decision,) = fleet.client.decisions(run_id=run.run_id).items
    assert (run.status, decision.class_) == ("paused", "remote")

    hook.unlink()
    fleet.client.answer(decision.decision_id, "retry")

    until(lambda: fleet.client.summary(run.run_id).status == "completed")
    assert [outcomes(one) for one in fleet.settle(run.run_id).tasks] == [["succeeded"]] * 2


def test_a_retry_that_waits_for_a_refusing_remote_is_a_decision_too(fleet, repo):
    hook = repo.before_each_push(LANDINGS, "exit 1")
    run = fleet.run(edit("a"), repo=repo).run_id
    fleet.client.cancel(run)
    until(lambda: fleet.client.summary(run).status == "cancelled")
    fleet.client.retry(run)
    decision = fleet.decision(run)
    hook.unlink()
    with suppress(WaveleaseError):  # The landing may have been tried again by itself.
        fleet.client.answer(decision.decision_id, "retry")
    until(lambda: fleet.client.summary(run).status == "completed")
    assert (decision.class_, repo.landed(f"wavelease/{run}")) == ("remote", ["a"])


def test_no_push_begins_for_a_landing_whose_run_has_been_cancelled(new_fleet, repo, gates):
    fleet = new_fleet(lost_after="4s").start(slots=2)
    kill(fleet.policy)
    run = fleet.submit(edit("a"), edit("b"), repo=repo)
    for alias in "ab":
        fleet.reaches(run, alias, "landing")
    hook = repo.before_each_push(LANDINGS, f"{gates.hold('push')}; exit 1")
    fleet.start_policy()
    gates.reached("push")
    fleet.client.cancel(run)
    until(lambda: fleet.client.summary(run).status == "cancelled")
    hook.unlink()
    gates.release("push")
    until(lambda: len(repo.refs("refs/wavelease/landed")) == 2)
    assert repo.landed(f"wavelease/{run}") == []


def test_a_remote_with_no_atomic_push_is_found_before_an_agent_starts(fleet, repo, tallies):
    repo.git("config", "receive.advertiseAtomic", "false")

    run = fleet.run(task("a", run=f"touch {tallies}/ran a"), repo=repo)

    assert ([one.class_ for one in run.decisions], list(tallies.iterdir())) == (["remote"], [])
    assert "atomic" in run.tasks[0].attempts[0].error


def test_cancel_frees_the_lease_while_the_remote_refuses_and_the_fence_follows(fleet, repo):
    hook = repo.before_each_push(LANDINGS, "exit 1")
    run = fleet.run(edit("a"), repo=repo)

    fleet.client.cancel(run.run_id)

    until(lambda: fleet.client.summary(run.run_id).status == "cancelled")
    assert (fleet.client.leases().items, repo.refs("refs/wavelease/landed")) == ([], [])
    hook.unlink()
    until(lambda: repo.refs("refs/wavelease/landed"))
    assert repo.landed(run.branch) == []


def test_a_push_that_ends_after_its_run_was_cancelled_is_recorded_and_not_done_again(
    new_fleet, repo, gates
):
    fleet = new_fleet(lost_after="5s").start()
    repo.before_each_push(LANDINGS, gates.hold("push"))
    run = fleet.submit(edit("a"), edit("b", after="a"), repo=repo)
    gates.reached("push")
    fleet.client.cancel(run)
    assert fleet.settle(run).status == "cancelled"

    fleet.client.retry(run)
    gates.release("push")

    report = fleet.settle(run)
    assert (report.status, repo.landed(report.branch)) == ("completed", ["a", "b"])
    assert outcomes(report.tasks[0])[-1] == "succeeded"


def test_landings_that_wait_together_go_in_one_push_and_a_refused_one_spoils_no_other(
    new_fleet, repo, tallies
):
    fleet = new_fleet().start()
    repo.before_each_push(LANDINGS, f"echo >> {tallies}/pushes; sleep 1")

    def land_together(*aliases):
        kill(fleet.policy)
        run = fleet.submit(*map(edit, aliases), repo=repo)
        for alias in aliases:
            fleet.reaches(run, alias, "landing")
        fleet.policy = fleet.start_policy()
        return run

    report = fleet.settle(land_together(*"abcdef"))
    assert sorted(repo.landed(report.branch)) == list("abcdef")
    assert len((tallies / "pushes").read_text()) <= 2

    rule = (repo.path / ".git/hooks/pre-receive").rename(repo.path / ".git/hooks/update")
    rule.write_text('#!/bin/sh\ncase $1 in refs/heads/*) ! git cat-file -e "$3:bad";; esac\n')
    run = land_together("g", "bad", "h")
    for alias in "gh":
        fleet.reaches(run, alias, "done")
    assert fleet.decision(run).class_ == "remote"


def test_a_slow_pattern_fails_its_own_attempt_alone(fleet):
    slow = {"type": "string", "pattern": r"^(\w+\s?)*$"}
    stuck = task("a", run=f"""echo '"{"a" * 60}!"'""", schema=slow, max_attempts=1)
    beside = task("b", run="sleep 1")

    slowly, other = fleet.run(stuck, beside, **UNWATCHED).tasks

    assert "simplify the schema's patterns" in slowly.attempts[0].error
    assert outcomes(other) == ["succeeded"]
    assert other.attempts[0].ended_at < slowly.attempts[0].ended_at


def test_a_large_file_lands_without_being_held_in_memory(new_fleet, repo):
    fleet = new_fleet().start()
    fleet.run(edit("a"), repo=repo)

    def peak():
        status = Path(f"/proc/{fleet.policy.pid}/status").read_text()
        return int(status.partition("VmHWM:")[2].split()[0]) * 1_024

    before = peak()
    report = fleet.run(task("big", run="yes $(seq -s . 200) | head -c 120000000 > big"), repo=repo)

    assert repo.git("cat-file", "-s", f"{report.branch}:big") == "120000000"
    assert peak() - before < 30_000_000
