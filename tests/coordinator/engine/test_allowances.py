"""Allowances for calls through the gateway: asking, giving back, and pausing."""

from random import Random

import pytest

from coordinator.engine.attempts import heartbeat
from tests.support.desk import WORKER, task, usage
from wavelease.api.spending import Amount, Ask, ModelUsage, NextCall, Usage
from wavelease.api.wire import Heartbeat
from workers.agent.metering.meter import Meter, Want


def tokens(number):
    return Amount(0, number)


def ask(desk, attempt, number, least=None, keep=10**9, most=None):
    wanted = tokens(most or least or 0)
    asked = Ask(
        number=number, keep=tokens(keep), least=least and tokens(least), enough=wanted, most=wanted
    )
    return send(desk, attempt, Heartbeat(usage=Usage(), ask=asked))


def send(desk, attempt, beat):
    return desk.do(heartbeat.heartbeat, attempt.attempt_id, beat, who=WORKER).allowance


def stop_for_a_call(desk, alias, needs, spent=0):
    call = NextCall(worst_case=tokens(needs))
    desk.complete(alias, outcome="stopped", usage=usage(tokens=spent), next_call=call)


def test_a_call_gets_all_that_it_needs_or_nothing_and_what_is_given_back_is_free(desk):
    desk.submit(task("a"), task("b"), budget={"tokens": 6_400})
    a, b = desk.claim("a"), desk.claim("b")
    assert ask(desk, a, 1, least=5_000).tokens == 5_000
    refused = ask(desk, b, 1, least=2_000)
    assert (refused.tokens, refused.scarce, refused.ceiling.tokens) == (100, True, 6_400)
    assert ask(desk, a, 2, keep=0, most=5_000).tokens < 3_200
    assert ask(desk, b, 2, least=2_000).tokens == 2_000


def test_a_heartbeat_that_comes_late_takes_nothing_back(desk):
    desk.submit(task("a"), task("b"), budget={"tokens": 6_400})
    a, b = desk.claim("a"), desk.claim("b")
    ask(desk, a, 2, least=5_000)
    assert ask(desk, a, 1, keep=0) is None
    assert ask(desk, b, 1, least=2_000).tokens == 100


def test_a_run_pauses_only_when_no_task_of_it_has_a_call_that_fits(desk):
    run = desk.submit(task("large"), task("small"), budget={"tokens": 10_000})
    stop_for_a_call(desk, "large", needs=7_000, spent=4_000)
    assert (desk.claim("large"), desk.decisions()) == (None, [])
    assert "could cost more than is left" in desk.task("large").waiting_on
    desk.complete("small", usage=usage(tokens=1_000))
    (decision,) = desk.decisions()
    assert (
        "5,000 tokens of its budget of 10,000 tokens, and its next model call" in decision.question
    )
    assert (decision.context["next_call"], desk.report(run).pause_reason) == (7_000, "run-budget")
    desk.answer("extend", amount=1_000)
    assert desk.report(run).status == "paused"
    desk.answer("extend", amount=1_000)
    assert desk.claim("large").allowance.tokens == 7_000


def test_a_call_that_fits_neither_its_tasks_budget_nor_its_runs_asks_about_each(desk):
    run = desk.submit(task("a", budget={"tokens": 1_000}), budget={"tokens": 2_000})
    stop_for_a_call(desk, "a", needs=3_000)
    for level in ("task", "run"):
        assert desk.claim("a") is None
        assert [one.context["level"] for one in desk.decisions()] == [level]
        desk.answer("extend", amount=5_000)
    desk.complete("a")
    assert desk.report(run).status == "completed"


def test_an_attempt_that_is_alone_gets_all_that_its_call_asks_for(desk):
    desk.submit(task("a"), budget={"tokens": 100_000})
    asked = Ask(number=1, keep=tokens(0), least=tokens(1), enough=tokens(1), most=tokens(70_000))
    assert send(desk, desk.claim("a"), Heartbeat(usage=Usage(), ask=asked)).tokens >= 70_000


def test_the_monthly_ceiling_asks_too_and_raising_it_frees_the_task(desk):
    desk.limit(monthly_usd=1)
    desk.submit(task("a"), task("b"))
    b, call = desk.claim("b"), NextCall(worst_case=Amount(2_000_000))
    desk.complete("a", outcome="stopped", next_call=call)
    assert (desk.claim("a"), desk.decisions()) == (None, [])
    desk.finish(b)
    assert [one.context["level"] for one in desk.decisions()] == ["tenant"]
    desk.limit(monthly_usd=3)
    desk.reconciler.tick()
    assert (desk.decisions(), bool(desk.claim("a"))) == ([], True)


def test_the_decision_does_not_wait_for_a_task_that_cannot_run(desk):
    desk.submit(task("a"), task("b"), task("c", queue="unserved"), budget={"tokens": 2_000})
    b = desk.claim("b")
    stop_for_a_call(desk, "a", needs=3_000)
    assert (desk.claim("a"), desk.decisions()) == (None, [])
    desk.finish(b, "deferred", retry_after=80_000)
    desk.age(61)
    assert len(desk.decisions()) == 1


def test_with_on_budget_stop_a_call_that_does_not_fit_cancels_the_run(desk):
    run = desk.submit(task("a"), budget={"tokens": 2_000}, on_budget="stop")
    stop_for_a_call(desk, "a", needs=3_000)
    assert (desk.claim("a"), desk.decisions(), desk.report(run).status) == (None, [], "cancelled")


def test_a_task_whose_call_others_hold_the_money_for_waits_without_a_slot(desk):
    desk.submit(task("a"), task("b"), budget={"tokens": 10_000})
    stop_for_a_call(desk, "b", needs=6_000)
    ask(desk, a := desk.claim("a"), 1, least=6_000)
    assert (desk.claim("b"), desk.decisions(), desk.task("b").status) == (None, [], "waiting")
    desk.finish(a)
    assert desk.claim("b")


def test_spend_is_kept_by_model_over_attempts_and_a_repeated_report_adds_nothing(desk):
    run = desk.submit(task("a"))
    used = Usage(models=[ModelUsage(model="m", micro_usd=10**6, input_tokens=3, output_tokens=2)])
    send(desk, attempt := desk.claim("a"), Heartbeat(usage=used))
    desk.finish(attempt, "failed", usage=used)
    desk.complete("a", usage=used)
    (spend,) = desk.report(run).spend.by_model
    assert (spend.model, spend.usd, spend.input_tokens, spend.output_tokens) == ("m", 2, 6, 4)
    assert desk.task("a").spend.by_model == [spend]


def test_a_command_with_model_access_gives_its_run_the_default_budget(desk):
    run = desk.submit(task("a", model_access="openai"))
    assert desk.report(run).spend.budget_usd == 25


class Agent:
    """A real meter, with calls that are only numbers, over a line that loses and delays."""

    def __init__(self, desk, alias, random):
        self.desk, self.alias, self.random = desk, alias, random
        self.attempt = self.meter = self.reserved = None
        self.spent, self.late = 0, []

    def act(self):
        random = self.random
        if self.attempt is None:
            self.attempt = self.desk.claim(self.alias)
            self.meter = self.attempt and Meter(self.attempt.allowance, 75)
        elif self.reserved:
            # A provider's worst: most calls use all that they were let.
            used = random.choice(
                [self.reserved.tokens] * 2 + [random.randrange(self.reserved.tokens)]
            )
            self.meter.settle(self.reserved, Usage(tokens=used))
            self.spent, self.reserved = self.spent + used, None
        else:
            self._call(Want(*map(tokens, sorted(random.sample(range(100, 9_000), 3)))))

    def _call(self, want):
        meter = self.meter
        meter.expect(want)
        if meter.room.covers(want.least):
            self.reserved = want.most.at_most(meter.room)
            assert meter.reserve(self.reserved)
            meter.stop_waiting(self)
        else:
            meter.wait(self, want)
        used, asked = meter.news()
        fault, beat = self.random.random(), Heartbeat(usage=used, ask=asked)
        if fault < 0.15:
            self.late.append(beat)
        elif used:
            allowance = send(self.desk, self.attempt, beat)
            if fault > 0.3:
                meter.heard(used, asked, allowance)
            if self.late:
                send(self.desk, self.attempt, self.late.pop())


@pytest.mark.parametrize("seed", range(4))
def test_twenty_agents_never_pass_one_budget_whatever_is_lost_or_late(desk, seed):
    random, aliases = Random(seed), [f"t{n}" for n in range(20)]
    desk.submit(*map(task, aliases), budget={"tokens": 150_000})
    agents = [Agent(desk, alias, random) for alias in aliases]
    for _ in range(260):
        random.choice(agents).act()
        # The most that could be spent if the coordinator never answered again.
        held = (
            max(one.meter.room.tokens, 0) + (one.reserved or Amount()).tokens
            for one in agents
            if one.meter
        )
        assert sum(one.spent for one in agents) + sum(held) <= 150_000
    assert sum(one.spent for one in agents) > 75_000
