"""A deployment has its own approval, and never starts twice on one."""

import pytest

from coordinator.features.delivery import control
from coordinator.features.runs import control as runs
from coordinator.features.talking import telling
from coordinator.store.tables import JobKind
from tests.coordinator.features.talking.steps import edit
from tests.support.variants import also
from wavelease.api.report import Outcome
from wavelease.api.wire import AmendRequest

pytestmark = [pytest.mark.one_database, pytest.mark.slow]

DEPLOY = {"run": "./ship", "verify": "./smoke", "secrets": ["CLOUD_KEY"]}


@pytest.fixture
def merged(shop):
    commit = shop.worked("a", deploy=DEPLOY, fix={"run": "mend"})
    shop.approve("a")
    return commit


def test_it_is_approved_apart_and_runs_on_the_merged_commit_then_is_verified(shop, desk, merged):
    (asked,) = desk.decisions()
    assert (asked.context["commit"], asked.context["command"]) == (merged, "./ship")
    assert (desk.claim("deploy"), shop.delivery("a").stage) == (None, "merged")
    desk.answer("approve")
    attempt = desk.claim("deploy")
    assert (attempt.commit, attempt.secrets) == (merged, ["CLOUD_KEY"])
    desk.finish(attempt)
    assert shop.check("verify").commit == merged
    report = desk.report("a")
    assert (report.status, report.delivery.stage) == ("completed", "delivered")
    assert [step.outcome for step in report.steps if step.action == "deploy"] == ["done"]


@pytest.mark.parametrize("outcome", ["lost", "failed", also("deferred"), also("stopped")])
def test_however_it_ends_it_is_not_tried_again_without_a_person(desk, merged, outcome):
    desk.answer("approve")
    attempt = desk.claim("deploy")
    if outcome != "lost":
        desk.finish(attempt, Outcome(outcome))
    desk.age(3600)
    (asked,) = desk.decisions()
    assert f"ended as {outcome}" in asked.question
    assert desk.claim("deploy") is None
    desk.answer("approve")
    assert desk.claim("deploy").number == 2


def test_a_changed_command_voids_an_approval_that_is_given_already(desk, merged):
    desk.answer("approve")
    desk.do(control.amend, "a", AmendRequest(deploy="./other"))
    assert desk.claim("deploy") is None
    assert [one.context["command"] for one in desk.decisions()] == ["./other"]


def test_a_failed_verification_fails_the_run_and_a_retry_deploys_nothing(shop, desk, merged):
    desk.answer("approve")
    desk.complete("deploy")
    shop.check("verify", "FAIL")
    assert (desk.report("a").status, shop.delivery("a").stage) == ("failed", "merged")
    desk.do(telling.retry, "a", None)
    shop.check("verify")
    assert (desk.report("a").status, len(desk.task("deploy").attempts)) == ("completed", 1)


def test_an_approval_does_not_cover_rolling_back_a_later_deployment(shop, desk, merged):
    desk.answer("approve")
    desk.do(runs.pause, "a")
    shop.worked("b", deploy={"run": "./ship"})
    shop.approve("b")
    desk.answer("approve")
    desk.complete("deploy")
    desk.do(runs.resume, "a")
    assert desk.claim("deploy", run_id="a") is None
    assert "would roll it back" in desk.decisions()[0].question


def test_a_new_setup_voids_its_approval_too(desk, merged):
    desk.answer("approve")
    edit(desk, "a", setup="./other")
    assert desk.claim("deploy") is None
    assert [one.context["setup"] for one in desk.decisions()] == ["./other"]


@pytest.mark.every_variant
def test_a_local_database_is_backed_up_before_an_approved_deployment(shop, desk):
    shop.worked("a", deploy={"run": "deploy"})
    shop.approve("a")
    back_up = desk.handlers.pop(JobKind.BACK_UP)
    desk.answer("approve")
    is_local = desk.backend.database.is_sqlite
    assert (
        desk.task("deploy").waiting_on == "waits for a backup of the local database"
    ) == is_local
    desk.handlers[JobKind.BACK_UP] = back_up
    desk.settle()
    assert len(list(desk.backend.settings.backups.glob("*.db"))) == is_local
    assert desk.claim("deploy")
