"""A director reads the board and answers decisions through /mcp/director."""

import pytest

from tests.fleet.test_policy import ASK
from tests.fleet.test_spending import report
from tests.support.desk import task
from tests.support.mcp import Refused, node
from tests.support.waiting import until

pytestmark = pytest.mark.slow

# Spelled so that the commands, which are the plan's and not the agent's, do not hold it.
CONTENT = "agent-written"
WRITE = "printf 'agent-%s\\n' written"


def decision(door, run_id):
    (brief,) = until(
        lambda: door.runs_read(select="decisions", args={"runId": run_id})["decisions"]
    )
    return door.runs_read(select="decision", args={"decisionId": brief["decisionId"]})


def answer(door, one, option, **more):
    args = {"decisionId": one["decisionId"], "option": option, **more}
    return door.runs_write(op="answer", args=args)


def read_everything(door, run_id):
    args = {"rootId": run_id}
    for select in ("list", "frontier", "decisions"):
        door.runs_read(select=select, args=args)
    for select in ("overview", "blocked"):
        door.items_read(select=select, args=args)
    for item in door.items_read(select="list", args=args)["items"]:
        door.items_read(select="get", args={"itemId": item["taskId"]})
    door.report(select="rollup", args=args)
    door.report(select="rollup")


@pytest.mark.parametrize("transport", ["stdio"])
def test_a_director_answers_each_kind_of_decision_and_sees_no_content(connect, fleet, repo):
    door = connect("director")
    second_time = "[ $WAVELEASE_ATTEMPT = 2 ] ||"
    spend = report('{"usage": {"usd": 1.5}}')
    finding = report('{"finding": {"severity": "P1", "text": "agent-\\u0077ritten"}}')
    plans = {
        "run-budget": (
            [task("a", run=f"{WRITE}; {spend}"), task("b", after=["a"])],
            {"budget": {"usd": 1}},
        ),
        "attempt-cap": (
            [task("c", run=f"{second_time} {{ {WRITE} >&2; exit 1; }}", max_attempts=1)],
            {},
        ),
        "extension-cap": (
            [
                task("d", run=f"{WRITE} | tee d"),
                task("check", after=["d"], agent="tester", run=f"{WRITE}; {finding}; false"),
            ],
            {"rigor": "low", "fix": {"run": "true"}},
        ),
        "question": ([task("e", run=f"{second_time} {{ {WRITE}; {ASK}; }}")], {}),
        "approval": ([task("f", approval=True)], {}),
    }
    runs = {kind: fleet.submit(*tasks, repo=repo, **more) for kind, (tasks, more) in plans.items()}
    asked = {kind: decision(door, run_id) for kind, run_id in runs.items()}
    assert [one["class"] for one in asked.values()] == list(plans)
    for run_id in runs.values():
        fleet.settle(run_id)
        read_everything(door, run_id)

    paused = door.runs_read(select="list", args={"status": "paused"})["runs"]
    assert {run["pauseReason"] for run in paused} == {"run-budget", "attempt-cap", "extension-cap"}
    (held,) = door.items_read(select="blocked", args={"anchorId": runs["question"]})["items"]
    assert (held["blockType"], held["resumable"]) == ("answer", False)
    assert held["decisionId"] == asked["question"]["decisionId"]
    assert door.report(select="rollup")["openDecisions"] == 5

    with pytest.raises(Refused, match="invalid_run_state"):
        door.runs_write(op="resume", args={"runId": runs["run-budget"]})
    with pytest.raises(Refused, match="forbidden"):
        answer(door, asked["run-budget"], "extend", amount=1.01)
    answer(door, asked["run-budget"], "extend", amount="1")
    acknowledged = door.runs_write(op="ack", args={"decisionId": asked["question"]["decisionId"]})
    assert acknowledged["status"] == "acknowledged"
    answer(door, asked["question"], "tabs", rationale="my user said so")
    with pytest.raises(Refused, match="decision_closed"):
        answer(door, asked["question"], "spaces")
    answer(door, asked["attempt-cap"], "allow_one")
    answer(door, asked["extension-cap"], "accept")
    with pytest.raises(Refused, match=r'"scope": "principal_kind", "required": "human"'):
        answer(door, asked["approval"], "approve")
    fleet.client.answer(asked["approval"]["decisionId"], "approve")
    deviation = fleet.client.ask("May I?", options=["yes", "no"], class_="deviation")
    assert answer(door, {"decisionId": deviation.decision_id}, "no")["status"] == "answered"

    for kind, run_id in runs.items():
        whole = fleet.settle(run_id)
        assert whole.status == "completed"
        assert (CONTENT in whole.model_dump_json()) == (kind not in ("approval", "question"))
        read_everything(door, run_id)
    assert CONTENT not in door.heard


def test_a_humans_token_sees_no_content_here_either(connect, fleet):
    door = connect("director", kind="human")
    run_id = fleet.submit(task("a", run=f"{WRITE} >&2; false", max_attempts=1))
    assert "errors" not in decision(door, run_id)["context"]
    assert CONTENT in fleet.decision(run_id).model_dump_json()
    read_everything(door, run_id)
    assert CONTENT not in door.heard
    with pytest.raises(Refused, match=r"includeResults.*It takes runId, decisionId"):
        door.items_read(select="list", args={"runId": run_id, "includeResults": True})


def test_a_directors_token_gets_no_content_through_the_other_door(connect):
    driver, director = connect(), connect(kind="director")
    (task_id, after) = driver.create_graph(tasks=[node("a"), node("b", after=["a"])])["task_ids"]
    driver.claim_task(task_id=task_id)
    driver.record_pass(task_id=task_id, summary=CONTENT)
    driver.submit_result(task_id=task_id, result=CONTENT)
    run_id = driver.get_report()["run_id"]
    driver.track_subtask(run_id=run_id, label="search", note=CONTENT)
    with pytest.raises(Refused, match="forbidden"):
        director.get_task_context(task_id=after)
    assert director.get_report(run_id=run_id)["summary"]["done"] == 1
    assert CONTENT not in director.heard


def test_the_frontier_pausing_and_closing(connect, fleet):
    driver, door = connect(), connect("director")
    run = driver.create_graph(tasks=[node("a"), node("b"), node("c", after=["a"])])
    args = {"runId": run["run_id"]}
    driver.claim_task(task_id="a")
    frontier = door.runs_read(select="frontier", args=args)
    parts = [
        [item["alias"] for item in frontier[part]] for part in ("ready", "waiting", "inFlight")
    ]
    assert parts == [["b"], ["c"], ["a"]]
    assert (frontier["waiting"][0]["blockers"], frontier["inFlight"][0]["stalled"]) == (
        ["a"],
        False,
    )
    assert door.items_read(select="overview", args=args)["blockedByReason"] == {"dependency": 1}
    (listed,) = door.runs_read(select="list", args={"status": "open"})["runs"]
    assert (listed["runId"], listed["dispatch"]) == (run["run_id"], "host")

    assert door.runs_write(op="pause", args=args)["pauseReason"] == "manual"
    assert "paused" in driver.claim_task(task_id="b")["reason"]
    assert door.runs_write(op="resume", args=args)["status"] == "running"
    with pytest.raises(Refused, match="invalid_run_state"):
        door.runs_write(op="close", args=args)
    driver.submit_result(task_id="a", result="done")
    question = fleet.client.ask("Why? " * 100, run_id=run["run_id"])
    (brief,) = door.runs_read(select="decisions", args=args)["decisions"]
    assert (brief["question"], brief["overdue"]) == (question.question[:120], False)
    closed = door.runs_write(op="close", args=args)
    assert [one["decisionId"] for one in closed["openDecisions"]] == [question.decision_id]
    assert door.runs_read(select="list", args={"excludeTerminal": True})["runs"] == []
    fleet.client.withdraw(question.decision_id)


def test_lists_are_paged_across_runs(connect):
    driver, door = connect(), connect("director")
    made = [driver.create_graph(tasks=[node(alias) for alias in "abc"]) for _ in range(2)]
    for limit in (2, 3):
        seen, page = [], {"next": ""}
        while page["next"] is not None:
            reply = door.items_read(select="list", args={"limit": limit, "after": page["next"]})
            seen, page = seen + [item["taskId"] for item in reply["items"]], reply["page"]
        assert sorted(seen) == sorted(made[0]["task_ids"] + made[1]["task_ids"])


@pytest.mark.parametrize("transport", ["stdio"])
def test_the_director_has_four_tools_and_a_prompt(connect):
    door = connect("director")
    hints = {t.name: t.annotations.read_only_hint for t in door.sdk("list_tools").tools}
    assert hints == {"runs_read": True, "runs_write": False, "items_read": True, "report": True}
    (prompt,) = door.sdk("get_prompt", "direct").messages
    assert "Put each decision to your user" in prompt.content.text
    with pytest.raises(Refused, match=r"Pass args\.decisionId"):
        door.runs_read(select="decision")
