"""Products, charters, members, capacity, owners and completion."""

import pytest

from coordinator.access.principal import Principal
from coordinator.features import products, retention
from coordinator.features.initiatives import control, deferring, summaries
from coordinator.features.runs import extensions
from coordinator.features.talking import telling
from coordinator.paging import Window
from tests.coordinator.features.delivery.shop import DAY
from tests.coordinator.features.delivery.test_reviews import context_of
from tests.support.desk import UNWATCHED, task
from tests.support.repos import Repo
from wavelease import PlanError, WaveleaseError
from wavelease.api.initiatives import (
    InitiativeChange,
    InitiativeRequest,
    OwnRequest,
    ProductRequest,
)
from wavelease.api.report import Outcome
from wavelease.api.wire import DeferRequest, ExtendRequest, GcRequest

pytestmark = pytest.mark.one_database

MEMBER = Principal("default", "human", "member")
OUTSIDER = Principal("default", "human", "outsider")
CHARTER = {"goal": "Limit the API", "non_goals": ["Billing"]}


def create(desk, approved=True, **fields):
    request = InitiativeRequest(initiative_id="i", charter=CHARTER, members=["member"], **fields)
    desk.do(control.create, request)
    if approved:
        desk.answer("approve")


def summary(desk):
    return desk.do(summaries.summary, "i")


def test_planners_run_before_the_charter_is_approved_and_implementers_wait(desk):
    create(desk, approved=False)
    run = desk.submit(task("look", agent="explore"), task("a"), initiative="i")
    desk.complete("look")
    assert (desk.claim("a"), desk.task("look").status) == (None, "done")
    assert "charter of i" in desk.task("a").waiting_on
    with pytest.raises(WaveleaseError, match="not a member"):
        desk.answer("approve", who=OUTSIDER)
    desk.answer("approve", who=MEMBER)
    assert context_of(desk, desk.claim("a")).task.charter["non_goals"] == "- Billing"
    assert desk.report(run).initiative == "i"


def test_a_changed_charter_needs_approval_again_and_more_tasks_do_not(desk):
    create(desk)
    run = desk.submit(task("a"), initiative="i")
    desk.do(extensions.extend, run, ExtendRequest(tasks=[task("b")]))
    desk.do(control.amend, "i", InitiativeChange(charter=CHARTER))
    assert desk.decisions() == []
    desk.do(control.amend, "i", InitiativeChange(charter={"goal": "Billing too"}))
    assert desk.claim("a") is None
    desk.answer("approve")
    assert desk.claim("a")


def test_a_changed_charter_voids_the_approval_of_a_merge(shop, desk):
    create(desk)
    before, _ = shop.head(), shop.worked("a", initiative="i")
    shop.approve("a", settle=False)
    desk.do(control.amend, "i", InitiativeChange(charter={"goal": "Something else"}))
    desk.answer("approve")
    assert [one.context["action"] for one in desk.decisions()] == ["merge"]
    assert shop.head() == before


def test_a_changed_charter_replaces_the_open_approval_of_a_deployment(shop, desk):
    create(desk)
    shop.worked("a", initiative="i", deploy={"run": "./ship"})
    shop.approve("a")
    desk.do(control.amend, "i", InitiativeChange(charter={"goal": "Something else"}))
    assert [one.context["charter"] for one in desk.decisions() if one.task] == [2]


def test_its_capacity_and_its_pause_hold_across_repositories(desk):
    create(desk, capacity=1)
    desk.submit(task("a"), initiative="i", workspace="one")
    desk.submit(task("b"), initiative="i", workspace="two")
    first = desk.claim("a")
    assert desk.claim("b") is None
    desk.do(control.pause, "i", who=MEMBER)
    desk.finish(first)
    desk.age(60)
    assert desk.claim("b") is None
    desk.do(control.resume, "i")
    desk.settle()
    assert desk.claim("b")


def test_one_owner_at_a_time_until_the_lease_expires(desk):
    create(desk)
    desk.do(control.own, "i", OwnRequest(lasts="10m"), who=MEMBER)
    for refused in (
        lambda: desk.do(control.own, "i", OwnRequest()),
        lambda: desk.submit(task("a"), initiative="i"),
    ):
        with pytest.raises(WaveleaseError, match="member owns the initiative"):
            refused()
    desk.age(601)
    assert desk.do(control.own, "i", OwnRequest()).owner == "ada"


def test_it_completes_only_when_all_is_through_and_archiving_keeps_its_history(shop, desk):
    create(desk)
    shop.worked("a", initiative="i", deploy={"run": "./ship"})
    shop.approve("a")
    desk.submit(task("b", max_attempts=1), run_id="b", initiative="i", **UNWATCHED)
    attempt, seen = desk.claim("b"), summary(desk)
    assert [run.run_id for run in seen.undeployed + seen.runs] == ["a", "a", "b"]
    assert (len(seen.leases), len(seen.decisions)) == (1, 1)

    desk.finish(attempt, Outcome.FAILED)
    desk.answer("reject")
    desk.do(deferring.defer, "a", DeferRequest(reason="Later"))
    with pytest.raises(WaveleaseError, match=r"a is merged, but not deployed.*b has failed"):
        desk.do(control.complete, "i")
    desk.do(deferring.defer, "b", DeferRequest(reason="Later"))
    desk.do(telling.retry, "a", None)
    desk.answer("approve")
    desk.complete("deploy")
    desk.settle()
    assert desk.do(control.complete, "i").status == "completed"
    with pytest.raises(WaveleaseError, match="takes no more work"):
        desk.do(telling.retry, "b", None)

    desk.do(control.archive, "i", True)
    desk.age(400 * DAY)
    assert desk.do(retention.collect, GcRequest(older_than="1s")).runs == []
    assert desk.do(summaries.list_initiatives, False, Window()).items == []
    assert (summary(desk).archived, desk.report("b").deferred) == (True, "Later")


def test_a_product_is_found_from_any_clone_or_worktree_and_bounds_its_initiatives(desk, tmp_path):
    ours, other = (Repo.create(tmp_path / name) for name in ("ours", "other"))
    clone = ours.clone(tmp_path / "clone")
    for one in (ours, clone):
        one.git("config", "remote.origin.url", "https://127.0.0.1:1/team/shop.git")
    clone.git("worktree", "add", "-q", tmp_path / "tree")
    desk.do(products.register, ProductRequest(name="shop", repos=[str(ours)]))

    def holding(place):
        return [one.name for one in desk.do(products.list_products, str(place), Window()).items]

    assert list(map(holding, (clone, tmp_path / "tree", other))) == [["shop"], ["shop"], []]
    create(desk, product="shop")
    desk.submit(task("a"), initiative="i", repo=clone)
    with pytest.raises(PlanError, match="not a repository of the product shop"):
        desk.submit(task("b"), initiative="i", repo=other)
