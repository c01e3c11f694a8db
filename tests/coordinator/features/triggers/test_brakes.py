"""What stops a trigger by itself, and who may start it again."""

import pytest
from sqlalchemy import delete, select

from coordinator.access import tokens
from coordinator.features.notifications import targets
from coordinator.features.talking import telling
from coordinator.features.triggers import control
from coordinator.store.tables import Job, JobKind, Run
from tests.coordinator.features.triggers.keeper import DAY, person
from tests.support.desk import usage
from wavelease import WaveleaseError
from wavelease.api.directing import TargetRequest
from wavelease.api.talking import TellRequest
from wavelease.api.triggers import FireRequest

BY_A_MODEL = {"alias": "a", "description": "Do it.", "writes": "a"}


def test_three_failures_in_a_row_pause_it_and_tell_someone(keeper, desk):
    desk.do(targets.register, TargetRequest(name="ops", url="http://127.0.0.1:1/"))
    keeper.add(webhook=True, plan={"notify": ["ops"]})
    for outcome in ("failed", "failed", "succeeded", "failed", "failed", "failed"):
        assert keeper.shown.paused_because is None
        keeper.fire()
        keeper.end_run(outcome)
    (decision,) = desk.decisions()
    assert decision.question == "The trigger t is paused: its last 3 runs have failed. Resume it?"
    notices = desk.rows(select(Job).filter_by(kind=JobKind.NOTIFY))
    assert sum(decision.decision_id in str(one.payload) for one in notices) == 1

    with pytest.raises(WaveleaseError, match="Only human:keeper, or an admin"):
        desk.answer("resume", who=person(desk, "other"))
    desk.answer("resume", who=keeper.who)
    keeper.fire()
    keeper.end_run("failed")
    assert keeper.shown.paused_because is None


@pytest.mark.one_database
def test_a_run_that_is_refused_is_a_failure(keeper, repo):
    keeper.add(webhook=True, plan={"repo": repo, "base": "gone"})
    for _ in range(3):
        with pytest.raises(WaveleaseError, match=r"Nothing was started: .*gone"):
            keeper.fire()
    assert "last 3 runs" in keeper.shown.paused_because


def test_the_runs_of_a_day_are_counted(keeper, desk):
    keeper.add(webhook=True, max_runs=1)
    keeper.fire()
    keeper.end_run()
    keeper.after(DAY + 1)
    keeper.fire()
    keeper.end_run()
    with pytest.raises(WaveleaseError, match="paused: it has had its 1 run for a day"):
        keeper.fire()
    assert len(desk.decisions()) == 1
    keeper.do(control.resume)
    assert (desk.decisions(), bool(keeper.fire())) == ([], True)


def test_failures_count_though_their_runs_were_removed(keeper, desk):
    keeper.add(webhook=True)
    for _ in range(3):
        keeper.fire()
        keeper.end_run("failed")
        with desk.backend.database.write() as session:
            session.execute(delete(Run))
    assert (keeper.after(), len(desk.decisions())) == (["failed"] * 3, 1)


def test_a_run_gets_no_more_than_is_left_of_the_day(keeper, desk):
    keeper.add(BY_A_MODEL, webhook=True, daily_usd=30)
    for budget, spent in ((25, 20), (10, 10)):
        assert desk.report(keeper.fire()).spend.budget_usd == budget
        keeper.end_run(usage=usage(spent))
    with pytest.raises(WaveleaseError, match=r"has spent \$30"):
        keeper.fire()


def test_the_last_cents_of_a_day_start_nothing(keeper):
    keeper.add(BY_A_MODEL, webhook=True, daily_usd=20)
    keeper.fire()
    keeper.end_run(usage=usage(19.95))
    with pytest.raises(WaveleaseError, match=r"paused: it has spent \$19.95"):
        keeper.fire()


def test_a_run_that_is_reopened_gets_no_more_than_is_left_of_the_day(keeper, desk):
    keeper.add(BY_A_MODEL, webhook=True, daily_usd=12, plan={"budget": {"usd": 10}})
    first = keeper.fire()
    keeper.end_run(usage=usage(1))
    keeper.fire()
    desk.do(telling.tell, first, TellRequest(text="More."))
    assert desk.report(first).spend.budget_usd == 2


def test_it_acts_for_its_creator_until_their_token_is_revoked(keeper, desk):
    keeper.add(cron="0 0 1 1 *")
    with pytest.raises(WaveleaseError, match="Only human:keeper"):
        desk.do(control.fire, "t", FireRequest(), who=person(desk, "other"))
    assert desk.report(keeper.fire()).submitted_by == "human:keeper"
    keeper.end_run()
    desk.do(tokens.revoke, "keeper", None)
    assert keeper.after(400 * DAY) == ["completed"]
    assert "'keeper' was revoked" in desk.decisions()[0].question
    admin = person(desk, "admin", admin=True)
    assert desk.do(control.resume, "t", who=admin).created_by == "human:admin"
    assert keeper.after(400 * DAY) == ["completed", "running"]
