"""An agent that asks for a specialist, or for a change outside its paths."""

import pytest

from coordinator.access import tokens
from coordinator.features import specialists
from tests.support.desk import UNWATCHED, task
from wavelease import WaveleaseError
from wavelease.api.program import HelpRequest


def asks(desk, attempt, description="Mend the schema.", **fields):
    agent = tokens.authenticate(desk.backend, attempt.token)
    request = HelpRequest(description=description, **fields)
    return desk.do(specialists.ask_for_help, request, who=agent).alias


def test_the_asker_waits_with_no_slot_or_lease_and_gets_the_result(desk):
    run = desk.submit(task("a", ["app"]), task("check", after=["a"], agent="tester"))
    attempt = desk.claim("a")
    helper = asks(desk, attempt, writes=["db", "app/model"])
    assert asks(desk, attempt, writes=["db"]) == helper
    assert desk.finish(attempt).outcome == "asked"
    assert desk.task("a").waiting_on == "waits for help-a-1, which it asked for"
    assert (desk.claim("a"), desk.report(run).settled) == (None, False)

    desk.complete(helper, result="I added the column.")
    attempt = desk.claim("a")
    assert "I added the column." in attempt.context.answers[0].answer
    desk.finish(attempt)
    assert desk.task("check").depends_on == ["a", helper]
    desk.complete("check", verdict="PASS")
    assert desk.report(run).status == "completed"


def test_a_specialist_that_ends_first_or_fails_leaves_nobody_waiting(desk):
    desk.submit(task("a"), max_attempts=1, **UNWATCHED)
    attempt = desk.claim("a")
    desk.complete(asks(desk, attempt, agent="security-review"), result="Hash it.")
    desk.finish(attempt)
    attempt = desk.claim("a")
    helper = asks(desk, attempt, "More.", agent="explore")
    desk.finish(attempt)
    desk.complete(helper, outcome="failed")
    assert "help-a-2 is failed" in desk.claim("a").context.answers[1].answer


@pytest.mark.one_database
def test_help_stays_within_the_runs_caps_and_rules(desk):
    desk.submit(
        task("a"),
        task("b"),
        task("c", agent="tester", depends_on=["b"]),
        max_extensions=1,
        protected=["ci"],
    )
    desk.complete("b")
    attempt = desk.claim("a")
    for who, fields, words in [
        (attempt, {"agent": "wizard"}, "no agent 'wizard'"),
        (attempt, {"writes": ["ci/x"]}, "protects"),
        (desk.claim("c"), {}, "changes nothing"),
    ]:
        with pytest.raises(WaveleaseError, match=words):
            asks(desk, who, **fields)
    with pytest.raises(WaveleaseError, match="Use `ask`"):
        asks(desk, desk.claim(asks(desk, attempt)))


@pytest.mark.one_database
@pytest.mark.parametrize("options", [UNWATCHED, {}], ids=["fails", "is skipped"])
def test_a_lost_helper_takes_none_of_the_plans_work_with_it(desk, options):
    after_it = task("b", after=["a"]), task("check", after=["a"], agent="tester")
    run = desk.submit(task("a"), *after_it, max_attempts=1, **options)
    attempt = desk.claim("a")
    helper = asks(desk, attempt, writes=["db"])
    desk.finish(attempt)
    desk.complete(helper, outcome="failed")
    if not options:
        desk.answer("skip_item")
    desk.complete("a")
    desk.complete("b")
    desk.complete("check", verdict="PASS")
    assert desk.report(run).status == "completed"
