"""/mcp/program, through the SDK's client."""

import json

import pytest

from coordinator.features import products
from coordinator.features.program import news
from tests.support.desk import task
from tests.support.mcp import Refused
from wavelease.api.initiatives import ProductRequest

pytestmark = pytest.mark.one_database
CHARTER = {"goal": "Limit bursts", "risks": ["Clients may break"]}


@pytest.fixture
def door(served, desk, repo):
    desk.do(products.register, ProductRequest(name="shop", repos=[str(repo)]))
    return served.door(role="program", repo=repo)


def test_an_unknown_repository_is_not_registered_and_a_worktree_is_known(door, repo, tmp_path):
    other = repo.create(tmp_path / "other")
    assert "Ask your user" in door.product(action="detect", repo=str(other))["ask_your_user"]
    repo.git("worktree", "add", "-q", tree := tmp_path / "tree")
    assert door.product(action="detect", repo=str(tree))["products"] == ["shop"]


def test_one_coordinator_has_a_product_until_its_lease_ends(door, served, desk, repo):
    door.initiative(action="create", initiative_id="i", charter=CHARTER)
    other = served.door(served.token("grace"), "program", repo)
    for call in ({"action": "submit", "plan": {"tasks": [task("a")]}}, {"action": "wait"}):
        with pytest.raises(Refused, match="A coordinator of ada's owns shop"):
            other.work(**call)
    with pytest.raises(Refused, match="owns shop"):
        other.product(action="own", take_over=True)
    assert other.product(action="summary")["owner"] == "ada"

    served.client().own_product("shop", session="after a restart", take_over=True)
    with pytest.raises(Refused, match="take_over"):
        door.initiative(action="pause", initiative_id="i")
    desk.age(16 * 60)
    assert other.product(action="own")["owner"] == "grace"


def test_wait_tells_each_thing_once_and_no_chatter(door, desk):
    plan = {"tasks": [task("a"), task("b", after=["a"], approval=True)]}
    run = door.work(action="submit", plan=plan)["run_id"]
    attempt = desk.claim("a", run_id=run)
    assert door.work(action="wait", timeout_seconds=0) == {
        "events": [],
        "decisions": [],
        "is_idle": False,
    }
    waiting = door.begin("work", action="wait")
    desk.finish(attempt)
    desk.settle()
    assert waiting()["decisions"][0]["command"].startswith("wavelease answer")
    assert door.work(action="wait", timeout_seconds=0)["events"] == []
    desk.answer("approve")
    desk.finish(desk.claim("b", run_id=run))
    assert [event["kind"] for event in door.work(action="wait")["events"]] == ["run.completed"]
    assert door.work(action="wait") == {"events": [], "decisions": [], "is_idle": True}


def test_a_summary_keeps_to_its_size_and_says_what_it_left_out(door, desk, repo):
    door.initiative(action="create", initiative_id="i", charter=CHARTER)
    door.knowledge(action="add", title="Bursts", body="They come at noon.")
    for number in range(12):
        desk.submit(task(f"t{number}"), repo=repo, goal="x" * 500)
    desk.claim("t0")
    whole = door.product(action="summary")
    parts = ("initiatives", "decisions", "runs", "leases", "events", "knowledge")
    assert [len(whole[part]) for part in parts] == [1, 1, 12, 1, 1, 1]
    short = door.product(action="summary", max_characters=2_000)
    assert len(json.dumps(short)) <= 2_000
    assert (len(short["decisions"]), len(short["runs"]) + short["left_out"]["runs"]) == (1, 12)


def test_a_run_is_steered_and_the_backlog_kept(door, desk):
    plan = {"tasks": [task("a", max_attempts=1)], "run_id": "r"}
    door.work(action="submit", plan=json.dumps(plan))
    desk.finish(desk.claim("a", run_id="r"), "failed", error="No such file")
    assert door.work(action="status", run_id="r")["tasks"][0]["error"] == "No such file"
    assert door.work(action="edit", run_id="r", changes={"run": "ls"})["restarted"] == ["a"]
    assert door.work(action="tell", run_id="r", text="Hurry.")["alias"] == "a"
    assert door.work(action="cancel", run_id="r")["status"] == "cancelled"
    assert door.work(action="retry", run_id="r")["status"] == "running"
    assert door.query_state(
        sql="SELECT count(*) AS n FROM tasks WHERE run_id = ?", parameters=["r"]
    ) == [{"n": 1}]

    door.initiative(action="create", initiative_id="i", charter=CHARTER)
    door.backlog(action="add", initiative_id="i", task={"title": "Later"})
    door.backlog(action="comment", initiative_id="i", number=1, text="In spring.")
    assert (
        door.backlog(action="show", initiative_id="i", number=1)["comments"]["items"][0]["text"]
        == "In spring."
    )
    with pytest.raises(Refused, match="task 1 is in the backlog"):
        door.initiative(action="complete", initiative_id="i")


def test_a_director_tells_and_starts_only_what_a_person_approves(served, desk, repo):
    director = served.door(served.token("d", "director"), "director", repo)
    run = desk.submit(
        {"alias": "a", "description": "Do it.", "writes": ["a"]}, task("b", approval=True)
    )
    director.runs_write(op="tell", args={"runId": run, "itemId": "a", "text": "Be brief."})
    assert [one.text for one in desk.task("a").messages] == ["Be brief."]
    director.runs_write(op="pause", args={"runId": run})
    items = director.items_read(select="blocked")["items"]
    assert [(one["alias"], one["resumable"]) for one in items] == [("a", True), ("b", False)]
    assert director.report(select="rollup")["blocked"]["resumable"] == 1

    started = director.runs_write(op="start", args={"text": "Tidy up."})["runId"]
    (asked,) = (one for one in desk.decisions() if one.run_id == started)
    with pytest.raises(Refused, match="Only a human"):
        director.runs_write(
            op="answer", args={"decisionId": asked.decision_id, "option": "approve"}
        )
    assert desk.claim("task", run_id=started) is None
    served.client().answer(asked.decision_id, "approve")
    desk.settle()
    assert desk.claim("task", run_id=started).context.task.description == "Tidy up."


@pytest.mark.one_database
def test_a_refused_change_takes_no_lease_and_another_coordinator_ends_none(door, served):
    with pytest.raises(Refused):
        door.work(action="submit", plan={"tasks": [task("a")], "base": "absent"})
    assert door.product(action="summary")["owner"] is None
    served.client().own_product("shop", session="another")
    with pytest.raises(Refused, match="owns shop"):
        door.product(action="release")
    with pytest.raises(Refused, match="owns shop"):
        door.knowledge(action="add", title="Bursts", body="At noon.")


@pytest.mark.one_database
def test_it_is_not_idle_while_news_is_untold_and_is_though_lessons_are_asked(
    door, desk, monkeypatch
):
    monkeypatch.setattr(news, "_MOST", 1)
    door.initiative(action="create", initiative_id="i", charter=CHARTER)
    desk.answer("approve")
    run = door.work(action="submit", plan={"tasks": [task("a")]})["run_id"]
    desk.finish(desk.claim("a", run_id=run))
    door.initiative(action="complete", initiative_id="i")
    told = []
    for _ in range(10):
        told += (found := door.work(action="wait", timeout_seconds=0))["events"]
        if found["is_idle"]:
            break
    assert (found["is_idle"], "run.completed" in [one["kind"] for one in told]) == (True, True)


@pytest.mark.one_database
def test_a_fleets_agent_starts_no_run_as_a_director(served, desk, repo):
    desk.submit(task("a"))
    with pytest.raises(Refused, match="forbidden"):
        served.door(desk.claim("a").token, "director").runs_write(
            op="start", args={"text": "More.", "repo": str(repo)}
        )
