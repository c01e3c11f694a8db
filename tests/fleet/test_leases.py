"""Leases, with real workers and real agents."""

import sys
from itertools import pairwise

import pytest

from tests.support.desk import task
from tests.support.fleet import by_alias, outcomes
from tests.support.waiting import until

pytestmark = pytest.mark.slow

ADD_ONE = "n=$(cat counter); sleep 0.05; echo $((n + 1)) > counter"


def manage_paths(action, *paths):
    """What an agent would do with curl."""
    script = (
        "import json, os, sys, urllib.request as u; e = os.environ;"
        "body = json.dumps(dict(action=sys.argv[1], paths=sys.argv[2:])).encode();"
        'headers = {"authorization": "Bearer " + e["WAVELEASE_TOKEN"],'
        ' "content-type": "application/json"};'
        'request = u.Request(e["WAVELEASE_URL"] + "/api/v1/attempt/paths", body, headers);'
        'sys.exit(not json.load(u.urlopen(request))["granted"])'
    )
    return f"{sys.executable} -c '{script}' {action} {' '.join(paths)}"


def test_disjoint_tasks_run_together_while_an_overlapping_one_waits(fleet, repo, gates):
    run = fleet.submit(
        task("a", ["src/a"], run=gates.hold("a")),
        task("ab", ["src/ab"], run=gates.hold("ab")),
        repo=repo,
    )
    gates.reached("a")
    gates.reached("ab")
    other = fleet.submit(task("all", ["src/**"]), repo=repo)
    fleet.reaches(other, "all", "waiting", f"in run {run} holds src/a")
    gates.release("a", "ab")
    started = fleet.settle(other).tasks[0].attempts[0].started_at
    assert all(t.attempts[0].ended_at <= started for t in fleet.settle(run).tasks)


def test_twenty_tasks_in_two_runs_that_each_add_one_leave_twenty(fleet, repo, tallies):
    repo.commit({"counter": "0\n"})
    # `mkdir` fails if another agent is inside, whatever the coordinator believes.
    alone = f"mkdir {tallies}/inside && {{ {ADD_ONE}; rmdir {tallies}/inside; }}"
    plans = [[task(f"{r}{n}", ["counter"], run=alone) for n in range(10)] for r in "ab"]
    runs = [fleet.submit(*tasks, repo=repo, branch="count") for tasks in plans]
    tasks = [t for run in runs for t in fleet.settle(run).tasks]
    assert repo.read("count", "counter") == "20"
    assert sorted(repo.landed("count")) == sorted(t.alias for t in tasks)
    attempts = sorted((a for t in tasks for a in t.attempts), key=lambda a: a.started_at)
    assert len(attempts) == 20
    assert all(one.ended_at <= then.started_at for one, then in pairwise(attempts))


def test_a_whole_repository_task_gets_its_turn_among_endless_narrow_ones(fleet, gates):
    narrow = {"workspace": "endless"}
    fleet.submit(task("n0", run=gates.hold("n0")), **narrow)
    gates.reached("n0")
    wide = fleet.submit(task("all", ["."]), **narrow)
    fleet.reaches(wide, "all", "waiting")
    later = fleet.submit(*(task(f"n{n}", run=gates.hold("never")) for n in range(1, 9)), **narrow)
    fleet.reaches(later, "n8", "waiting", "ahead in line")
    gates.release("n0")
    assert fleet.settle(wide).status == "completed"


def test_a_dynamic_task_lands_what_it_changed_once_the_holder_has(fleet, repo, gates):
    repo.commit({"f": "1\n2\n3\n4\n5\n"})
    run = fleet.submit(
        task("holder", ["f"], run=f"{gates.hold('holder')}; sed -i.bak s/1/one/ f; rm f.bak"),
        task("dynamic", [], run=f"{gates.hold('dynamic')}; sed -i.bak s/5/five/ f; rm f.bak"),
        repo=repo,
    )
    gates.reached("holder")
    gates.release("dynamic")
    fleet.reaches(run, "dynamic", "landing", "holder holds f")
    gates.release("holder")
    assert repo.read(fleet.settle(run).branch, "f").split() == ["one", "2", "3", "4", "five"]


def test_an_agent_leases_more_and_releases_only_what_it_left_unchanged(fleet, repo, gates):
    script = f"{manage_paths('acquire', 'extra')} && echo x > extra && {manage_paths('release')}"
    run = fleet.submit(task("a", run=f"{script} && {gates.hold('a')}"), repo=repo)
    gates.reached("a")
    until(lambda: [lease.paths for lease in fleet.client.leases().items] == [["extra"]])
    gates.release("a")
    assert "extra" in repo.files(fleet.settle(run).branch)


def test_shared_paths_merge_three_way_and_a_conflict_costs_no_attempt(fleet, repo, gates):
    repo.commit({"CHANGES": "start\n"})
    tasks = [task(n, run=f"{gates.hold(n)}; echo {n} >> CHANGES", max_attempts=1) for n in "ab"]
    run = fleet.submit(*tasks, repo=repo, shared=["CHANGES"])
    gates.reached("a")
    gates.reached("b")
    gates.release("a")
    fleet.reaches(run, "a", "done")
    gates.release("b")
    report = fleet.settle(run)
    assert repo.read(report.branch, "CHANGES").split() == ["start", "a", "b"]
    assert outcomes(by_alias(report)["b"]) == ["deferred", "succeeded"]
    assert "merge conflict" in by_alias(report)["b"].attempts[0].error
