"""Questions, fix cycles, stalls and cool-downs, with a real policy worker."""

import json
from pathlib import Path

import pytest

from tests.fleet import mortal_policy_worker
from tests.fleet.test_spending import report
from tests.support.desk import UNWATCHED, task
from tests.support.fleet import by_alias, outcomes
from tests.support.waiting import until

pytestmark = pytest.mark.slow

ASK = report('{"ask": {"question": "Tabs or spaces?", "options": ["tabs", "spaces"]}}')
COUNT_TO_TWO = [
    task("work", ["n"], run="echo 0 > n"),
    task("check", after=["work"], agent="tester", run='echo "n is $(cat n)"; [ $(cat n) = 2 ]'),
    task("ship", after=["check"], run="cp n ship"),
]
ADD_ONE = {"run": "grep -o 'n is [0-9]'; echo $(($(cat n) + 1)) > n"}


def test_an_agent_asks_its_slot_and_lease_are_freed_and_it_gets_the_answer(new_fleet, repo):
    fleet = new_fleet().start(slots=1)
    ask_first = f"[ $WAVELEASE_ATTEMPT = 2 ] || {{ echo draft > f; {ASK}; exit; }}"
    script = f'{ask_first}; cat "$WAVELEASE_CONTEXT"'
    tasks = task("asker", ["f"], run=script, max_attempts=1), task("other", ["f"], run="echo x > f")
    waiting = fleet.run(*tasks, repo=repo)
    assert (waiting.status, [t.status for t in waiting.tasks]) == ("running", ["blocked", "done"])
    assert repo.read(waiting.tasks[0].attempts[0].saved_ref, "f") == "draft"
    fleet.client.answer(waiting.decisions[0].decision_id, "spaces")
    asker = fleet.settle(waiting.run_id).tasks[0]
    assert outcomes(asker) == ["asked", "succeeded"]
    assert json.loads(asker.result)["answers"][0]["answer"] == "spaces"


def test_a_question_that_cannot_be_read_fails_the_attempt_and_lands_nothing(fleet, repo):
    nine = report(json.dumps({"ask": {"question": "?", "options": list("abcdefghi")}}))
    failed = fleet.run(task("a", run=f"echo x > a; {nine}"), repo=repo, **UNWATCHED)
    assert "at most 8" in failed.tasks[0].attempts[0].error
    assert failed.head is None


def test_a_failed_check_is_fixed_until_it_passes(fleet, repo):
    done = fleet.run(*COUNT_TO_TWO, repo=repo, fix=ADD_ONE)
    assert repo.landed(done.branch) == ["work", "fix-check-1", "fix-check-2", "ship"]
    assert (done.status, repo.read(done.branch, "ship")) == ("completed", "2")
    assert by_alias(done)["fix-check-2"].result.startswith("n is 1")


def test_killing_the_policy_worker_at_each_step_loses_and_repeats_nothing(new_fleet, repo):
    """It is killed just before, and then just after, each commit of each kind of job."""
    fleet = new_fleet(lost_after=4)
    fleet.start_coordinator()
    fleet.start_worker()
    run = fleet.submit(*COUNT_TO_TWO, repo=repo, fix=ADD_ONE, rigor="low")
    deaths = fleet.folder / "deaths"
    deaths.mkdir()

    def over():
        for decision in fleet.client.decisions(run_id=run).items:
            fleet.client.answer(decision.decision_id, "force", rationale="once more")
        return fleet.client.summary(run).ended_at

    while not over():
        policy = fleet.start_policy(prepare=mortal_policy_worker.prepare, DEATHS=str(deaths))
        until(lambda policy=policy: policy.poll() is not None or over())

    done = fleet.client.status(run)
    assert {file.name for file in deaths.iterdir()} >= {
        f"{moment} {event}"
        for moment in ("before", "after")
        for event in ("run.extended", "decision.raised", "run.running")
    }
    assert repo.landed(done.branch) == ["work", "fix-check-1", "fix-check-2", "ship"]
    assert (len(done.tasks), len(done.decisions), done.status) == (7, 1, "completed")


def test_a_silent_agent_is_flagged_and_then_ended_and_a_talkative_one_is_not(new_fleet, gates):
    fleet = new_fleet(stall_after=2, stall_limit=12, lost_after=5).start()
    talk = f"(while :; do echo working; sleep 0.3; done) & {gates.hold('talkative')}"
    tasks = task("silent", run=gates.hold("never"), max_attempts=1), task("talkative", run=talk)
    run = fleet.submit(*tasks, **UNWATCHED)
    assert [one.alias for one in until(lambda: fleet.client.rollup(run).stalled)] == ["silent"]
    assert "stalled" in fleet.reaches(run, "silent", "failed").attempts[0].error
    gates.release("talkative")
    assert outcomes(fleet.settle(run).tasks[1]) == ["succeeded"]
    stalls = [e.task for e in fleet.client.events(run).items if e.kind == "task.stalled"]
    assert stalls == ["silent"]


def test_a_rate_limit_cools_its_provider_down_for_every_run(fleet):
    limited = report('{"retry_after": 3600}') + "; exit 75"
    first = fleet.submit(task("a", run=limited, provider="acme", max_attempts=1))
    assert outcomes(fleet.reaches(first, "a", "waiting")) == ["deferred"]
    second = fleet.submit(task("b", provider="acme"))
    assert fleet.reaches(second, "b", "waiting", "acme cools down until").attempts == []


def test_it_shows_life_every_few_seconds_however_long_an_attempt_may_be_silent(new_fleet):
    fleet = new_fleet(lost_after="1h")
    fleet.start_policy()
    until(Path(fleet.env["WAVELEASE_HOME"], "alive").exists)
