"""The whole way, with real workers: on a bare remote, on Gitea, and in a user's own clone."""

import json
from collections import Counter

import pytest

from coordinator.engine.core import jobs
from coordinator.store.database import clock
from coordinator.store.tables import Job
from tests.coordinator.features.delivery import deaths
from tests.support.desk import task
from tests.support.fleet import kill, outcomes
from tests.support.receivers import WebhookReceiver
from tests.support.variants import also
from tests.support.waiting import alive, until

pytestmark = pytest.mark.slow

GATE = "for name in $(cat calls-*); do test -f defs/$name || { echo no $name; exit 1; }; done"


def approve(fleet, *runs):
    fleet.client.approve_merges([fleet.settle(run).delivery.approval for run in runs])
    return [fleet.settle(run) for run in runs]


def test_two_runs_that_pass_alone_and_fail_together_never_both_reach_the_base(fleet, repo, remote):
    remote.on_branch("main", "mkdir defs; touch defs/old; echo old > calls-first")
    options = {"repo": remote, "deliver": "merge", "gate": GATE}
    check = task("check", after=["a"], agent="tester", run=GATE)
    rename = "mv defs/old defs/new; echo new > calls-first"
    mend = {"run": 'grep -q "no old" "$WAVELEASE_CONTEXT" && echo new > calls-second'}
    runs = [
        fleet.run(task("a", ["defs", "calls-first"], run=rename), check, **options),
        fleet.run(
            task("a", ["calls-second"], run="echo old > calls-second"), check, fix=mend, **options
        ),
        fleet.run(task("a", run="touch a"), **options),
    ]
    assert [run.delivery.stage for run in runs] == ["queued"] * 3
    first, second, third = approve(fleet, *(run.run_id for run in runs))
    assert (first.status, second.delivery.stage, third.status) == (
        "completed",
        "queued",
        "completed",
    )
    assert "calls-second" not in remote.git("log", "--name-only", "main")

    (second,) = approve(fleet, second.run_id)
    gates = [one for one in second.tasks if one.alias.startswith("gate")]
    assert [gate.verdict for gate in gates] == ["FAIL", "PASS"]
    assert gates[-1].checked_commit == remote.git("rev-parse", "main")
    assert remote.read("main", "calls-second") == "new"


def test_a_conflict_goes_back_as_a_fix_cycle_that_must_leave_no_markers(fleet, remote):
    resolve = "grep -q one README; grep -q two README; echo both > README"
    options = {
        "repo": remote,
        "deliver": "merge",
        "fix": {"run": f"set -e; [ $WAVELEASE_ATTEMPT = 1 ] || {{ {resolve}; }}"},
    }
    runs = [fleet.run(task("README", run=f"echo {n} > README"), **options) for n in ("one", "two")]
    _, second = approve(fleet, *(run.run_id for run in runs))
    assert (remote.read("main", "README"), second.delivery.approved_by) == ("one", None)
    assert outcomes(second.tasks[-1]) == ["failed", "succeeded"]
    assert "conflict markers" in second.tasks[-1].attempts[0].error
    approve(fleet, second.run_id)
    assert remote.read("main", "README") == "both"


def test_a_kill_after_the_merge_repeats_nothing_and_a_lost_deployment_waits(
    new_fleet, remote, gates
):
    fleet = new_fleet(lost_after=3)
    fleet.start_coordinator()
    worker = fleet.start_worker()
    deaths.arm(armed := fleet.folder / "armed", ["the merge"])
    dying = fleet.start_policy(prepare=deaths.prepare, ARMED=str(armed))
    deploy = {"run": gates.hold("deploy")}
    run = fleet.run(task("a", run="touch a"), repo=remote, deliver="merge", deploy=deploy)
    fleet.client.approve_merges([run.delivery.approval])
    until(dying.poll)
    assert remote.git("rev-parse", "main") == run.head
    assert [step.outcome for step in fleet.client.status(run.run_id).steps] == [None]

    remote.on_branch("main", "touch later")
    fleet.start_policy()
    fleet.client.answer(fleet.decision(run.run_id).decision_id, "approve")
    deploying = gates.reached("deploy")
    kill(worker)
    until(lambda: not alive(deploying))
    fleet.start_worker()
    assert "ended as lost" in fleet.decision(run.run_id).question
    report = fleet.settle(run.run_id)
    steps = [(step.action, step.commit, step.outcome) for step in report.steps]
    assert steps == [("merge", run.head, "done"), ("deploy", run.head, "failed")]
    assert (len(gates.arrivals("deploy")), remote.files("main")) == (1, {"README", "a", "later"})


@pytest.mark.parametrize(
    ("on", "method"), [("remote", "squash"), also("gitea", "merge"), ("github", "squash")]
)
def test_a_batch_is_merged_once_though_the_policy_worker_is_killed_at_each_step(
    new_fleet, request, tallies, on, method
):
    remote = where = request.getfixturevalue(on)
    settings = {"delivery_poll": 2}
    if forge := on != "remote" and remote:
        remote, where = forge.remote, forge.location
        settings["forges"] = json.dumps([{"kind": on, "url": forge.url, "token": forge.token}])
        settings["git_credentials"] = "".join(forge.logins)
    remote.git("config", "core.logAllRefUpdates", "true")
    fleet, before = new_fleet(**settings).start(), remote.git("rev-parse", "main")
    options = {
        "deliver": "merge",
        "merge_method": method,
        "gate": f"git rev-parse HEAD >> {tallies}/gated",
    }
    runs = [fleet.submit(task(name, run=f"touch {name}"), repo=where, **options) for name in "abc"]
    asked = [fleet.settle(run).delivery.approval for run in runs]
    kill(fleet.policy)
    fleet.client.approve_merges(asked)
    deaths.arm(armed := fleet.folder / "armed", deaths.STEPS)
    for _ in range(len(deaths.STEPS) + 1):
        with fleet.database.write() as session:  # In place of waiting for its jobs to be missed.
            jobs.hurry(session, Job.tries > 0, clock(session))
        is_last = not any(armed.iterdir())
        policy = fleet.start_policy(prepare=deaths.prepare, ARMED=str(armed))
        if is_last:
            break
        until(policy.poll)
    reports = [fleet.settle(run) for run in runs]
    gated = (tallies / "gated").read_text().split()
    assert [
        one for one in remote.git("reflog", "--format=%H", "main").split() if one != before
    ] == gated
    assert [(one.status, [one.delivery.merged_commit]) for one in reports] == [
        ("completed", gated)
    ] * 3
    assert (remote.files("main"), list(armed.iterdir())) == ({"README", *"abc"}, [])
    until(lambda: not remote.refs("refs/heads/wavelease-queue"))
    if forge:  # A request that was on its way at a kill can give the batch a second one.
        until(lambda: {pull["state"] for pull in forge.pulls()} == {"closed"})
        kinds = Counter(pull["title"] == "chore: merge 3 pull requests" for pull in forge.pulls())
        assert (kinds[False], kinds[True] > 0) == (3, True)


def test_from_a_charter_to_production_through_gitea(new_fleet, gitea, tallies):
    forges = json.dumps([{"kind": "gitea", "url": gitea.url, "token": gitea.token}])
    fleet = new_fleet(git_credentials=gitea.logins[0], forges=forges, delivery_poll=0.5)
    client, live = fleet.start().client, tallies / "live"
    with WebhookReceiver() as receiver:
        client.add_target("ops", receiver.url)
        client.register_product("shop", [gitea.location])
        charter = client.create_initiative("limits", {"goal": "Limit the API"}, product="shop")
        run = fleet.run(
            task("limit", run="echo 1000 > limit"),
            task("check", after=["limit"], agent="tester", run="test -s limit"),
            repo=gitea.location,
            initiative="limits",
            deliver="merge",
            gate='test -z "$(env | grep WAVELEASE_FORGES)"',
            fix={"run": "echo 10 > limit"},
            deploy={"run": f"cp limit {live}", "verify": f"cmp limit {live}"},
            notify=["ops"],
        ).run_id
        assert (fleet.task(run, "limit").status, gitea.pulls()) == ("blocked", [])
        client.answer(charter.approval, "approve")
        stale = fleet.decision(run)
        gitea.report(stale.context["commit"], "ci", "failure", "the limit is too high")
        until(lambda: client.decision(stale.decision_id).status == "withdrawn")

        client.answer(fleet.decision(run).decision_id, "approve")
        deployment = fleet.decision(run)
        assert (gitea.remote.read("main", "limit"), live.exists()) == ("10", False)
        assert [one.run_id for one in client.initiative("limits").undeployed] == [run]
        client.answer(deployment.decision_id, "approve")
        assert (fleet.settle(run).status, live.read_text()) == ("completed", "10\n")
        told = {"pull_request.ready", "run.merged", "run.deployed"}
        until(lambda: told <= {json.loads(body)["type"] for _, body in receiver.requests})
    assert ([pull["merged"] for pull in gitea.pulls()], gitea.comments(1)) == ([True], [])
    assert client.complete_initiative("limits").status == "completed"


def test_a_user_merges_in_their_own_clone_and_keeps_their_edits(shell, repo):
    (shell.folder / "charter.yaml").write_text("goal: Greet\nrisks: None\n")
    shell.up()
    shell("product", "add", "shop", "repo")
    shell("initiative", "create", "hi", "charter.yaml", "--product=shop")
    shell("answer", shell.json("initiative", "summary", "hi")["approval"], "approve")
    options = {"repo": repo, "run_id": "r", "deliver": "merge", "initiative": "hi"}
    options["merge_method"] = "squash"
    repo.sh("git config user.name Test; git config user.email test@localhost")
    shell("run", shell.plan(task("a", run="echo theirs > a"), **options), status=3)
    assert "not ready" in shell("merge", "r", status=1).err
    approval = shell("queue").err.split()[-1]
    shell("approve", approval)
    assert "wavelease merge r" in shell("wait", "r", status=3).out

    repo.sh("echo mine > a; echo edited >> README")
    assert "it would overwrite a in" in shell("merge", "r", status=1).err
    repo.sh("grep -q mine a; rm a")
    shell("merge", "r")
    assert (repo.read("main", "a"), repo.git("status", "--short")) == ("theirs", " M README")
    assert f"merged into main of {repo}" in shell("status", "r").out


def test_no_work_lands_on_a_remotes_default_branch_unapproved(fleet, repo, git_daemon):
    repo.git("branch", "-m", "develop")
    repo.git("config", "daemon.receivepack", "true")
    options = {"deliver": "merge", "branch": "develop", "on_attempt_cap": "fail"}
    run = fleet.run(task("a", run="touch a", max_attempts=1), repo=git_daemon(repo), **options)
    assert "name another `branch`" in run.tasks[0].attempts[0].error
