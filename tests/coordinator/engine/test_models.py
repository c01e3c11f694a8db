"""What the coordinator does differently for a task that a model does."""

import pytest
from sqlalchemy import select

from coordinator.features.agents import conversations
from coordinator.store.tables import Conversation, Event
from tests.support.agents import engineer, reviewer
from tests.support.desk import WORKER, harness, task
from wavelease import WaveleaseError
from wavelease.api.spending import Usage
from wavelease.api.wire import PackedConversation


def test_each_task_is_published_for_the_workers_that_have_its_harness(desk):
    desk.submit(engineer("any"), engineer("named", harness="codex"), task("command"))
    assert (desk.published(), desk.published("agents.default.default+*")) == (["command"], ["any"])
    assert desk.task("named").waiting_on == "no worker on queue default has the harness codex"
    assert desk.claim("named") is None
    desk.announce(name="other", harnesses=[harness("codex")])
    assert desk.published("agents.default.default+codex") == ["named"]
    assert desk.claim("any").harness == "claude"


@pytest.mark.parametrize(
    ("work", "budget", "usd"),
    [(engineer, None, 25), (engineer, "none", None), (engineer, {"usd": 2}, 2), (task, None, None)],
)
def test_a_plan_with_a_model_has_a_budget_unless_it_says_none(desk, work, budget, usd):
    assert desk.report(desk.submit(work("a"), budget=budget)).spend.budget_usd == usd


def test_a_model_gets_three_attempts(desk):
    desk.submit(engineer("a"))
    for expected in ("queued", "queued", "blocked"):
        desk.complete("a", outcome="failed")
        assert desk.task("a").status == expected


def test_a_harness_has_its_own_ceiling_and_cool_down(desk):
    desk.limit(harness={"claude": 1})
    desk.submit(engineer("a"), engineer("b"), engineer("c"), task("command"), task("later"))
    first = desk.claim("a")
    assert (desk.claim("b"), bool(desk.claim("command"))) == (None, True)
    desk.finish(first, "deferred", retry_after=600)
    assert (desk.claim("c"), bool(desk.claim("later"))) == (None, True)
    assert "claude cools down" in desk.task("c").waiting_on


@pytest.mark.parametrize(
    ("work", "fix", "fixer"),
    [
        (engineer, None, "engineer"),
        (engineer, {"agent": "scribe"}, "scribe"),
        (engineer, False, None),
        (task, None, None),
        (task, {"agent": "engineer"}, "engineer"),
    ],
)
def test_who_repairs_a_fail(desk, work, fix, fixer):
    run = desk.submit(work("a"), reviewer("r", "a"), fix=fix)
    desk.complete("a")
    desk.complete("r", verdict="FAIL")
    desk.settle()
    report = desk.report(run)
    assert [t.agent for t in report.tasks[2:3]] == ([fixer] if fixer else [])
    assert report.status == ("running" if fixer else "failed")


def test_a_conversation_is_kept_with_its_run_and_only_from_a_live_attempt(desk):
    def save(attempt, content):
        packed = PackedConversation(content=content)
        desk.do(conversations.put, attempt.attempt_id, packed, who=WORKER)

    desk.submit(engineer("a"))
    first = desk.claim("a")
    save(first, "first")
    desk.finish(first, "stopped")
    second = desk.claim("a")
    with pytest.raises(WaveleaseError, match="no running attempt"):
        save(first, "stale")
    assert desk.do(conversations.get, second.attempt_id, who=WORKER).content == "first"
    desk.finish(second)
    assert len(desk.rows(select(Conversation))) == 1


def test_a_model_that_reports_no_usage_is_not_free_beside_one_that_does(desk):
    run = desk.submit(engineer("metered"), engineer("quiet"), task("command"))
    desk.complete("metered", usage=Usage(micro_usd=500_000, tokens=10))
    desk.complete("quiet")
    desk.complete("command")
    assert [one.spend.usd for one in desk.report(run).tasks] == [0.5, None, 0]
    assert sum("reported no usage" in words for words in desk.rows(select(Event.message))) == 1
