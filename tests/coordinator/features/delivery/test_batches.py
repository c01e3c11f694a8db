"""Approved runs that are gated together, on a bare remote."""

import pytest

from coordinator.features.delivery import control as delivery_control
from coordinator.features.runs import control
from tests.coordinator.features.delivery.shop import Shop
from tests.support.variants import also
from wavelease.api.wire import AmendRequest
from workers.git.mirror import RemoteError
from workers.policy.delivery import moves

pytestmark = pytest.mark.slow
once = pytest.mark.one_database
GATE = {"gate": "make test"}


def approved(shop, runs, **options):
    shop.remote.git("config", "core.logAllRefUpdates", "true")
    for run in runs:
        shop.worked(run, **GATE, **options)
    shop.approve(*runs)


def states(shop):
    """The files of the target after each push to it."""
    pushed = shop.remote.git("reflog", "--format=%H", "main").split()
    return [shop.remote.files(commit) - {"README"} for commit in reversed(pushed)]


@pytest.mark.parametrize(
    ("desk", "method"), [("sqlite", "merge"), ("postgresql", "squash")], indirect=["desk"]
)
def test_approved_runs_share_one_gate_and_one_push_in_their_order(shop, desk, method):
    approved(shop, "cab", merge_method=method, closes=[7], deploy={"run": "ship"})
    assert "together with run c" in shop.delivery("b").waiting_on
    assert (shop.gate(), shop.open_gates(), states(shop)) == ({*"abc"}, [], [{*"abc"}])
    form = "--format=%(trailers:key=Wavelease-Run,valueonly)"
    assert shop.remote.git("log", "--first-parent", "--reverse", form, "main").split() == [*"cab"]
    assert bool(shop.remote.git("rev-list", "--merges", "main")) == (method == "merge")
    assert "Closes #7" in shop.remote.git("log", "-1", "main")
    # A step within the push has passed no gate, so none is deployed.
    assert [one.context["commit"] for one in desk.decisions()] == [shop.head()] * 3
    assert [len(desk.report(run).steps) for run in "abc"] == [1, 1, 1]
    assert shop.remote.refs("refs/heads/wavelease-queue") == []


@once
@pytest.mark.parametrize(
    ("runs", "sizes"),
    [
        ("bad a b c d", [5, 2, 1, 4]),
        ("a b bad c d", [5, 2, 3, 4]),
    ],
)
def test_only_the_run_at_fault_gets_a_fix_and_the_target_only_what_passed(shop, desk, runs, sizes):
    approved(shop, runs.split(), fix={"run": "mend"})
    seen = []
    while shop.open_gates():
        seen.append(shop.gate())
    assert [len(files) for files in seen] == sizes
    assert states(shop) == [files for files in seen if "bad" not in files]
    assert shop.stages(["bad", *"abcd"]) == ["working", *["delivered"] * 4]
    assert [run for run in runs.split() if "fix cycle" in shop.said(run)] == ["bad"]


@once
@pytest.mark.parametrize("leaves", ["pause", "cancel", "push", "amend"])
def test_a_run_that_leaves_while_its_batch_is_gated_is_not_merged(shop, desk, leaves):
    approved(shop, "abc")
    if leaves == "push":
        shop.remote.on_branch("wavelease/b", "echo more >> b")
    elif leaves == "amend":
        desk.do(delivery_control.amend, "b", AmendRequest(gate="make more"))
    else:
        desk.do(getattr(control, leaves), "b")
    assert [shop.gate(), shop.gate()] == [{*"abc"}, {*"ac"}]
    assert states(shop) == [{*"ac"}]


@once
def test_the_others_go_on_when_the_run_that_leads_them_is_cancelled(shop, desk):
    approved(shop, "abc")
    desk.do(control.cancel, "a")
    desk.settle()
    assert (shop.gate(), states(shop)) == ({*"bc"}, [{*"bc"}])
    assert shop.remote.refs("refs/heads/wavelease-queue") == []


@once
@pytest.mark.parametrize(("cancelled", "arrives"), [("b", False), ("b", True), ("a", True)])
def test_a_cancel_during_a_push_that_fails_ends_it_and_what_arrived_is_recorded(
    shop, desk, monkeypatch, cancelled, arrives
):
    def unheard(*arguments, merge=moves.merge):
        if arrives:
            merge(*arguments)
        raise RemoteError("the line is down")

    approved(shop, "abc", merge_method="squash", deploy={"run": "ship"})
    with monkeypatch.context() as patch:
        patch.setattr(moves, "merge", unheard)
        shop.gate()
        desk.do(control.cancel, cancelled)
        desk.age(31)
        desk.settle()
        assert desk.report(cancelled).status == "cancelled"
    desk.age(31)
    desk.settle()
    if not arrives:
        shop.gate()
    assert states(shop) == [{*"abc"} if arrives else {*"ac"}]
    assert [one.context["commit"] for one in desk.decisions()] == [shop.head()] * 2
    assert bool(shop.delivery("b").merged_commit) == arrives


@once
def test_a_batch_ends_before_a_conflict_and_before_other_secrets(shop):
    for run, path, secrets in (("a", "a", []), ("b", "b", []), ("c", "a", []), ("d", "d", ["KEY"])):
        shop.submit(run, writes=[path], secrets=secrets, **GATE)
        shop.work(run, path)
    shop.worked("e", **GATE)
    shop.approve(*"abcde")
    assert [shop.gate(), shop.gate(), shop.gate()] == [{*"ab"}, {*"abd"}, {*"abde"}]
    assert "conflicts with main" in shop.delivery("c").waiting_on


@once
@pytest.mark.parametrize("how", ["fails", "is lost"])
def test_a_gate_that_cannot_even_run_on_a_batch_charges_nobody(shop, desk, how):
    approved(shop, "ab")
    gate = shop.latest("a").alias
    if how == "fails":
        desk.finish(desk.claim(gate), "failed", error="setup failed")
    for _ in range(2 * (how == "is lost")):
        desk.claim(gate)
        desk.age(60)
    assert (desk.decisions(), shop.gate(), shop.gate()) == ([], {"a"}, {*"ab"})


@once
def test_a_remote_that_refuses_one_run_takes_the_others(shop):
    approved(shop, "abc")
    hook = shop.remote.path / "hooks" / "update"
    hook.write_text("#!/bin/sh\n[ $1 != refs/heads/main ] || ! git cat-file -e $3:b\n")
    hook.chmod(0o755)
    while shop.open_gates():
        shop.gate()
    assert (states(shop), "declined" in shop.delivery("b").waiting_on) == ([{"a"}, {*"ac"}], True)


@once
@pytest.mark.parametrize("runs", [also("a"), "ab"])
def test_a_target_that_outruns_the_gate_gets_a_decision_and_no_pile_of_merges(shop, desk, runs):
    approved(shop, runs)
    for number in range(5):
        assert desk.decisions() == []
        for _ in range(2):
            shop.remote.on_branch("main", f"echo {number} >> theirs")
            shop.look("a")
        shop.gate()
    (asked,) = desk.decisions()
    assert (asked.class_, "moved 5 times" in asked.question) == ("delivery", True)
    desk.answer("retry")
    while shop.open_gates():
        shop.gate()
    assert shop.stages(runs) == ["delivered"] * len(runs)
    assert len(shop.remote.git("rev-list", "--merges", "main").split()) == len(runs)


@once
def test_a_squash_is_the_gated_tree_and_what_is_stacked_on_it_meets_no_false_conflict(shop, desk):
    shop.worked("a", merge_method="squash", **GATE)
    shop.submit("b", writes=["a"], stack_on="a", merge_method="squash")
    shop.work("b", "a")
    shop.remote.on_branch("main", "touch theirs")
    shop.approve("a", "b")
    gated = shop.check(shop.latest("a").alias).commit
    assert shop.stages("ab") == ["delivered"] * 2
    assert shop.head("main~^{tree}") == shop.head(f"{gated}^{{tree}}")
    assert (shop.remote.read("main", "a"), shop.remote.git("rev-list", "--count", "main")) == (
        "a\nb",
        "4",
    )


@once
def test_a_local_clone_is_named_as_what_moves_and_not_its_origin(desk, remote, tmp_path):
    mine = remote.clone(tmp_path / "mine")
    mine.git("remote", "set-url", "origin", "https://git.example.com/team/shop.git")
    mine.git("switch", "--detach")
    shop = Shop(desk, mine, tmp_path / "its-mirrors")
    shop.worked("a", base="main", deploy={"run": "ship"})
    assert desk.decisions()[0].context["repository"] == str(mine)
    shop.approve("a")
    assert (desk.decisions()[0].context["target"], shop.delivery("a").repository) == (
        str(mine),
    ) * 2
    assert "example.com" not in shop.said("a")


@pytest.mark.parametrize(
    ("desk", "verdict"), [("sqlite", "PASS"), ("postgresql", "FAIL")], indirect=["desk"]
)
def test_no_deployment_comes_between_another_and_its_verification(shop, desk, verdict):
    approved(shop, "ab", deploy={"run": "ship", "verify": "probe"})
    shop.gate()
    for _ in "ab":
        desk.answer("approve")
    deploying = desk.claim("deploy", run_id="a")
    assert desk.claim("deploy", run_id="b") is None
    desk.finish(deploying)
    desk.settle()
    assert desk.claim("deploy", run_id="b") is None
    assert "run a to be verified" in desk.task("deploy", "b").waiting_on
    desk.finish(desk.claim("verify", run_id="a"), verdict=verdict)
    desk.settle()
    assert desk.claim("deploy", run_id="b")
