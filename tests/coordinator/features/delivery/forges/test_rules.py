"""A branch's rules and a login's rights: found before anything is spent, and never gone around."""

import json

import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa

from coordinator.features.runs import control
from tests.coordinator.features.delivery.forges.shop import FIX, MARKS, only_github
from tests.support.desk import task
from tests.support.variants import also
from tests.support.waiting import until
from wavelease.git.git import Git

pytestmark = MARKS


@only_github
@pytest.mark.parametrize(
    ("trouble", "words"),
    [
        (lambda forge: forge.denied.add("push"), "git's login cannot push"),
        (lambda forge: forge.denied.add("pull_requests=write"), "needs pull_requests=write"),
        (lambda forge: forge.denied.add("contents=write"), "cannot merge"),
        (lambda forge: forge.denied.update(("checks=read", "actions=read")), "cannot read checks"),
        (lambda forge: forge.require("required_signatures"), "set WAVELEASE_SIGNING_KEY"),
        (lambda forge: forge.require("required_linear_history"), "allow `merge_method: merge`"),
        (
            lambda forge: forge.require("update", update_allows_fetch_and_merge=False),
            "let this login",
        ),
    ],
)
def test_no_task_starts_while_the_run_could_not_be_delivered(shop, desk, forge, trouble, words):
    trouble(forge)
    shop.submit("a", merge_method="merge")
    assert (words in desk.decisions()[0].question, desk.claim("a")) == (True, None)
    assert desk.report("a").settled
    forge.denied.clear()
    forge._rules.clear()
    desk.answer("retry")
    assert (desk.decisions(), desk.task("a").status) == ([], "queued")


@pytest.mark.parametrize("by", ["github ruleset", "github classic", "github setting", "gitea"])
def test_where_merge_commits_are_forbidden_the_gated_tree_is_squashed(request, desk, by, shop_on):
    shop = shop_on(forge := request.getfixturevalue(by.split()[0]))
    if by == "gitea":
        forge.configure(allow_merge_commits=False, allow_fast_forward_only_merge=False)
    elif by == "github setting":
        forge.settings["allow_merge_commit"] = False
    else:
        forge.is_classic, forge.denied = by.endswith("classic"), {"administration=read"}
        forge.require("required_linear_history")
    shop.worked("a", gate="make test", closes=[12, 13])
    assert "Wavelease merges by squash" in shop.said("a")
    shop.commit("main", "touch theirs")
    shop.look("a")
    shop.approve("a")
    shop.look("a")
    gated = shop.check(shop.latest("a").alias).commit
    shop.reaches("a", "delivered")
    assert (shop.head("main^{tree}"), shop.delivery("a").merged_commit) == (
        shop.head(f"{gated}^{{tree}}"),
        shop.head(),
    )
    assert shop.remote.git("rev-list", "--merges", "main") == ""
    (pull,) = forge.pulls()
    assert (bool(pull["merged_at"]), "Closes #12\nCloses #13" in pull["body"]) == (True, True)


@only_github
@pytest.mark.parametrize("is_classic", [False, True])
def test_required_reviews_are_waited_for_and_the_run_holds_up_nobody(shop, desk, forge, is_classic):
    forge.is_classic, forge.denied = is_classic, {"administration=read"}
    forge.require("pull_request", required_approving_review_count=1)
    for run in "ab":
        shop.worked(run)
        shop.look(run)
    forge.review(2, "writer", approves=True)
    shop.approve("a", "b")
    assert (shop.stages("ab"), desk.decisions()) == (["queued", "delivered"], [])
    desk.age(601)
    assert "the forge blocks its pull request" in desk.decisions()[0].question
    forge.review(1, "writer", approves=True)
    shop.look("a")
    shop.reaches("a", "delivered")
    assert (desk.decisions(), desk.report("a").steps[-1].method) == ([], "merge")
    assert shop.delivery("a").merged_commit == shop.head()


@only_github
def test_a_refusal_is_shown_whole_and_a_merge_onto_a_moved_target_is_owned_up_to(shop, desk, forge):
    forge.refusal = "Repository rule violations found\n\nCommits must have verified signatures."
    shop.worked("a", merge_method="squash", deploy={"run": "ship"})
    shop.look("a")
    shop.approve("a")
    assert "found Commits must have verified signatures." in shop.delivery("a").waiting_on
    forge.refusal, forge.just_before_a_merge = (
        None,
        lambda: forge.remote.on_branch("main", "touch late"),
    )
    shop.look("a")
    assert "has not passed the gate" in desk.decisions()[0].question


@only_github
@pytest.mark.parametrize("ending", ["merged", "failed_checks", also("manual"), "cancel"])
def test_githubs_own_merge_queue_is_handed_the_gated_pull_request(shop, desk, forge, ending):
    forge.is_classic = ending == "manual"
    forge.require("merge_queue", merge_method="MERGE")
    for run in "ab":
        shop.worked(run, gate="make test", fix=FIX)
        shop.look(run)
    shop.approve("a", "b")
    for run, alias in shop.open_gates():
        attempt = desk.claim(alias, run_id=run)
        desk.finish(attempt, verdict="PASS", start=attempt.commit)
    assert (shop.look("a").waiting_on, sorted(forge.queue)) == (
        "is in GitHub's merge queue",
        [1, 2],
    )
    if ending == "cancel":
        forge.limited = 502, {}
        desk.do(control.cancel, "a")
        desk.settle()
        assert (desk.report("a").status, len(forge.queue)) == ("cancelled", 2)
        forge.limited = None
        desk.age(301)
        desk.settle()
        assert forge.queue == [2]
        return
    forge.run_workflow("f" * 40, "failure", event="merge_group", log="They clash", test="failure")
    forge.leave_queue(1, ending, "f" * 40)
    shop.look("a")
    if ending == "merged":
        merged = forge.merge(1, "merge")
        assert shop.look("a").merged_commit == merged
    elif ending == "manual":
        assert (forge.queue, [one.class_ for one in desk.decisions()]) == ([2], ["approval"])
    else:
        attempt = desk.claim("fix-delivery-1", run_id="a")
        assert "They clash" in attempt.context.findings[0].text


@pytest.mark.parametrize(
    ("forge", "method"), [also("github", "merge"), ("gitea", "squash")], indirect=["forge"]
)
def test_a_batch_passes_the_forges_checks_too_and_each_pull_request_ends(shop, desk, forge, method):
    forge.require_checks("ci")
    for run in ("a", "b", "bad"):
        forge.report(shop.worked(run, merge_method=method, fix=FIX), "ci", "success")
        shop.look(run)
    shop.approve("a", "b", "bad")
    judged = set()

    def has_found_it():
        for pull in (one for one in forge.pulls() if one["state"] == "open"):
            if (head := shop.head(pull["head"]["ref"])) not in judged:
                is_red = {"a", "bad"} <= shop.remote.files(head)
                forge.report(head, "ci", "failure" if is_red else "success")
                judged.add(head)
        desk.age(31)
        desk.settle()
        return shop.stages(["bad"]) == ["working"]

    until(has_found_it)
    assert (shop.stages("ab"), shop.remote.files("main")) == (["delivered"] * 2, {"README", *"ab"})
    assert [pull["state"] for pull in forge.pulls()] == ["closed", "closed", "open", "closed"]
    assert shop.remote.refs("refs/heads/wavelease-queue") == []


@only_github
def test_an_app_logs_in_to_git_and_the_forge_and_renews_its_tokens(
    new_fleet, desk, forge, tmp_path, shell
):
    key, plain = rsa.generate_private_key(65537, 2048), serialization.NoEncryption()
    (tmp_path / "keys").mkdir()
    (file := tmp_path / "keys" / "app.pem").write_bytes(
        key.private_bytes(
            serialization.Encoding.PEM, serialization.PrivateFormat.TraditionalOpenSSL, plain
        )
    )
    forge.app_key, forge.token_lasts, forge.expiries = key.public_key(), 20 * 60 + 3, {}
    assert Git().maybe("ls-remote", forge.location) is None
    app = {"kind": "github", "url": forge.url, "app_id": 7, "private_key_file": str(file)}
    said = shell.json("doctor", f"--repo={forge.location}", WAVELEASE_FORGES=json.dumps([app]))
    assert (
        "can push, open and merge"
        in next(one for one in said if one["check"] == "delivery")["detail"]
    )
    fleet = new_fleet(forges=json.dumps([app]), delivery_poll=0.5).start()
    pries = task("a", run=f"cat {file} > a; env | grep -c ghs_ >> a; true")
    run = fleet.run(pries, repo=forge.location, deliver="merge")
    first = set(forge.expiries)
    until(lambda: set(forge.expiries) - first)
    forge.expiries = {token: end for token, end in forge.expiries.items() if token not in first}
    fleet.client.approve_merges([run.delivery.approval])
    assert (fleet.settle(run.run_id).status, forge.remote.read("main", "a")) == ("completed", "0")


@only_github
def test_a_stacked_run_meets_no_false_conflict_after_a_forges_own_squash(shop, desk, forge):
    shop.worked("a", deliver="pr")
    shop.look("a")
    shop.submit("b", writes=["a"], stack_on="a", deliver="pr")
    shop.work("b", "a")
    forge.merge(1)
    shop.reaches("a", "delivered")
    assert (shop.look("b").stage, shop.head("wavelease/b^")) == ("ready", shop.head())


@pytest.mark.parametrize("forge", ["gitea"], indirect=True)
def test_giteas_rule_on_signatures_is_found_before_anything_is_spent(shop, desk, forge):
    forge.require_checks("ci", require_signed_commits=True)
    shop.submit("a")
    assert "WAVELEASE_SIGNING_KEY" in desk.decisions()[0].question
