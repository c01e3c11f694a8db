"""Pull requests, with the same tests for a real Gitea and for the stand-in for GitHub."""

import shlex
import time

import pytest

from coordinator.engine.rules.landings import Ending
from coordinator.features.consults import staging
from coordinator.features.talking import telling
from tests.coordinator.features.delivery.forges.shop import (
    FIX,
    MARKS,
    ShopOnForge,
    findings,
    only_github,
)
from tests.coordinator.features.delivery.test_initiatives import create
from tests.coordinator.features.test_consults import consulted, execute, stage
from tests.support.desk import task
from wavelease import PlanError
from wavelease.api.report import Outcome
from wavelease.settings import ForgeSettings
from workers.policy.forges import Forges

pytestmark = MARKS


@only_github
def test_a_pull_request_tells_the_bad_news(shop, desk, forge):
    shop.worked("a", task("idle"), task("test", after=["a"], agent="tester"), deliver="pr")
    desk.claim("idle")
    desk.age(60)
    desk.complete("idle", result="", unchanged_because="It is there already", set_aside=["lib/x"])
    shop.check("test", "CONCERN", "Ask @team about\n# the cache")
    shop.look("a")
    news = [
        "test says CONCERN",
        "P1: Ask @\u200bteam about #\u200b the cache",
        "idle changed nothing",
    ]
    news += ["It is there already", "lib/x", "lost 1 attempt", "Took ", "Spent: "]
    assert [words for words in news if words not in forge.pulls()[0]["body"]] == []


def test_one_pull_request_is_kept_through_fix_cycles_until_a_person_merges_it(shop, desk, forge):
    shop.submit("nothing", deliver="pr")
    desk.complete("nothing")
    check = task("test", after=["a"], agent="tester")
    commit = shop.worked("a", check, deliver="pr", goal="Limit @team, closes #1", fix=FIX)
    shop.check("test")
    assert (shop.look("a").stage, desk.report("a").status) == ("ready", "completed")
    (pull,) = forge.pulls()
    assert f"test: PASS, at {commit}" in pull["body"]
    assert not any(call in pull["title"] + pull["body"] for call in ("@team", "#1"))
    assert desk.report("a").pull_request == pull["html_url"]
    for branch, words in {"wavelease/a": "open pull request", "main": "make it `base`"}.items():
        with pytest.raises(PlanError, match=words):
            shop.submit("b", branch=branch)

    for name in ("one", "two", "three", "old/one", "old/two"):
        forge.report(commit, name, "success")
    forge.report(commit, "old/three", "failure", "2 tests fail")
    assert len(shop.look("a").checks) == 6
    assert findings(shop, "fix-delivery-1") == ["The check old/three failed.\n2 tests fail"]
    fixed = shop.work("fix-delivery-1", "a")
    shop.check(shop.latest("a").alias)
    assert shop.look("a").stage == "ready"
    assert [f"PASS, at {fixed}" in pull["body"] for pull in forge.pulls()] == [True]

    forge.merge(1)
    shop.reaches("a", "delivered")
    assert shop.delivery("a").merged_commit == shop.head()


def test_only_someone_who_may_write_can_ask_for_changes(shop, desk, forge):
    shop.worked("a", fix=FIX)
    for _ in range(2):
        forge.review(1, "reader", said="Rewrite it")
    assert shop.look("a").stage == "queued"

    forge.review(1, "writer", said="Too lax", comment="Use 10")
    assert (shop.look("a").stage, desk.decisions()) == ("working", [])
    assert findings(shop, "fix-delivery-1") == ["Too lax\na:1: Use 10"]
    commit = shop.work("fix-delivery-1", "a")
    assert "waits for writer" in shop.look("a").waiting_on
    forge.review(1, "writer", approves=True)
    shop.look("a")
    shop.approve("a")
    shop.reaches("a", "delivered")
    assert shop.head() == commit


def test_a_stack_is_merged_in_order_once_its_checks_pass_again(shop, desk, forge):
    first = shop.worked("a")
    forge.report(first, "ci", "pending")
    assert shop.look("a").waiting_on == "waits for its checks: ci"
    forge.report(first, "ci", "success")
    shop.look("a")
    shop.worked("b", stack_on="a")
    shop.look("b")
    assert [pull["base"]["ref"] for pull in forge.pulls()] == ["main", "wavelease/a"]

    shop.commit("main", "echo x > theirs")
    shop.approve("a", "b")
    assert shop.look("a").waiting_on == "waits for its checks: ci"
    forge.report(shop.head("wavelease/a"), "ci", "success")
    shop.reaches("a", "delivered")
    shop.reaches("b", "delivered")
    assert shop.remote.files("main") == {"README", "a", "b", "theirs"}
    assert [(p["base"]["ref"], bool(p["merged_at"])) for p in forge.pulls()] == [("main", True)] * 2


@only_github
def test_a_pull_request_merged_into_a_branch_that_was_merged_before_is_not_delivered(shop, forge):
    shop.worked("a", deliver="pr")
    shop.look("a")
    shop.worked("b", deliver="pr", stack_on="a")
    forge.merge(1)
    forge.merge(2)
    shop.reaches("a", "delivered")
    assert "waits for wavelease/a to be merged into main" in shop.look("b").waiting_on
    forge.remote.on_branch("main", "git merge --squash wavelease/a")
    assert shop.look("b").stage == "delivered"


def test_a_new_check_voids_the_approval_and_a_closed_pull_request_ends_the_run(shop, desk, forge):
    before, commit = shop.head(), shop.worked("a")
    shop.look("a")
    shop.approve("a", settle=False)
    forge.report(commit, "ci", "success")
    assert [one.context["checks"] for one in desk.decisions()] == [{"ci": "passed"}]
    forge.close_pull(1)
    assert (shop.look("a").stage, desk.report("a").status) == ("closed", "cancelled")
    desk.do(telling.retry, "a", None)
    desk.settle()
    assert ([pull["state"] for pull in forge.pulls()], shop.head()) == (["closed", "open"], before)


@only_github
@pytest.mark.parametrize("limit", ["primary", "secondary"])
def test_nothing_is_asked_of_github_until_its_rate_limit_lifts(shop, forge, limit, monkeypatch):
    spent = {"x-ratelimit-remaining": "0", "x-ratelimit-reset": str(int(time.time()) + 600)}
    shop.submit("a", deliver="pr")
    forge.limited = (403, spent) if limit == "primary" else (429, {"retry-after": "600"})
    forge.calls.clear()
    shop.work("a")
    assert "waits for the rate limit" in shop.look("a").waiting_on
    assert len(forge.calls) == 1
    forge.limited, monotonic = None, time.monotonic
    monkeypatch.setattr(time, "monotonic", lambda: monotonic() + 601)
    shop.reaches("a", "ready")


@only_github
def test_a_wrong_token_is_named_as_the_cause_and_never_shown(desk, forge, repo, tmp_path):
    forge.token = "wrong-token"
    shop = ShopOnForge(desk, forge, repo, tmp_path / "mirrors")
    shop.submit("a", deliver="pr")
    assert "Bad credentials; check its token in WAVELEASE_FORGES" in shop.said("a")
    assert ("wrong-token" in shop.said("a"), desk.report("a").settled) == (False, True)


def test_a_forge_gets_only_its_own_repositories(desk):
    forges = Forges([ForgeSettings(kind="gitea", url="https://git.example", token="t")])
    ours = [
        "https://git.example/a/b.git",
        "git@git.example:a/b.git",
        "ssh://git@git.example:22/a/b",
    ]
    others = [
        "https://git.example.org/a/b",
        "https://git.example:8/a/b",
        "https://git.example/a/..",
    ]
    assert [bool(forges.find(url)) for url in ours + others] == [True] * 3 + [False] * 3


@pytest.mark.parametrize("forge", ["gitea"], indirect=True)
def test_a_spec_that_a_member_executes_becomes_one_pull_request(shop, desk, forge):
    create(desk)
    shop.submit("earlier", initiative="i", deliver="branch")
    spec = {"kind": "draft_spec", "title": "Limits", "path": "-d/it.md", "description": "$(x) %s"}
    action = stage(desk, consulted(desk, spec)[0])
    assert (forge.location in action.preview, execute(desk, action).status) == (True, "executed")

    attempt = desk.claim("spec", run_id=desk.do(staging.get, action.action_id).outcome.split()[1])
    variables = " ".join(f"{name}={shlex.quote(value)}" for name, value in attempt.env.items())
    shop.commit(attempt.source.branch, f"export {variables}; {attempt.command}")
    desk.finish(attempt, changed=["-d/it.md"])
    desk.land(attempt, Ending(Outcome.SUCCEEDED, commit=shop.head(attempt.source.branch)))
    desk.settle()
    assert [pull["title"] for pull in forge.pulls()] == ["Limits"]
    assert shop.remote.read(attempt.source.branch, "-d/it.md") == "$(x) %s"
