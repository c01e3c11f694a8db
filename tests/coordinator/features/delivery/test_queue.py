"""The merge queue's order, and stacks."""

import pytest

from coordinator.features.delivery import queue
from coordinator.features.runs import control
from coordinator.features.talking import telling
from coordinator.paging import Window
from tests.support.desk import task
from wavelease import PlanError
from wavelease.api.wire import CloseRequest

pytestmark = [pytest.mark.one_database, pytest.mark.slow]


def test_runs_with_different_gates_merge_oldest_first_each_as_the_tree_that_passed(shop, desk):
    for run in "bac":
        shop.worked(run, gate=f"make {run}")
    entries = desk.do(queue.list_entries, None, Window()).items
    assert [(entry.position, entry.run_id) for entry in entries] == [(1, "b"), (2, "a"), (3, "c")]
    shop.approve("c", "a", "b")
    for run in "bac":
        assert [other for other in "abc" if shop.delivery(other).stage == "merging"] == [run]
        gate = shop.latest(run)
        assert shop.check(gate.alias).commit == shop.head()
    assert shop.remote.files("main") == {"README", "a", "b", "c"}


def test_an_unapproved_or_paused_run_holds_up_nobody_and_catches_up_on_resuming(shop, desk):
    commits = {run: shop.worked(run) for run in "abc"}
    desk.do(control.pause, "b")
    shop.approve("b", "c")
    assert shop.stages("abc") == ["queued", "queued", "delivered"]
    (update,) = desk.report("a").steps
    assert shop.head(update.recovery_ref) == commits["a"]
    assert update.reason
    assert shop.remote.files("wavelease/a") == {"README", "a", "c"}
    assert shop.head("wavelease/b") == commits["b"]

    desk.do(control.resume, "b")
    desk.settle()
    assert shop.remote.files("main") == {"README", "b", "c"}


def test_a_target_that_moves_during_the_gate_gets_the_gate_again(shop):
    shop.worked("a", gate="make test")
    shop.approve("a")
    shop.remote.on_branch("main", "echo x > theirs")
    shop.check(shop.latest("a").alias)
    assert shop.remote.files("main") == {"README", "theirs"}
    assert shop.check(shop.latest("a").alias).commit == shop.head()
    assert shop.remote.files("main") == {"README", "theirs", "a"}


def test_a_red_gate_with_no_fix_fails_its_run_and_lets_the_next_through(shop, desk):
    shop.worked("b")
    shop.worked("a", gate="make test")
    shop.approve("a")
    shop.approve("b")
    shop.check(shop.latest("a").alias, "FAIL")
    assert [desk.report(run).status for run in "ab"] == ["failed", "completed"]
    assert "names no `fix`" in shop.delivery("a").waiting_on
    assert shop.remote.files("main") == {"README", "b"}


def test_fix_cycles_of_a_delivery_stop_at_the_cap_with_a_decision(shop, desk):
    shop.worked("a", gate="make test", fix={"run": "mend"}, max_extensions=1)
    for cycle in (1, 2):
        shop.approve("a")
        shop.check(shop.latest("a").alias, "FAIL", "test_total fails")
        if cycle == 2:
            assert [option.key for option in desk.decisions()[0].options] == ["force", "stop"]
            desk.answer("force", rationale="Nearly there")
        shop.work(f"fix-delivery-{cycle}", "a")
    assert shop.delivery("a").stage == "queued"


def test_a_remote_that_refuses_the_merge_says_why_and_keeps_the_approval(shop, desk):
    commit = shop.worked("a")
    hook = shop.remote.path / "hooks" / "pre-receive"
    hook.write_text("#!/bin/sh\necho main is frozen; exit 1\n")
    hook.chmod(0o755)
    shop.approve("a")
    assert "main is frozen" in shop.delivery("a").waiting_on
    desk.age(601)
    for _ in range(2):
        (asked,) = desk.decisions()
        desk.age(60)
    assert (asked.class_, "main is frozen" in asked.question) == ("delivery", True)
    hook.unlink()
    desk.answer("retry")
    assert (shop.delivery("a").stage, shop.head()) == ("delivered", commit)


def test_an_approved_run_that_cannot_be_looked_at_waits_for_a_person_and_aside(shop, desk):
    shop.worked("a")
    shop.worked("b")
    shop.approve("a", "b", settle=False)
    unrelated = shop.remote.git("commit-tree", "-m", "Start again", "main^{tree}")
    shop.remote.git("branch", "--force", "wavelease/a", unrelated)
    assert "no commit in common" in shop.look("a").waiting_on
    assert (desk.report("a").settled, shop.look("b").stage) == (True, "delivered")


def test_a_run_that_changes_nothing_delivers_nothing(shop, desk):
    shop.submit("a")
    desk.complete("a")
    assert (desk.decisions(), desk.report("a").status) == ([], "completed")
    assert shop.delivery("a").stage == "empty"


def test_a_merge_by_hand_is_noticed_and_recorded_with_its_reason(shop, desk):
    commit = shop.worked("a")
    shop.remote.git("update-ref", "refs/heads/main", commit)
    assert (shop.look("a").stage, desk.decisions()) == ("delivered", [])
    assert desk.report("a").steps[0].reason == "someone merged it by hand"


def test_a_branch_that_is_reset_to_its_target_is_not_taken_for_merged(shop):
    shop.worked("a")
    shop.remote.git("branch", "--force", "wavelease/a", "main")
    assert ["no longer holds" in shop.look("a").waiting_on for _ in range(2)] == [True, True]


def test_retrying_a_cancelled_run_that_someone_has_merged_only_completes_it(shop, desk):
    commit = shop.worked("a", task("late"))
    desk.do(control.cancel, "a")
    shop.remote.git("update-ref", "refs/heads/main", commit)
    shop.look("a")
    assert desk.do(telling.retry, "a", None).status == "completed"


@pytest.mark.parametrize("ending", ["cancel", "close"])
def test_a_run_that_a_person_ends_leaves_the_queue_unmerged(shop, desk, ending):
    before, _ = shop.head(), shop.worked("a")
    shop.approve("a", settle=False)
    desk.do(getattr(control, ending), "a", *[CloseRequest()] * (ending == "close"))
    desk.settle()
    assert (desk.do(queue.list_entries, None, Window()).items, shop.head()) == ([], before)


def test_a_stacked_run_starts_on_the_work_below_and_merges_after_it(shop, desk):
    shop.submit("a")
    shop.submit("b", stack_on="a")
    assert "stacked on" in desk.task("b").waiting_on
    shop.work("a")
    shop.work("b")
    assert shop.remote.files("wavelease/b") == {"README", "a", "b"}
    shop.approve("b")
    assert (shop.stages("ab"), desk.report("b").settled) == (["queued", "queued"], True)

    shop.remote.on_branch("main", "echo x > theirs")
    shop.approve("a")
    assert shop.stages("ab") == ["delivered", "delivered"]
    assert shop.remote.files("main") == {"README", "a", "b", "theirs"}


def test_what_is_taken_out_of_the_run_below_does_not_merge_on_an_earlier_approval(shop, desk):
    good = shop.worked("a")
    shop.worked("b", stack_on="a")
    shop.approve("b")
    shop.remote.on_branch("wavelease/a", "echo x > unwanted")
    shop.look("b")
    shop.remote.git("branch", "--force", "wavelease/a", good)
    shop.approve("a")
    assert shop.remote.files("main") == {"README", "a"}
    assert "unwanted" in desk.decisions()[0].context["changes"]


def test_a_fifth_run_on_a_stack_needs_a_decision(shop, desk):
    shop.submit("a", deliver="branch")
    for run, below in zip("bcde", "abcd", strict=True):
        shop.submit(run, deliver="branch", stack_on=below)
    (asked,) = desk.decisions()
    assert (asked.run_id, asked.context["action"]) == ("e", "stack")
    for run in "abcd":
        shop.work(run)
    assert desk.task("e").status == "blocked"
    desk.answer("approve")
    shop.work("e")
    assert shop.remote.files("wavelease/e") == {"README", *"abcde"}


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"stack_on": "absent"}, "no run 'absent'"),
        ({"stack_on": "plain"}, "only leaves a branch"),
        ({"stack_on": "above"}, "plain only leaves a branch"),
        ({"branch": "wavelease/plain"}, "cannot be shared"),
        ({"deliver": "pr"}, "needs the forge's URL"),
    ],
)
def test_what_cannot_be_delivered_is_refused_at_submit(shop, desk, options, words):
    desk.submit(task("x"), run_id="plain", repo=shop.remote)
    desk.submit(task("y"), run_id="above", repo=shop.remote, stack_on="plain")
    with pytest.raises(PlanError, match=words):
        shop.submit("a", **options)
