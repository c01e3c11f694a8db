"""What GitHub's CI does, and what a delivery makes of it."""

import pytest

from tests.coordinator.features.delivery.forges.shop import FIX, MARKS, findings, only_github
from tests.support.forges.github.ci import WORKFLOW

pytestmark = [*MARKS, only_github]
tokens = pytest.mark.parametrize(
    "denied", [set(), {"checks=read"}], ids=["classic", "fine-grained"]
)


def with_workflow(shop, text="on: [pull_request]"):
    shop.commit("main", f"mkdir -p .github/workflows; echo '{text}' > {WORKFLOW}")


@tokens
def test_nothing_goes_on_until_the_whole_workflow_has_reported(shop, desk, forge, denied):
    forge.denied = denied
    with_workflow(shop)
    commit = shop.worked("a")
    assert shop.look("a").waiting_on == f"waits for its checks: {WORKFLOW}"
    forge.run_workflow(commit, None, lint="success")  # A job that needs `lint` is not listed yet.
    desk.age(3600)
    assert (shop.look("a").waiting_on, desk.decisions()) == ("waits for its checks: CI", [])
    forge.run_workflow(commit, "success", lint="success", test="success", docs="skipped")
    shop.look("a")
    assert desk.decisions()[0].context["checks"] == dict.fromkeys(
        ("docs", "lint", "test"), "passed"
    )


@pytest.mark.parametrize("required", [False, True])
def test_checks_that_never_start_are_put_to_a_person(shop, desk, forge, required):
    forge.require_checks("test") if required else with_workflow(shop)
    commit = shop.worked("a")
    desk.age(601)
    (asked,) = desk.decisions()
    assert ("has not reported" in asked.question, desk.report("a").settled) == (True, True)
    assert [one.key for one in asked.options] == ["retry", *["go_on"] * (not required), "stop"]
    forge.report(commit, "test", "success") if required else desk.answer("go_on")
    shop.look("a")
    assert [one.class_ for one in desk.decisions()] == ["approval"]


def test_an_invalid_workflow_is_put_to_a_person_and_a_disabled_one_is_not_awaited(
    shop, desk, forge
):
    with_workflow(shop, "on: [")
    commit = shop.worked("a")
    forge.disabled = [WORKFLOW]
    assert shop.look("a").stage == "queued"
    forge.run_workflow(commit, "failure", event="push")
    assert "could not start" in shop.look("a").waiting_on
    assert "delivery" in [one.class_ for one in desk.decisions()]


@pytest.mark.parametrize(
    ("first", "denied"),
    [
        ("cancelled", {"checks=read"}),
        ("action_required", set()),
        ("waiting", set()),
        ("failure", set()),
    ],
)
def test_the_newest_run_of_each_workflow_counts(shop, desk, forge, first, denied):
    forge.denied = denied
    commit = shop.worked("a", fix=FIX)
    forge.run_workflow(commit, first, test=first)
    if first != "failure":
        shop.look("a")
        assert [one.class_ for one in desk.decisions()] == ["delivery"]
    forge.run_workflow(commit, "success", test="success")
    forge.run_workflow(commit, "cancelled", event="push", test="cancelled")
    assert (shop.look("a").stage, [one.class_ for one in desk.decisions()]) == (
        "queued",
        ["approval"],
    )
    forge.run_workflow(commit, "failure", path=".github/workflows/other.yml", test="failure")
    forge.run_workflow(commit, "success", test="success")
    assert (shop.look("a").stage, shop.latest("a").alias) == ("working", "fix-delivery-1")


@tokens
def test_a_fixer_hears_why_a_job_failed_and_an_optional_one_starts_no_fix(
    shop, desk, forge, denied
):
    forge.denied = denied
    forge.require_checks("test")
    commit = shop.worked("a", fix=FIX)
    forge.run_workflow(commit, "failure", test="success", nightly="failure")
    assert shop.look("a").stage == "queued"
    assert desk.decisions()[0].context["optional_checks"] == {"nightly": "failed"}
    log = (
        "noise\n" * 5_000
        + "\x1b[31mE  assert 1 == 2\x1b[0m\n##[error]exit code 1\nPost job cleanup"
    )
    where = {"path": "a", "start_line": 3, "message": "Too many", "annotation_level": "failure"}
    forge.run_workflow(
        commit, "failure", log=log, annotation=where, test="failure", nightly="failure"
    )
    shop.look("a")
    (said,) = findings(shop, "fix-delivery-1")
    assert said.endswith("noise\nE  assert 1 == 2\nexit code 1")
    assert ("a:3: Too many" in said, len(said) < 8_000) == (not denied, True)


@tokens
def test_an_idle_pull_request_costs_no_calls_and_is_looked_at_less_often(shop, desk, forge, denied):
    forge.denied = denied | {"rules"}
    forge.run_workflow(shop.worked("a", deliver="pr"), "success", test="success")
    forge.review(1, "reader", approves=None, comment="Hello")
    assert shop.look("a").stage == "ready"
    forge.calls.clear()
    desk.age(24 * 3600)
    shop.look("a")
    forge.merge(1)
    desk.age(250)
    desk.settle()
    assert (forge.calls, shop.delivery("a").stage) == ([], "ready")
    desk.age(51)
    desk.settle()
    assert shop.delivery("a").merged_commit == shop.head()


def test_github_vouches_for_a_required_check_that_the_token_cannot_read(shop, forge):
    forge.denied = {"checks=read"}
    forge.require_checks("build")
    commit = shop.worked("a")
    assert shop.look("a").waiting_on == "waits for its checks: build"
    forge.report(commit, "build", "success")
    assert shop.look("a").stage == "queued"


def test_a_batch_awaits_each_runs_checks_and_no_run_merges_on_an_old_look(shop, desk, forge):
    heads = {run: shop.worked(run, gate="make test") for run in "abc"}
    forge.report(heads["c"], "e2e/x", "success")
    desk.age(31)
    desk.settle()
    shop.approve(*"abc")
    shop.gate()
    assert shop.look("a").waiting_on == "waits for its checks: e2e/x"
    forge.report(shop.head(forge.pulls()[3]["head"]["ref"]), "e2e/x", "success")
    forge.run_workflow(heads["c"], None)
    shop.look("a")
    assert [step.outcome for step in desk.report("b").steps[1:]] == [None]
    forge.close_pull(2)
    forge.run_workflow(heads["c"], "success")
    desk.age(121)
    desk.settle()
    assert (desk.report("b").status, "b" in shop.remote.files("main")) == ("cancelled", False)
