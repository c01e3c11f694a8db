"""Allowances, budgets, ceilings and cool-downs."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest
from pydantic import ValidationError

from coordinator.engine.attempts import heartbeat
from coordinator.features import limits
from coordinator.features.runs import answers
from coordinator.views import board
from tests.coordinator.engine.test_decisions import refusal
from tests.support.desk import DIRECTOR, WORKER, task, usage
from wavelease import WaveleaseError
from wavelease.api.decisions import AnswerRequest
from wavelease.api.spending import Usage
from wavelease.api.wire import Heartbeat


def overspend(desk, alias, **used):
    """An attempt that is stopped for its budget, and the claim after it that finds so."""
    desk.complete(alias, outcome="stopped", usage=usage(**used))
    assert desk.claim(alias) is None


@pytest.mark.every_variant
def test_allowances_never_add_up_to_more_than_the_budget(desk):
    desk.submit(*(task(f"t{n}") for n in range(8)), budget={"usd": 0.000005})
    with ThreadPoolExecutor(8) as pool:
        started = [one for one in pool.map(desk.claim, [f"t{n}" for n in range(8)]) if one]
    assert sum(attempt.allowance.micro_usd for attempt in started) == 5


def test_money_that_is_held_makes_a_task_wait_and_does_not_pause_the_run(desk):
    run = desk.submit(task("a"), task("b"), task("c"), budget={"usd": 1})
    a, b = desk.claim("a"), desk.claim("b")
    allowance = desk.use(a, usd=0.98)
    assert allowance.micro_usd + b.allowance.micro_usd == 1_000_000
    assert (allowance.last, desk.claim("c"), desk.decisions()) == (False, None, [])
    assert "hold what is left of the run's budget" in desk.task("c").waiting_on
    desk.finish(b)
    assert desk.claim("c").allowance.micro_usd > 0
    assert desk.report(run).spend.usd == 0.98


@pytest.mark.parametrize(("dimension", "limit"), [("usd", 2), ("tokens", 2000)])
def test_a_spent_budget_pauses_the_run_until_it_is_extended(desk, dimension, limit):
    run = desk.submit(task("a", max_attempts=1), task("b"), budget={dimension: limit})
    overspend(desk, "a", **{dimension: limit * 3 // 2})
    assert (desk.claim("b"), desk.task("b").waiting_on) == (None, "the budget is spent")
    assert desk.decisions()[0].context["dimension"] == dimension
    assert desk.report(run).pause_reason == "run-budget"
    desk.answer("extend", amount=limit / 2)  # No more than the overshoot, so it asks again.
    assert desk.report(run).status == "paused"
    desk.answer("extend", amount=limit)
    desk.complete("a")
    desk.complete("b")
    assert desk.report(run).status == "completed"


@pytest.mark.every_variant
def test_of_fifty_answers_at_once_one_wins_and_extend_is_applied_once(desk):
    run = desk.submit(task("a"), budget={"usd": 1})
    overspend(desk, "a", usd=1)
    (decision,) = desk.decisions()

    def answer(_):
        try:
            request = AnswerRequest(option="extend", amount=3)
            return desk.do(answers.answer, decision.decision_id, request).status
        except WaveleaseError as error:
            return error.code

    with ThreadPoolExecutor(50) as pool:
        assert sorted(pool.map(answer, range(50))) == ["answered"] + ["decision_closed"] * 49
        list(pool.map(lambda _: desk.settle(), range(4)))
    assert desk.report(run).spend.budget_usd == 4


def test_a_director_may_extend_a_budget_to_twice_the_original(desk):
    desk.submit(task("a"), budget={"usd": 1})
    overspend(desk, "a", usd=1)
    assert refusal(desk.answer, "extend", amount=1.01, who=DIRECTOR).code == "forbidden"
    desk.answer("extend", amount=1, who=DIRECTOR)
    overspend(desk, "a", usd=1)
    assert refusal(desk.answer, "extend", amount=0.01, who=DIRECTOR).detail["required"] == "human"


@pytest.mark.parametrize("amount", [None, -1, 0, float("nan"), float("inf"), "lots", True, 1e12])
def test_a_bad_amount_is_refused(desk, amount):
    run = desk.submit(task("a"), budget={"usd": 1})
    overspend(desk, "a", usd=1)
    with suppress(ValidationError):
        assert refusal(desk.answer, "extend", amount=amount).code == "invalid_request"
    assert (len(desk.decisions()), desk.report(run).spend.budget_usd) == (1, 1)


def test_spend_never_goes_down(desk):
    run = desk.submit(task("a"))
    attempt = desk.claim("a")
    desk.use(attempt, usd=0.5, tokens=10)
    desk.use(attempt, usd=0.1, tokens=20)
    desk.finish(attempt, usage=usage())
    assert (desk.report(run).spend.usd, desk.report(run).spend.tokens) == (0.5, 20)


def test_a_tasks_budget_covers_all_its_attempts(desk):
    run = desk.submit(task("a", budget={"usd": 1}))
    desk.complete("a", outcome="failed", usage=usage(0.6))
    overspend(desk, "a", usd=0.4)
    assert desk.decisions()[0].task == "a"
    desk.answer("extend", amount=0.5)
    desk.complete("a")
    assert (desk.report(run).status, desk.task("a").spend.budget_usd) == ("completed", 1.5)


def test_on_budget_stop_asks_nobody(desk):
    run = desk.submit(task("a"), budget={"usd": 1}, on_budget="stop")
    overspend(desk, "a", usd=1)
    assert (desk.decisions(), desk.report(run).status) == ([], "cancelled")


def test_a_lost_attempts_allowance_is_an_estimate_until_a_late_report(desk):
    run = desk.submit(task("a"), budget={"usd": 6.4})
    attempt = desk.claim("a")
    desk.age(16)
    assert (desk.report(run).spend.usd, desk.report(run).spend.estimated) == (0.1, True)
    desk.finish(attempt, usage=usage(0.03))
    assert (desk.report(run).spend.usd, desk.report(run).spend.estimated) == (0.03, False)


def test_a_late_report_frees_a_task_whose_budget_only_the_estimate_had_spent(desk):
    run = desk.submit(task("a", budget={"usd": 1}))
    attempt = desk.claim("a")
    desk.use(attempt, usd=0.99)
    desk.age(20)
    assert desk.claim("a") is None
    assert len(desk.decisions()) == 1
    desk.finish(attempt, usage=usage(usd=0.99))
    assert (desk.decisions(), desk.report(run).status) == ([], "running")
    assert desk.claim("a")


def test_tokens_with_no_cost_leave_it_unknown_and_still_use_up_a_dollar_budget(desk):
    run = desk.submit(task("a"), budget={"usd": 1})
    desk.complete("a", outcome="stopped", usage=Usage(tokens=20_000, unpriced_tokens=20_000))
    assert desk.claim("a") is None
    assert (desk.report(run).spend.usd, desk.report(run).spend.charged_usd) == (None, 1.5)
    assert ("a", "budget.warning") in desk.history(run)


def test_an_agent_that_reports_nothing_under_a_budget_has_an_unknown_cost(desk):
    run = desk.submit(task("a"), budget={"usd": 1})
    desk.complete("a")
    assert (desk.report(run).spend.usd, ("a", "budget.warning") in desk.history(run)) == (
        None,
        True,
    )


def test_the_monthly_ceiling_spans_runs_and_one_extension_frees_them_all(desk):
    desk.limit(monthly_usd=1)
    runs = [desk.submit(task(name), workspace=name) for name in "ab"]
    overspend(desk, "a", usd=1)
    assert (desk.claim("b"), len(desk.decisions())) == (None, 2)
    assert refusal(desk.answer, "extend", amount=0.5, who=DIRECTOR).code == "forbidden"
    desk.answer("extend", amount=5)
    assert ([desk.report(run).status for run in runs], desk.decisions()) == (["running"] * 2, [])
    assert desk.do(limits.get, None).spent_usd == 1


def test_a_stall_is_flagged_in_a_run_that_has_met_the_monthly_ceiling(desk):
    desk.limit(monthly_usd=1)
    run = desk.submit(task("a"))
    overspend(desk, "a", usd=1)
    desk.answer("extend", amount=5)
    desk.do(heartbeat.heartbeat, desk.claim("a").attempt_id, Heartbeat(quiet_for=700), who=WORKER)
    desk.reconciler.tick()
    desk.settle()
    assert [one.alias for one in desk.do(board.rollup, run).stalled] == ["a"]


def test_max_parallel_holds_and_its_waiters_go_in_order(desk):
    desk.submit(*(task(name) for name in "abcd"), max_parallel=1)
    first = desk.claim("a")
    assert (desk.claim("b"), desk.claim("c")) == (None, None)
    assert desk.task("b").waiting_on == "waits for room: the run may run 1 at once"
    desk.finish(first)
    assert [desk.task(name).status for name in "bc"] == ["queued", "waiting"]
    assert desk.claim("d") is None
    assert desk.claim("b") is not None


@pytest.mark.every_variant
@pytest.mark.parametrize(
    "limit",
    [{"running": 2}, {"per_repo": 2}, {"harness": {"command": 2}}, {"weight": {"heavy": 2}}],
)
def test_a_tenants_ceilings_hold_across_scopes(desk, repo, limit):
    desk.limit(**limit)
    for name in "abcde":
        desk.submit(task(name, weight="heavy"), repo=repo, lease_scope="branch")
    with ThreadPoolExecutor(5) as pool:
        started = [attempt for attempt in pool.map(desk.claim, "abcde") if attempt]
    assert len(started) == 2
    desk.finish(started[0])
    desk.reconciler.tick()
    statuses = sorted(desk.task(name).status for name in "abcde")
    assert statuses == ["done", "queued", "running", "waiting", "waiting"]


def test_a_task_that_waits_for_room_holds_up_no_other_weight_and_no_lease(desk):
    desk.limit(weight={"heavy": 1})
    desk.submit(
        task("big", weight="heavy"), task("next", ["x"], weight="heavy"), task("small", ["x"])
    )
    assert [bool(desk.claim(name)) for name in ("big", "next", "small")] == [True, False, True]


def test_a_provider_cools_down_across_runs_and_no_attempt_is_charged(desk):
    desk.submit(task("a", provider="acme", max_attempts=1))
    desk.submit(task("b", provider="acme"), task("c", provider="other"), workspace="elsewhere")
    desk.complete("a", outcome="deferred", retry_after=600)
    assert (desk.claim("b"), bool(desk.complete("c"))) == (None, True)
    (cooling,) = desk.do(board.board).cool_downs
    assert (
        desk.task("b").waiting_on == f"acme cools down until {cooling.until:%Y-%m-%d %H:%M:%S} UTC"
    )
    desk.age(590)
    assert desk.task("b").status == "waiting"
    desk.age(20)
    assert (desk.claim("a").number, desk.claim("b").number) == (2, 1)
