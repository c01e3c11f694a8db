import pytest

from coordinator.engine.attempts import heartbeat
from coordinator.features.runs import control
from coordinator.features.status import leases
from coordinator.paging import Window
from tests.coordinator.features.talking.steps import edit, hand_back, land, take_over, tell
from tests.support.agents import engineer
from tests.support.desk import HUMAN, SERVICE, UNWATCHED, WORKER, task
from wavelease import WaveleaseError
from wavelease.api.report import Verdict
from wavelease.api.wire import Heartbeat

AT_VERIFY = {"outcome": "failed", "changed": ["a"], "reached_verify": True}
THEIRS = "d" * 40


def held(desk):
    found = desk.do(leases.list_leases, Window()).items
    return {one.task: one.paths for one in found if one.state == "held"}


@pytest.mark.parametrize(
    ("fields", "verify_only"),
    [({"verify": "right"}, True), ({"verify": "right", "description": "More."}, False)],
)
def test_an_edit_answers_the_cap_and_a_new_verify_alone_needs_no_agent(
    desk, repo, fields, verify_only
):
    run = desk.submit(engineer("a", verify="typo", max_attempts=1), repo=repo)
    desk.complete("a", **AT_VERIFY)
    assert len(desk.decisions()) == 1
    assert edit(desk, run, **fields).restarted == ["a"]
    assert (desk.decisions(), desk.report(run).status) == ([], "running")
    again = desk.claim("a")
    assert (again.verify, again.verify_only, bool(again.saved_work)) == ("right", verify_only, True)


@pytest.mark.parametrize("reached_verify", [True, False])
def test_an_edit_stops_a_running_attempt_whatever_it_then_reports(desk, repo, reached_verify):
    run = desk.submit(engineer("a", verify="typo", max_attempts=1), repo=repo)
    first = desk.claim("a")
    edit(desk, run, "a", verify="")
    reply = desk.do(heartbeat.heartbeat, first.attempt_id, Heartbeat(), who=WORKER)
    assert reply.stop == "human:ada changed its `verify`"
    assert desk.finish(first, changed=["a"], reached_verify=reached_verify).outcome == "stopped"
    again = desk.claim("a")
    assert (again.verify, again.verify_only) == (None, reached_verify)


def test_work_that_a_message_waits_on_is_not_only_verified(desk, repo):
    run = desk.submit(engineer("a", verify="typo", max_attempts=1), repo=repo)
    desk.complete("a", **AT_VERIFY)
    tell(desk, run)
    edit(desk, run, verify="right")
    assert not desk.claim("a").verify_only


@pytest.mark.parametrize("is_answered", [False, True])
def test_an_edit_voids_the_approval(desk, is_answered):
    run = desk.submit(task("a", approval=True))
    (shown,) = desk.decisions()
    if is_answered:
        desk.answer("approve")
    edit(desk, run, run="make clean")
    (asked,) = desk.decisions()
    assert (asked.decision_id != shown.decision_id, asked.context["run"]) == (True, "make clean")
    assert desk.claim("a") is None


def test_new_paths_a_new_model_and_a_command_take_effect_at_the_next_claim(desk):
    run = desk.submit(task("holder", ["x"]), engineer("a", ["x"]), engineer("b", model="small"))
    desk.claim("holder")
    assert desk.claim("a") is None
    edit(desk, run, "a", writes=["y"], model="large", timeout="5m")
    edit(desk, run, "b", run="make")
    a, b = desk.claim("a"), desk.claim("b")
    assert (a.brief.model, a.timeout, held(desk)["a"]) == ("large", 300, ["y"])
    assert (b.command, b.harness) == ("make", None)


def test_a_new_setup_revives_what_failed_and_what_follows_it(desk):
    tasks = task("a", max_attempts=1), task("b", after=["a"])
    run = desk.submit(*tasks, setup="typo", **UNWATCHED)
    desk.complete("a", outcome="failed")
    assert edit(desk, run, setup="right").restarted == ["a"]
    assert (desk.claim("a").setup, desk.task("b").status) == ("right", "pending")


def test_a_check_whose_command_was_wrong_is_made_again_in_place_of_a_fix(desk, repo):
    run = desk.submit(engineer("a"), task("t", [], ["a"], agent="tester"), repo=repo)
    land(desk, "a")
    desk.complete("t", verdict=Verdict.FAIL)
    edit(desk, run, "t", run="pytest")
    desk.settle()
    desk.complete("t", verdict=Verdict.PASS)
    assert desk.statuses(run) == {"a": "done", "t": "done"}


def test_an_edit_that_cannot_be_made_changes_nothing(desk):
    run = desk.submit(task("done"), engineer("a"), task("c"))
    desk.complete("done")
    for alias, fields, words in (
        ("done", {"verify": "x", "setup": "y"}, "too late.*wavelease tell"),
        ("a", {"description": " "}, "needs a `description`"),
        ("c", {"model": "large"}, "A command has no `model`"),
        (None, {"verify": "x"}, "Name the task to edit: a, c"),
    ):
        with pytest.raises(WaveleaseError, match=words):
            edit(desk, run, alias, **fields)
    assert desk.claim("a").setup is None


def test_a_takeover_keeps_the_lease_from_the_agents_stop_to_its_next_start(desk, repo):
    run = desk.submit(engineer("a", ["x"]), task("rival", ["x"]), repo=repo)
    first = desk.claim("a")
    assert desk.claim("rival") is None
    assert take_over(desk, run, "a").ref is None
    desk.finish(first, "stopped", changed=["x"])
    taken = take_over(desk, run, "a")
    assert (taken.leased, first.attempt_id in taken.saved_ref) == (["x"], True)
    assert (desk.claim("rival"), desk.task("a").blocked_by) == (None, "takeover")
    assert hand_back(desk, run, commit=THEIRS, text="Go on.").agent_goes_on
    assert desk.claim("rival") is None
    again = desk.claim("a")
    assert (again.saved_work, again.verify_only, len(again.inbox.messages)) == (taken.ref, False, 1)
    assert "may have edited your work" in again.context.previous_attempt.error


def test_a_task_at_its_cap_is_taken_over_and_the_persons_work_is_only_verified(desk, repo):
    run = desk.submit(task("a", max_attempts=1), repo=repo)
    desk.complete("a", outcome="failed")
    assert len(desk.decisions()) == 1
    taken = take_over(desk, run)
    assert (desk.decisions(), held(desk), desk.report(run).settled) == ([], {"a": ["a"]}, True)
    with pytest.raises(WaveleaseError, match="without your edits"):
        hand_back(desk, run, commit=THEIRS)
    assert not hand_back(desk, run, commit=THEIRS, done=True).agent_goes_on
    again = desk.claim("a")
    assert (again.saved_work, again.verify_only) == (taken.ref, True)


def test_a_takeover_outlives_its_agents_worker_and_ends_with_its_run(desk, repo):
    run = desk.submit(engineer("a"), repo=repo)
    desk.claim("a")
    take_over(desk, run)
    desk.age(60)
    assert take_over(desk, run).leased == ["a"]
    desk.do(control.cancel, run)
    assert (desk.report(run).status, held(desk)) == ("cancelled", {})


def test_a_takeover_is_refused_where_it_could_not_hold(desk, repo):
    run = desk.submit(task("a", ["x"]), task("b", ["x"]), task("c", after=["a"]), repo=repo)
    desk.claim("a")
    other = type(HUMAN)("default", "human", "other")
    for alias, who, words in (
        ("b", HUMAN, "waits for .* Take it over after that"),
        ("c", HUMAN, "may not start yet"),
        ("a", SERVICE, "Only a human token"),
    ):
        with pytest.raises(WaveleaseError, match=words):
            take_over(desk, run, alias, who)
    take_over(desk, run, "a")
    desk.age(60)
    with pytest.raises(WaveleaseError, match="human:ada has taken 'a' over"):
        take_over(desk, run, "a", other)
    assert desk.task("b").attempts == []


def test_a_running_models_paths_can_be_narrowed(desk, repo):
    run = desk.submit(engineer("a", ["src"]), repo=repo)
    first = desk.claim("a")
    edit(desk, run, writes=["src/x"])
    desk.finish(first, "stopped", changed=["src/x/a"])
    assert desk.claim("a").context.task.writes == ["src/x"]


def test_a_command_never_runs_afresh_over_a_persons_work(desk, repo):
    run = desk.submit(task("a", verify="make"), repo=repo)
    take_over(desk, run)
    hand_back(desk, run, commit=THEIRS, done=True)
    tell(desk, run)
    edit(desk, run, timeout="1h")
    for outcome in ("stopped", "failed"):
        attempt = desk.claim("a")
        assert (attempt.verify_only, attempt.by_hand) == (True, True)
        desk.finish(attempt, outcome, changed=["a"])
    assert (desk.task("a").blocked_by, held(desk)) == ("takeover", {"a": ["a"]})
    assert attempt.attempt_id in take_over(desk, run).saved_ref
