"""A run's branch must hold what the run has landed."""

from pathlib import Path

import pytest

from coordinator.store import backups
from tests.support.desk import task
from tests.support.fleet import by_alias, kill, outcomes

pytestmark = pytest.mark.slow


def touch(alias, *after, first="true", **fields):
    return task(alias, after=after, run=f"{first}; echo {alias} > {alias}", **fields)


def answer(fleet, run_id, option):
    fleet.client.answer(fleet.decision(run_id).decision_id, option)
    return fleet.settle(run_id)


@pytest.fixture
def rewound(fleet, repo, gates):
    """Runs until the branch has lost `one`, at the moment named."""

    def run(moment, script="git branch -f feature main", **options):
        second = touch("two", "one", first=gates.hold("two"), approval=moment == "start")
        if moment == "end":
            second = {
                "alias": "two",
                "agent": "tester",
                "run": gates.hold("two"),
                "depends_on": "one",
            }
        run_id = fleet.submit(touch("one"), second, repo=repo, branch="feature", **options)
        fleet.settle(run_id) if moment == "start" else gates.reached("two")
        repo.sh(script)
        gates.release("two")
        report = answer(fleet, run_id, "approve") if moment == "start" else fleet.settle(run_id)
        assert (report.status, report.pause_reason) == ("paused", "branch")
        assert "the work of one" in report.decisions[-1].question
        return run_id

    return run


@pytest.mark.parametrize("moment", ["start", "landing", "end"])
@pytest.mark.parametrize("script", ["git branch -f feature main", "git branch -D feature"])
def test_lost_work_is_landed_again_and_no_agent_runs_twice(
    fleet, repo, gates, rewound, moment, script
):
    report = answer(fleet, rewound(moment, script), "land_again")
    assert report.status == "completed"
    assert repo.landed("feature") == (["one"] if moment == "end" else ["one", "two"])
    assert (len(gates.arrivals("two")), report.head) == (1, repo.git("rev-parse", "feature"))


def test_work_lands_again_on_top_of_what_a_person_has_put_there(fleet, repo, rewound):
    run_id = rewound("start")
    repo.on_branch("feature", "touch theirs")
    report = answer(fleet, run_id, "land_again")
    assert repo.files("feature") == {"README", "theirs", "one", "two"}
    assert by_alias(report)["one"].commit == repo.git("rev-parse", "feature~")


def test_work_that_no_longer_fits_is_asked_about_again(fleet, repo, rewound):
    run_id = rewound("start")
    repo.on_branch("feature", "echo theirs > one")
    report = answer(fleet, run_id, "land_again")
    assert "it conflicts with the branch in one" in report.decisions[-1].question
    assert (report.status, repo.read("feature", "one")) == ("paused", "theirs")


@pytest.mark.parametrize("moment", ["start", "end"])
def test_a_branch_that_is_accepted_as_it_is_is_a_caveat(fleet, repo, rewound, moment):
    report = answer(fleet, rewound(moment), "accept")
    assert (report.status, "one" in repo.files("feature")) == ("completed", False)
    assert "the work of one" in report.caveats[0].details[0]


def test_a_branch_that_was_merged_and_deleted_is_cut_again_once_that_is_accepted(
    fleet, repo, rewound
):
    report = answer(
        fleet, rewound("start", "git merge -q feature; git branch -d feature"), "accept"
    )
    assert (report.status, repo.landed("feature")) == ("completed", ["one", "two"])


def test_an_equal_edit_is_not_lost_in_a_rewind(fleet, repo, gates):
    repo.commit({"count": "0\n"})
    raise_it = "echo $(($(cat count) + 1)) > count"
    tasks = [task(alias, [], run=f"{gates.hold(alias)}; {raise_it}") for alias in "ab"]
    run_id = fleet.submit(*tasks, repo=repo, branch="feature")
    gates.reached("b")
    gates.release("a")
    fleet.reaches(run_id, "a", "done")
    repo.git("branch", "-f", "feature", "main")
    gates.release("b")
    answer(fleet, run_id, "land_again")
    assert repo.read("feature", "count") == "2"


def test_stop_cancels_a_run_whose_tasks_are_all_done(fleet, rewound):
    assert answer(fleet, rewound("end"), "stop").status == "cancelled"


def test_a_delivery_does_not_offer_a_branch_that_lacks_work(fleet, repo, rewound):
    report = answer(fleet, rewound("end", deliver="merge"), "land_again")
    assert (report.decisions[-1].class_, repo.landed("feature")) == ("approval", ["one"])


def test_after_a_restore_what_landed_since_does_not_land_again(
    new_fleet, repo, gates, tmp_path, monkeypatch
):
    monkeypatch.setattr(backups, "_A_FEW_TICKS", 0)
    fleet = new_fleet().start()
    appending = [task("one", run=f"{gates.hold('one')}; echo 1 >> one")]
    appending += [task("two", after=["one"], run="echo 2 >> two")]
    run_id = fleet.submit(*appending, touch("three", "two", approval=True), repo=repo)
    gates.reached("one")
    file = backups.back_up(fleet.database, tmp_path / "backups")
    gates.release("one")
    branch = fleet.settle(run_id).branch
    repo.git("branch", "-f", branch, f"{branch}~")  # So one is on the branch, and the other not.
    for part in (fleet.coordinator, fleet.policy, fleet.worker):
        kill(part)

    backups.restore(fleet.database, Path(file), tmp_path / "backups")
    report = fleet.start().settle(run_id)
    assert (report.pause_reason, report.summary["done"]) == ("restored", 2)
    assert "one, two landed since" in report.decisions[0].question
    answer(fleet, run_id, "go_on")
    answer(fleet, run_id, "approve")
    report = answer(fleet, run_id, "land_again")
    assert (report.status, repo.landed(branch)) == ("completed", ["one", "two", "three"])
    assert "+2" in fleet.client.patches(run_id, "two").items[0].text
    assert outcomes(by_alias(report)["one"]) == ["succeeded"]
