"""Commands that call a model through the gateway."""

import json
import shlex

import pytest

from tests.support.desk import task
from tests.support.fleet import freeze, kill, outcomes, thaw
from tests.support.model_wire import Long, Refuse, Say
from tests.support.scripted_model import KEY, ScriptedModel
from tests.support.waiting import until
from tests.workers.gateway.caller import PRICES, request

pytestmark = pytest.mark.slow

BODY = shlex.quote(json.dumps(request("messages", True, max_tokens=2_000)))
CALL = f'curl -sSf -H "x-api-key: $ANTHROPIC_API_KEY" "$ANTHROPIC_BASE_URL/v1/messages" -d {BODY}'


@pytest.fixture
def model():
    model = ScriptedModel()
    yield model
    model.close()


def worker(fleet, model, slots):
    prices = json.dumps({name: dict(price) for name, price in PRICES.items()})
    env = {"ANTHROPIC_API_KEY": KEY, "ANTHROPIC_BASE_URL": model.url, "WAVELEASE_PRICES": prices}
    return fleet.start_worker(slots, "default", **env)


def calling(alias, run=CALL, **fields):
    return task(alias, run=run, model_access="anthropic", max_attempts=1, **fields)


def test_a_command_gets_a_key_of_its_own_and_its_failures_are_sorted(new_fleet, model):
    fleet = new_fleet().start(slots=0)
    worker(fleet, model, 1)
    model.script("a", Refuse(529), Say("Done."), Refuse(401, "a revoked key"))
    done = fleet.run(calling("a", f"{CALL} && env | rev", verify="! env | grep ANTHROPIC"))
    assert (outcomes(done.tasks[0]), done.spend.tokens) == (["deferred", "succeeded"], model.tokens)
    assert ("Done." in done.tasks[0].result, KEY[::-1] in done.tasks[0].result) == (True, False)

    other = task("other", model_access="openai", max_attempts=1)
    refused, lacking = fleet.run(calling("a"), other, on_attempt_cap="fail").tasks
    assert "refused with 401: a revoked key" in refused.attempts[0].error
    assert "needs OPENAI_API_KEY or OPENAI_BASE_URL" in lacking.attempts[0].error


def test_a_command_that_makes_light_of_a_cut_reply_has_not_succeeded(new_fleet, model):
    fleet = new_fleet().start(slots=0)
    worker(fleet, model, 1)
    model.script("a", Long(Say("Half"), 5_000))
    paused = fleet.run(calling("a", f"{CALL}; true"), budget={"tokens": 3_500})
    assert (paused.pause_reason, outcomes(paused.tasks[0])) == ("run-budget", ["stopped"])


def test_twenty_agents_end_under_their_budget_through_a_freeze_and_a_crash(new_fleet, model, gates):
    """The provider's own record is the judge."""
    fleet, budget = new_fleet().start(slots=0), 500_000
    workers = [worker(fleet, model, 10) for _ in range(2)]
    model.script("a", Long(Say("More."), 1_000))
    forever = f"{gates.hold('go')}; while :; do {CALL} > /dev/null; sleep 0.1; done"
    run = fleet.submit(*(calling(f"t{n}", forever) for n in range(20)), budget={"tokens": budget})
    gates.reached("go", times=20)
    freeze(fleet.coordinator)
    gates.release("go")
    until(lambda: len(model.sent) >= 40)  # Two calls fit each first allowance.
    thaw(fleet.coordinator)
    until(lambda: len(model.sent) >= 80)
    kill(workers[0])
    paused = fleet.settle(run)
    assert (paused.pause_reason, len(paused.decisions)) == ("run-budget", 1)
    assert model.tokens <= paused.spend.tokens <= budget
    assert budget - paused.spend.tokens < paused.decisions[0].context["next_call"] < 3_000
