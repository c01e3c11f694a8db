"""A model is told once when its work cannot land as it is, and is not done otherwise."""

import pytest

from tests.support.agents import engineer
from tests.support.desk import UNWATCHED
from tests.support.fleet import outcomes
from tests.support.model_wire import Say, Shell

pytestmark = pytest.mark.slow

ONCE = {"rigor": "low", "max_attempts": 1, **UNWATCHED}


def test_a_model_that_changes_nothing_is_reminded_once_and_then_needs_a_reason(agents, model, repo):
    model.script("idle", Say("Done."))
    model.script("late", Say("Done."), Shell("touch late"), Say("Now it is."))
    model.script("moot", Say("Done."), Say("NO CHANGE: the greeting is there already"))
    agents.worker("claude", slots=3)
    report = agents.fleet.run(*map(engineer, ("idle", "late", "moot")), repo=repo, **ONCE)
    states = [(task.status, task.changed) for task in report.tasks]
    assert states == [("failed", False), ("done", True), ("done", False)]
    assert len(model.requests["idle"]) == 2
    assert [one.details for one in report.caveats] == [["the greeting is there already"]]


def test_a_model_puts_stray_work_right_in_the_same_conversation(agents, model, repo):
    hide = Shell("echo x > a; git stash -u")
    model.script("a", hide, Say("Done."), Shell("git stash pop"), Say("Done now."))
    agents.worker("claude")
    report = agents.fleet.run(engineer("a"), repo=repo, **ONCE)
    assert (outcomes(report.tasks[0]), repo.read(report.branch, "a")) == (["succeeded"], "x")
    assert "stash@{0}" in agents.told("a")


def test_a_models_merged_work_is_verified_again_and_the_model_is_not_paid_again(
    agents, model, repo, gates, tallies
):
    repo.commit({"notes": "n\n" * 20})
    model.script("a", Shell(f"{gates.hold('a')}; echo mine >> notes"), Say("Added mine."))
    agents.worker("claude")
    one = engineer("a", [], verify=f"head -1 notes >> {tallies}/verified")
    run_id = agents.fleet.submit(one, repo=repo, branch="feature", **ONCE)
    gates.reached("a")
    repo.on_branch("feature", "sed -i '1i theirs' notes")
    gates.release("a")
    done = agents.fleet.settle(run_id).tasks[0]
    assert (outcomes(done), done.result) == (["deferred", "succeeded"], "Added mine.")
    assert (tallies / "verified").read_text().split() == ["n", "theirs"]
    assert len(model.requests["a"]) == 2
