"""Budgets, with real agents."""

import pytest

from tests.support.desk import task
from tests.support.fleet import freeze, kill, outcomes, thaw
from tests.support.waiting import alive, until

pytestmark = pytest.mark.slow


def report(line):
    return f"""echo '{line}' >> "$WAVELEASE_REPORT" """


NICKEL = report('{"usage": {"usd": 0.05, "tokens": 1200}}')


@pytest.mark.parametrize("trouble", ["policy down", "coordinator frozen"])
def test_twenty_agents_stop_at_the_budget(new_fleet, gates, tallies, trouble):
    """The agents keep their own record, so that the check does not rest on our metering."""
    fleet, ledger = new_fleet().start(slots=20), tallies / "ledger"
    ledger.touch()
    if trouble == "policy down":
        kill(fleet.policy)
    script = (
        f"trap '' TERM; {gates.hold('go')}; while :; do echo >> {ledger}; {NICKEL}; sleep 0.5; done"
    )
    run = fleet.submit(*(task(f"t{n}", run=script) for n in range(20)), budget={"usd": 5})
    gates.reached("go", times=20)
    gates.release("go")
    if trouble == "coordinator frozen":
        until(lambda: ledger.stat().st_size >= 30)
        freeze(fleet.coordinator)
        until(lambda: not any(map(alive, gates.arrivals("go"))))
        assert ledger.stat().st_size * 0.05 <= 6
        thaw(fleet.coordinator)
    if trouble == "policy down":
        until(
            lambda: (
                {t.waiting_on for t in fleet.client.status(run).tasks} == {"the budget is spent"}
            )
        )
        assert ledger.stat().st_size * 0.05 <= 6
        fleet.start_policy()

    paused = fleet.settle(run)
    print(f"spent ${paused.spend.usd}; the agents counted ${ledger.stat().st_size * 0.05:.2f}")
    assert (paused.pause_reason, len(paused.decisions)) == ("run-budget", 1)
    assert 4.5 <= paused.spend.usd <= ledger.stat().st_size * 0.05 + 1e-9 <= 6 + 2e-9
    assert {outcome for t in paused.tasks for outcome in outcomes(t)} == {"stopped"}


def test_stopped_work_is_saved_and_goes_on_after_extend(fleet, repo, gates):
    script = f"echo x > a; {NICKEL}; [ $WAVELEASE_ATTEMPT = 2 ] || {{ {gates.hold('never')}; }}"
    paused = fleet.run(task("a", run=script, max_attempts=1), repo=repo, budget={"usd": 0.05})
    (stopped,) = paused.tasks[0].attempts
    assert (stopped.error, repo.read(stopped.saved_ref, "a")) == ("the budget is spent", "x")
    fleet.client.answer(paused.decisions[0].decision_id, "extend", amount=1)
    done = fleet.settle(paused.run_id)
    assert (done.status, done.spend.usd, done.spend.tokens) == ("completed", 0.1, 2400)


def test_a_step_larger_than_the_allowance_does_not_restart_the_agent(fleet):
    dollar = report('{"usage": {"usd": 1}}')
    done = fleet.run(
        task("a", run=f"for n in 1 2 3; do {dollar}; sleep 0.2; done"), budget={"usd": 4}
    )
    assert (outcomes(done.tasks[0]), done.spend.usd) == (["succeeded"], 3)


def test_an_agent_with_no_prices_is_still_stopped_by_a_dollar_budget(fleet):
    tokens = report('{"usage": {"tokens": 5000}}')
    paused = fleet.run(task("a", run=f"while :; do {tokens}; sleep 0.5; done"), budget={"usd": 1})
    assert (paused.pause_reason, paused.spend.usd) == ("run-budget", None)
    assert paused.spend.tokens <= 20_000


def test_a_bad_usage_line_is_warned_of_in_the_log(fleet):
    done = fleet.run(task("a", run=f"{NICKEL}; " + report('{"usage": {"usd": -5}}')))
    assert done.spend.usd == 0.05
    assert "ignored a report line (usd: " in fleet.client.log(done.run_id, "a").text
