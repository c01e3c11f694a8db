"""A verdict belongs to the commit that was reviewed."""

import pytest

from coordinator.access import tokens
from coordinator.features import products
from coordinator.features.agents import own_attempt
from tests.support.desk import task
from wavelease import PlanError
from wavelease.api.initiatives import ProductRequest

pytestmark = pytest.mark.one_database

REVIEW = {"alias": "review", "agent": "reviewer", "description": "Review it", "depends_on": ["a"]}


def demand(shop, path, agent):
    rule = {"paths": [path], "agents": [agent]}
    request = ProductRequest(name="shop", repos=[str(shop.remote)], reviews=[rule])
    shop.desk.do(products.register, request)


def context_of(desk, attempt):
    return desk.do(own_attempt.get_context, who=tokens.authenticate(desk.backend, attempt.token))


def test_a_new_commit_makes_a_verdict_stale_and_a_clean_update_does_not(shop, desk):
    first = shop.worked("a", REVIEW)
    shop.check("review")
    assert [(one.commit, one.stale) for one in shop.delivery("a").reviews] == [(first, False)]

    shop.remote.on_branch("wavelease/a", "echo more >> a")
    assert [one.stale for one in shop.look("a").reviews] == [True]
    assert desk.decisions() == []
    shop.check(shop.latest("a").alias)
    shop.remote.on_branch("main", "echo x > theirs")
    shop.approve("a")
    assert (desk.report("a").status, len(desk.report("a").tasks)) == ("completed", 3)


def test_work_that_lands_after_a_check_has_that_check_run_again(shop):
    shop.worked("a", task("test", after=["a"], agent="tester"), task("late", after=["test"]))
    shop.check("test")
    last = shop.work("late")
    assert shop.latest("a").alias == f"test-at-{last[:7]}"


def test_a_review_of_later_work_does_not_renew_the_same_agents_verdict_on_earlier_work(shop):
    second = REVIEW | {"alias": "second", "depends_on": ["b"]}
    shop.worked("a", REVIEW, task("b"), second)
    shop.check("review")
    last = shop.work("b")
    shop.check("second")
    shop.check(f"second-at-{last[:7]}")
    assert shop.delivery("a").stage == "queued"


def test_the_same_reviewer_twice_then_a_fresh_one_then_a_decision(shop, desk):
    shop.worked("a", REVIEW, fix={"run": "mend"}, max_extensions=5)
    shop.check("review", "FAIL", "No limit")
    seen = []
    for cycle in (1, 2):
        shop.work(f"fix-review-{cycle}", "a")
        attempt = desk.claim(f"review-recheck-{cycle}")
        context = context_of(desk, attempt)
        seen.append((context.task.agent, [one.text for one in context.findings]))
        desk.finish(attempt, verdict="FAIL", start=shop.head("wavelease/a"))
        desk.settle()
    assert seen == [("reviewer", ["No limit"]), ("critic", [])]
    assert [one.class_ for one in desk.decisions()] == ["extension-cap"]
    desk.answer("accept")
    assert desk.decisions()[0].context["reviews"] == "critic: FAIL"


def test_a_product_demands_a_reviewer_for_its_risky_paths_alone(shop, desk):
    demand(shop, "auth", "security-review")
    shop.worked("docs")
    shop.worked("auth")
    assert [one.run_id for one in desk.decisions()] == ["docs"]
    assert shop.latest("auth").agent == "security-review"
    shop.check(shop.latest("auth").alias)
    assert len(desk.decisions()) == 2


def test_an_author_cannot_stand_in_for_a_reviewer(shop):
    demand(shop, "auth", "engineer")
    with pytest.raises(PlanError, match="as a checker"):
        shop.submit("a")
