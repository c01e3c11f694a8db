"""An approval holds once, for a day, for exactly what it showed."""

import pytest

from coordinator.features.delivery import control, queue
from coordinator.features.runs import answers
from coordinator.features.runs import control as runs
from coordinator.features.talking import telling
from tests.coordinator.features.delivery.shop import DAY
from tests.support.desk import DIRECTOR, SERVICE
from wavelease import WaveleaseError
from wavelease.api.decisions import AnswerRequest
from wavelease.api.wire import AmendRequest, ApproveRequest

YES = AnswerRequest(option="approve")


def test_a_merge_waits_for_a_person_and_records_where_the_target_stood(shop, desk):
    before, commit = shop.head(), shop.worked("a")
    (asked,) = desk.decisions()
    terms = [asked.context[name] for name in ("action", "target", "commit")]
    assert (terms, shop.head()) == (["merge", "main", commit], before)
    assert desk.report("a").settled
    for who in (DIRECTOR, SERVICE):
        with pytest.raises(WaveleaseError, match="human"):
            desk.do(queue.approve, ApproveRequest(decision_ids=[asked.decision_id]), who=who)

    shop.approve("a")
    report = desk.report("a")
    (step,) = report.steps
    assert (report.status, shop.head()) == ("completed", commit)
    assert (step.before, step.commit, step.approval) == (before, commit, asked.decision_id)
    assert (report.delivery.approved_by, "void" in shop.said("a")) == ("human:ada", False)


def test_a_used_approval_merges_nothing_more(shop, desk):
    commit = shop.worked("a")
    used = shop.delivery("a").approval
    shop.approve("a")
    shop.remote.on_branch("wavelease/a", "echo more >> a")
    with pytest.raises(WaveleaseError, match="answered already"):
        desk.do(answers.answer, used, YES)
    shop.look("a")
    assert shop.head() == commit


def test_a_commit_pushed_after_the_approval_voids_it(shop, desk):
    before, _ = shop.head(), shop.worked("a")
    old = shop.delivery("a").approval
    shop.approve("a", settle=False)
    shop.remote.on_branch("wavelease/a", "echo sneaked >> a")
    (again,) = desk.decisions()
    assert shop.head() == before
    assert f"{old} (approval) is void: the commit has changed" in shop.said("a")
    assert again.context["commit"] == shop.head("wavelease/a")


@pytest.mark.parametrize("given", [False, True])
def test_an_approval_expires_and_is_asked_for_again(shop, desk, given):
    before, _ = shop.head(), shop.worked("a")
    old = shop.delivery("a").approval
    if given:
        desk.do(runs.pause, "a")
        shop.approve("a")
    desk.age(DAY + 1)
    with pytest.raises(WaveleaseError, match=r"expired|already"):
        desk.do(answers.answer, old, YES)
    if given:
        desk.do(runs.resume, "a")
    assert [one.decision_id != old for one in desk.decisions()] == [True]
    assert shop.head() == before


@pytest.mark.parametrize("command", ["gate", "deploy", "verify"])
def test_a_changed_command_voids_the_approval(shop, desk, command):
    before, _ = shop.head(), shop.worked("a", gate="old", deploy={"run": "old"})
    shop.approve("a", settle=False)
    desk.do(control.amend, "a", AmendRequest(**{command: "new"}))
    assert [one.context[command] for one in desk.decisions()] == ["new"]
    assert shop.head() == before


def test_a_batch_with_one_outdated_approval_approves_nothing(shop, desk):
    shop.worked("a")
    shop.worked("b")
    seen = [shop.delivery(run).approval for run in "ab"]
    shop.remote.on_branch("wavelease/b", "echo more >> b")
    shop.look("b")
    with pytest.raises(WaveleaseError, match="already"):
        desk.do(queue.approve, ApproveRequest(decision_ids=seen))
    assert len(desk.decisions()) == 2


def test_a_rejected_merge_fails_the_run_and_a_retry_asks_again(shop, desk):
    commit = shop.worked("a")
    desk.answer("reject")
    assert desk.report("a").status == "failed"
    assert "rejected by human:ada" in shop.delivery("a").waiting_on
    desk.do(telling.retry, "a", None)
    desk.answer("approve")
    assert (desk.report("a").status, shop.head()) == ("completed", commit)
