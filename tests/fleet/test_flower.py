"""What an operator sees and does in a real Flower."""

import httpx2
import pytest

from tests.support.desk import UNWATCHED, task
from tests.support.fleet import kill, outcomes
from tests.support.flower import Flower
from tests.support.waiting import alive

pytestmark = pytest.mark.slow


def test_attempts_are_found_by_run_and_alias_also_after_a_restart(new_fleet, repo):
    fleet = new_fleet().start()
    flower = Flower(fleet)
    run = fleet.run(
        task("work", run="echo x > work"),
        task("stray", run="echo x > elsewhere", max_attempts=1),
        task("good", after=["work"], agent="tester"),
        task("bad", after=["work"], agent="tester", run="false"),
        repo=repo,
        **UNWATCHED,
    ).run_id
    expected = {
        "work": ("SUCCESS", "attempt 1 succeeded"),
        "good": ("SUCCESS", "attempt 1 succeeded, verdict PASS"),
        "bad": ("FAILURE", "attempt 1 succeeded, verdict FAIL"),
        "stray": ("FAILURE", "attempt 1 failed: nothing landed: it wrote outside its lease"),
    }
    for alias, (state, words) in expected.items():
        flower.shows(f"run={run} task={alias}", state, words)
    flower.restart()
    for alias, (state, words) in expected.items():
        flower.shows(f"run={run} task={alias}", state, words)
    assert httpx2.get(f"{flower.url}/api/tasks", trust_env=False).status_code == 401


def test_terminate_ends_the_agent_for_good_and_a_lost_attempt_shows_as_failed(new_fleet, gates):
    fleet = new_fleet(lost_after=4).start()
    flower = Flower(fleet)
    run = fleet.submit(*(task(name, run=gates.hold(name)) for name in ("doomed", "other")))
    agent, bystander = gates.reached("doomed"), gates.reached("other")
    flower.terminate(flower.shows("task=doomed", "STARTED"))
    assert outcomes(fleet.reaches(run, "doomed", "blocked", "terminated")) == ["stopped"]
    assert (alive(agent), alive(bystander)) == (False, True)

    kill(fleet.worker)
    flower.shows("task=other", "FAILURE", "lost: its worker")
    gates.release("other")
    fleet.start_worker()
    assert [t.status for t in fleet.settle(run).tasks] == ["blocked", "done"]
    decision = fleet.decision(run).decision_id
    words = f"terminated it. Try again, skip it, or stop? Answer with: wavelease answer {decision}"
    flower.shows(f"run={run} decision={decision}", "FAILURE", words)
    assert len(gates.arrivals("doomed")) == 1
    flower.shows("task=doomed", "REVOKED")
