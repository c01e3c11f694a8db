"""Merging a run's base into its branch."""

import pytest

from tests.support.desk import task
from tests.support.fleet import by_alias

pytestmark = pytest.mark.slow

WRITES = task("a", run="echo ours > a")
TESTS = task("t", [], ["a"], agent="tester", run="cat a README")
RESOLVES = {"run": "grep -q '<<<<<<<' a; echo both > a"}


def synced(fleet, run):
    fleet.client.sync(run)
    return fleet.settle(run)


def last_word(fleet, run):
    return [e.message for e in fleet.client.events(run).items if "sync" in e.kind][-1]


def test_a_clean_merge_needs_no_agent_and_the_tests_run_again(fleet, repo):
    run = fleet.run(WRITES, TESTS, repo=repo).run_id
    assert list(by_alias(synced(fleet, run))) == ["a", "t"]
    assert last_word(fleet, run) == "its branch lacks nothing of main"
    repo.commit({"README": "moved\n"})
    report = synced(fleet, run)
    assert (report.status, by_alias(report)["t-after-sync-1"].result) == (
        "completed",
        "ours\nmoved\n",
    )
    assert repo.git("rev-list", "--count", f"{report.branch}..main") == "0"
    assert repo.git("log", "-1", "--format=%s", report.branch) == "Merge branch 'main'"


def test_a_conflict_goes_to_the_fixer_and_without_one_nothing_changes(fleet, repo):
    with_one, without = (fleet.run(WRITES, repo=repo, fix=fix) for fix in (RESOLVES, None))
    repo.commit({"a": "theirs\n"})
    assert repo.read(synced(fleet, with_one.run_id).branch, "a") == "both"
    assert (
        synced(fleet, without.run_id).head == without.head == repo.git("rev-parse", without.branch)
    )
    assert "main conflicts in 1 file, and the plan names no `fix`" in last_word(
        fleet, without.run_id
    )


def test_a_merge_that_a_later_landing_makes_conflict_goes_to_the_fixer(fleet, repo, gates):
    setup = f"if [ $WAVELEASE_TASK = sync-1 ]; then {gates.hold('merge')}; fi"
    late = task("late", ["theirs"], ["a"], run=f"{gates.hold('late')}; echo ours > theirs")
    behind = task("t", [], ["late"], agent="tester"), task("last", after=["t"], run="touch last")
    fix = {"run": "echo both > theirs"}
    run = fleet.submit(WRITES, late, *behind, repo=repo, setup=setup, fix=fix)
    gates.reached("late")
    repo.commit({"theirs": "theirs\n"})
    fleet.client.sync(run)
    gates.reached("merge")
    gates.release("late")
    fleet.reaches(run, "late", "done")
    gates.release("merge")
    report = fleet.settle(run)
    assert (report.status, repo.read(report.branch, "theirs")) == ("completed", "both")
    assert repo.landed(report.branch)[-2:] == ["sync-1", "last"]
