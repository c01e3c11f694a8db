"""An editor's agent drives runs through /mcp/coordinator."""

import psutil
import pytest

from tests.support.desk import task
from tests.support.mcp import Refused, do, ids, node
from tests.support.waiting import until

pytestmark = pytest.mark.slow

TOOLS = {
    "overview": "",
    "agents": "action agent",
    "create_graph": "tasks goal target_entry_id run_id rigor max_extensions dispatch repo",
    "get_ready_tasks": "run_id",
    "claim_task": "task_id run_id",
    "manage_paths": "action task_id paths timeout_seconds run_id",
    "submit_result": "task_id result success run_id",
    "record_pass": "task_id summary run_id",
    "get_task_context": "task_id run_id",
    "extend_graph": "tasks after_task_ids context run_id force reason",
    "track_subtask": "run_id label status agent note subtask_id",
    "get_report": "run_id",
    "manage_runs": "action run_id max_age_seconds dry_run repo",
}


def ready(door):
    return [one["alias"] for one in door.get_ready_tasks()]


def repair(door, number, failed, **more):
    tasks = [
        node(f"fix{number}", writes=["src"]),
        node(f"check{number}", "tester", [f"fix{number}"]),
    ]
    return door.extend_graph(tasks=tasks, after_task_ids=[failed], context="It is red.", **more)


@pytest.mark.parametrize("transport", ["stdio", "alternating"])
def test_a_whole_hosted_run(connect, replica):
    door, other = connect(), connect(user="second")
    tasks = [
        node("wide", writes=["src"]),
        node("narrow", writes=["src/a.py"]),
        node("check", "tester", ["wide", "narrow"]),
        node("notes", "memory", ["check"]),
    ]
    run = door.create_graph(
        tasks=tasks, goal="Tidy", max_extensions=1, target_entry_id=7, run_id=""
    )
    named = ids(run)
    assert (run["total_tasks"], run["max_extensions"], run["target_entry_id"]) == (4, 1, 7)
    assert [one.get("writes") for one in run["graph"]] == [["src"], ["src/a.py"], None, None]
    assert ready(door) == ["wide", "narrow"]

    assert door.claim_task(task_id=named["wide"])["lease"]["paths"] == ["src"]
    blocked = door.claim_task(task_id=named["narrow"])
    assert blocked["blocked"]
    assert blocked["held_by"] == {
        "task_id": named["wide"],
        "run_id": run["run_id"],
        "agent": "engineer",
        "held_path": "src",
        "requested_path": "src/a.py",
        "reserved": False,
    }
    assert door.submit_result(task_id=named["wide"], result="wide is in")["status"] == "done"
    do(door, named["narrow"])

    (theirs,) = other.create_graph(tasks=[node("late", writes=["src/b.py"])])["task_ids"]
    assert other.claim_task(task_id=theirs)["held_by"]["reserved"]

    before = door.get_task_context(task_id=named["check"])["predecessor_outputs"]
    assert [one["result"] for one in before] == ["wide is in", "done"]
    failed = named["check"]
    assert do(door, failed, "red", success=False)["status"] == "failed"
    assert (ready(door), door.get_report()["status"]) == ([], "running")

    for number in (1, 2, 3):
        force = {"force": True, "reason": f"nearly {number}"} if number > 1 else {}
        if force:
            refusal = repair(door, number, failed)
            assert (refusal["soft_cap_reached"], refusal["can_force"]) == (True, True)
            assert ready(door) == []
        fix, check = repair(door, number, failed, **force)["new_task_ids"]
        context = door.get_task_context(task_id=fix)
        assert "It is red." in context["task"]["description"]
        assert [one["status"] for one in context["predecessor_outputs"]] == ["failed"]
        do(door, fix)
        if number < 3:
            do(door, failed := check, "red", success=False)
    with pytest.raises(Refused, match="extension_ceiling"):
        repair(door, 4, failed, force=True, reason="once more")

    door.claim_task(task_id=check)
    replica.restart()
    door = connect()
    assert ready(door) == []
    assert door.manage_runs(action="resume")["reset_task_ids"] == [check]
    assert ready(door) == ["check3"]
    do(door, check, "RESULT: PASS")

    assert other.claim_task(task_id=theirs)["held_by"]["reserved"]
    do(door, named["notes"])
    assert other.claim_task(task_id=theirs)["status"] == "running"
    report = door.get_report()
    assert (report["status"], report["summary"]["done"], report["summary"]["failed"]) == (
        "completed",
        7,
        3,
    )
    assert (report["extensions_used"], report["forced_extensions"]) == (3, 2)
    assert report["force_reasons"] == ["nearly 2", "nearly 3"]


def test_an_editor_and_a_worker_never_hold_the_same_path(connect, fleet, repo, gates):
    door = connect()
    named = ids(
        door.create_graph(tasks=[node("mine", writes=["src"]), node("next", writes=["src"])])
    )
    door.claim_task(task_id=named["mine"])
    background = fleet.submit(task("theirs", ["src/a"], run=gates.hold("theirs")), repo=repo)
    fleet.reaches(background, "theirs", "waiting", saying="mine")
    door.submit_result(task_id=named["mine"], result="done")

    gates.reached("theirs")
    assert door.claim_task(task_id=named["next"])["held_by"]["run_id"] == background
    gates.release("theirs")
    assert fleet.settle(background).status == "completed"
    do(door, named["next"])


def test_waiting_for_a_path_ties_up_no_thread_or_connection(connect, fleet, replica):
    door = connect()
    waiting = 60  # More than the server has threads, or connections.
    tasks = [node("holder", writes=["src"]), *(node(f"w{n}", writes=[]) for n in range(waiting))]
    holder, *waiters = door.create_graph(tasks=tasks)["task_ids"]
    for task_id in (holder, *waiters):
        door.claim_task(task_id=task_id)
    in_vain = door.manage_paths(
        action="acquire", task_id=waiters[0], paths=["src/0"], timeout_seconds=0.1
    )
    assert (in_vain["granted"], in_vain["held_by"]["task_id"]) == (False, holder)

    asking = {"action": "acquire", "timeout_seconds": 100}
    calls = [
        door.begin("manage_paths", task_id=task_id, paths=[f"src/{number}"], **asking)
        for number, task_id in enumerate(waiters)
    ]
    server = psutil.Process(replica.process.pid)
    until(lambda: len(server.net_connections("tcp")) > waiting)
    assert door.get_report()["summary"]["running"] == waiting + 1
    door.manage_paths(action="release", task_id=holder)
    assert [call() for call in calls] == [
        {"granted": True, "paths": [f"src/{number}"]} for number in range(waiting)
    ]


@pytest.mark.parametrize("transport", ["stdio"])
def test_a_graph_can_be_handed_to_the_workers(connect, fleet, repo):
    door = connect()
    run = door.create_graph(tasks=[task("a", run="echo hi > a")], dispatch="fleet")
    assert fleet.settle(run["run_id"]).status == "completed"
    assert repo.read(door.get_report()["branch"], "a") == "hi"
    with pytest.raises(Refused, match="done by workers"):
        door.claim_task(task_id=run["task_ids"][0])


@pytest.mark.parametrize("transport", ["http", "stdio"])
def test_the_tools_describe_themselves(connect):
    door = connect()
    tools = {tool.name: tool for tool in door.sdk("list_tools").tools}
    assert {name: " ".join(t.input_schema["properties"]) for name, t in tools.items()} == TOOLS
    assert all(20 < len(tool.description) < 250 for tool in tools.values())
    reading = {name for name, tool in tools.items() if tool.annotations.read_only_hint}
    assert reading == {"overview", "agents", "get_ready_tasks", "get_task_context", "get_report"}
    assert [n for n, tool in tools.items() if tool.annotations.destructive_hint] == ["manage_runs"]

    (resource,) = door.sdk("read_resource", "coordinator://overview").contents
    (prompt,) = door.sdk("get_prompt", "coordinate", {"goal": "Go faster"}).messages
    assert resource.text == door.overview()
    assert prompt.content.text == f"{resource.text}\nThe goal: Go faster"


def test_the_roster_is_the_repositorys(connect, repo):
    roster = "agents: {dba: {role: implementer, persona: Mind locks., native_subagent: sql}}"
    repo.commit({".cursor/agents.yaml": roster})
    door = connect()
    assert "checker" in door.agents(action="list")["reviewer"]
    dba = door.agents(action="get", agent="dba")
    assert (dba["role"], dba["persona"], dba["passes"]) == ("implementer", "Mind locks.", 1)
    door.create_graph(
        tasks=[node("index", "dba", writes=["db"]), node("look", "critic", ["index"])]
    )
    (index,) = door.get_ready_tasks()
    assert (index["native_subagent"], index["writes"]) == ("sql", ["db"])
    do(door, index["task_id"])
    look = door.claim_task(task_id="look")
    assert look["passes_total"] == 2
    passes = door.record_pass(task_id=look["task_id"], summary="nothing yet")
    assert (passes["passes_done"], passes["pass_notes"]) == (1, ["nothing yet"])


def test_loose_subtasks_are_shown_and_never_scheduled(connect):
    door = connect()
    run_id = door.create_graph(tasks=[node("a")])["run_id"]
    older, newer = (door.track_subtask(run_id=run_id, label="search") for _ in range(2))
    closed = door.track_subtask(run_id=run_id, label="search", status="completed")
    assert (closed["subtask_id"], closed["loose"]) == (newer["subtask_id"], True)
    report = door.get_report()
    assert report["summary"]["loose"] == 2
    statuses = {one["subtask_id"]: one["status"] for one in report["loose_tasks"]}
    assert statuses == {older["subtask_id"]: "started", newer["subtask_id"]: "completed"}
    assert ready(door) == ["a"]


def test_an_error_says_how_to_correct_the_call(connect):
    door = connect()

    def refusal(tool, **arguments):
        with pytest.raises(Refused) as refused:
            getattr(door, tool)(**arguments)
        return str(refused.value)

    assert "call create_graph" in refusal("get_ready_tasks")
    assert "add an engineer" in refusal("create_graph", tasks=[node("a", "explore")])
    assert "'depends_on'" in refusal("create_graph", tasks=[node("a", depend_on=["b"])])
    assert "a -> a" in refusal("create_graph", tasks=[node("a", after=["a"])])
    assert "reviewer" in refusal("agents", action="get", agent="nobody")
    first = door.create_graph(tasks=[node("a"), node("b", after=["a"])])
    a, b = first["task_ids"]
    assert "It takes task_id, run_id" in refusal("claim_task", task=a)
    assert "get_report lists" in refusal("claim_task", task_id="task_\0")
    assert "waits for a" in refusal("claim_task", task_id=b)
    assert "claim_task first" in refusal("submit_result", task_id=a, result="")
    assert "'acquire' or 'release'" in refusal("manage_paths", action="take", task_id=a)
    door.claim_task(task_id=a)
    assert "claimed already" in refusal("claim_task", task_id=a)
    assert ".." in refusal("manage_paths", action="acquire", task_id=a, paths=["../up"])
    second = door.create_graph(tasks=[node("c")])
    assert all(run["run_id"] in refusal("get_report") for run in (first, second))


def test_only_its_creator_or_a_human_drives_a_run(connect, fleet):
    run = connect().create_graph(tasks=[node("a")])
    (task_id,) = run["task_ids"]
    for kind in ("service", "director", "worker"):
        door = connect(user="other", kind=kind)
        with pytest.raises(Refused, match="forbidden"):
            door.claim_task(task_id=task_id)
        with pytest.raises(Refused, match=r"forbidden|is live"):
            door.manage_runs(action="finalize", run_id=run["run_id"])
    assert do(connect(kind="human"), task_id)["status"] == "done"


@pytest.mark.parametrize("transport", ["stdio"])
def test_cleanup_outside_a_repository_keeps_to_its_folder(connect, fleet, repo, tmp_path):
    fleet.submit(task("a"), dispatch="host", repo=repo)
    (tmp_path / "plain").mkdir()
    door = connect(folder=tmp_path / "plain")
    own = door.create_graph(tasks=[node("a")])["run_id"]
    assert door.manage_runs(action="cleanup", max_age_seconds=0)["runs"] == [own]
