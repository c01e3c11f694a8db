"""The telemetry tools, through the MCP SDK's client on both databases."""

import pytest

from tests.support.desk import task, usage
from tests.support.mcp import Refused
from tests.support.pictures import picture
from tests.support.visitor import Visitor
from wavelease.api.report import Finding
from wavelease.client import uploads

PNG = uploads.encoded(picture())
INSIGHT = {"insight_type": "codebase_gotcha", "category": "db", "description": "Migrate first."}


class Counting:
    """Notes which tools are called."""

    def __init__(self, door):
        self.door, self.called = door, set()

    def __getattr__(self, tool):
        self.called.add(tool)
        return getattr(self.door, tool)


@pytest.mark.slow
def test_every_tool_through_the_bridge_which_reads_files_on_the_callers_side(served, repo, shell):
    (repo.path / "shot.png").write_bytes(picture())
    (repo.path / "empty.txt").touch()
    door = Counting(served.bridge(repo.path))
    started = door.log_session_start(worktree_name="limits", ticket_id=42, max_iterations="3")
    at = {"session_id": started["session_id"]}
    assert started["user_email"] == "ada"

    blanks = {"parent_step": "", "file_targets": None}
    steps = [{"step_number": "1", "title": "Read"}, {"step_number": 2, "title": "Write", **blanks}]
    first, _ = door.create_plan(**at, steps=steps)["step_ids"]
    assert door.update_plan_step(step_id=str(first), status="completed", outcome="[1]")["updated"]
    assert "1. [completed] Read" in door.get_plan(**at)
    said = {"phase": "build", "event_type": "action", "message": "Ran it"}
    event = door.log_event(**at, **said, input_tokens="100", output_tokens=20, metadata="{oops")
    door.log_event(**at, **said, tokens_used=5, metadata='{"files": 2}')
    (no_event,) = door.log_iteration(
        **at, iteration_number=1, trigger="tests", error_summary="", result="pass"
    ).values()
    shot = door.log_screenshot(**at, **event, phase="ui", description="Home", file_path="shot.png")
    door.log_artifact(
        **at,
        file_path="empty.txt",
        artifact_type="comparison",
        description="Quiet",
        event_id=no_event,
    )
    assert served.client().download(shot["screenshot_id"]).content == picture()
    with pytest.raises(Refused, match="No such file"):
        door.log_artifact(**at, file_path="absent", artifact_type="log", description="")

    walk = door.log_walkthrough_start(url="http://shop.example", scenario="Sign in")
    did = door.log_walkthrough_action(**walk, action_type="click", target="#go", status="pass")
    door.log_walkthrough_screenshot(**walk, **did, name="after", file_path="shot.png")
    door.log_walkthrough_screenshot(**walk, name="end", image_data=f"data:image/png;base64,{PNG}")
    assert door.log_walkthrough_end(**walk, status="pass", summary="It works")["ended"]

    patterns = {"file_patterns": ["db/*.{py,sql}", "a, b"], "error_patterns": [""]}
    insight = door.log_insight(**at, **INSIGHT, title="Migrations", **patterns)
    assert door.validate_insight(insight_id=insight["insight_id"])["confidence"] == 0.6
    assert "db/*.py, db/*.sql, a, b)" in door.query_knowledge(
        category="DB", file_pattern="db/a.sql"
    )
    assert door.query_knowledge(file_pattern="web") == "Nothing matches."
    (cited,) = door.query_knowledge_base(query="How do I migrate?")["citations"]
    assert (cited["title"], door.kb_usage(days="7")["found_nothing"]) == ("Migrations", 1)

    door.save_coordinator_state(**at, workspaces={"w": {"session_id": "", "status": "working"}})
    assert door.compact_coordinator_context(**at, summary="Half done")["compacted"]
    assert all(word in door.get_coordinator_state() for word in ("working", "Half done"))
    assert [one["workspaces"] for one in door.list_coordinator_sessions()] == [1]

    for side, images in {"old": (None, None, None), "new": (None, (0, 0, 299, 399))}.items():
        (shell.folder / side).mkdir()
        for name, box in zip("abc", images, strict=False):
            (shell.folder / side / f"{name}.png").write_bytes(picture(box))
    compare = "compare", "old", "new", "--session", at["session_id"], "--fail-on=notable"
    shell(*compare, status=1, **served.env())
    found = door.get_comparison_results(**at, min_severity="MINOR")
    results = [(one["name"], one["percent_different"], one["severity"]) for one in found["results"]]
    assert results == [("c.png", 100, "CRITICAL"), ("b.png", 50, "CRITICAL")]
    assert (found["total"], found["summary"]["GOOD"]) == (2, 1)

    ended = door.log_session_end(
        **at, status="completed", total_input_tokens=1, total_output_tokens=50
    )
    assert [ended[f"total_{n}"] for n in ("input_tokens", "output_tokens", "tokens")] == [
        100,
        50,
        150,
    ]
    (listed,) = door.list_sessions(status="completed", user_email="ada")
    assert (listed["ticket"], listed["iterations"], listed["tokens"]) == ("42", 1, 150)
    assert "Sign in: pass" in door.get_session_summary()
    assert door.called == {tool.name for tool in door.door.sdk("list_tools").tools}
    assert len(door.called) == 25

    visitor = Visitor(served.desk)
    page = visitor.read(f"/telemetry/{at['session_id']}")
    assert all(
        words in page for words in ("raw {oops", "click #go", "Before After", "1. Read", "Quiet")
    )
    assert visitor.http.get(found["results"][1]["difference_url"]).content.startswith(b"\x89PNG")


def test_saves_at_the_same_time_lose_nothing(served):
    doors = served.door(), served.door()
    calls = [
        doors[n % 2].begin(
            "save_coordinator_state",
            session_id="shared",
            workspaces={
                f"w{n}": {"name": f"name {n}"},
                "both": {("name", "last_task")[n % 2]: "x"},
            },
            decisions=[f"decided {n}"],
        )
        for n in range(10)
    ]
    assert max(reply()["workspace_count"] for reply in calls) == 11
    state = doors[0].get_coordinator_state(session_id="shared")
    assert all(f"name {n}" in state and f"decided {n}" in state for n in range(10))
    assert 'both: {"name":"x","last_task":"x"}' in state
    assert served.door(served.token("other")).list_coordinator_sessions() == []


def test_a_fleet_run_is_a_session_whose_tokens_count_once(served, desk):
    check = task("check", after=["a"], agent="tester")
    run = desk.submit(task("a"), check, fix={"run": "x"}, labels={"ticket": "T-1"})
    attempt = desk.claim("a")
    inside = served.door(attempt.token)
    child = inside.log_session_start(worktree_name="helper")
    for at in (child["session_id"], attempt.attempt_id):
        inside.log_event(session_id=at, phase="x", event_type="info", message="Hi", tokens_used=70)
    with pytest.raises(Refused, match="no session"):
        inside.get_session_summary(session_id=run)
    desk.finish(attempt, usage=usage(tokens=100))
    desk.complete("check", verdict="FAIL", findings=[Finding(severity="P1", text="No limit")])
    desk.settle()
    desk.complete("fix-check-1", usage=usage(tokens=10))
    desk.complete("check-recheck-1", verdict="PASS")

    door = served.door()
    (parent,) = door.list_sessions()
    seen = [parent[name] for name in ("id", "ticket", "status", "iterations", "tokens", "user")]
    assert seen == [run, "T-1", "completed", 1, 110, child["user_email"]]
    assert [one["tokens"] for one in door.list_sessions(parent_session_id=run)] == [0, 10, 0, 100]
    assert "1. pass, after check: No limit" in door.get_session_summary(session_id=run)
    assert "4 of 4 completed" in door.get_plan(session_id=run)
    assert door.kb_usage()["by_day"][-1]["agent_tokens"] == 110
    with pytest.raises(Refused, match="ends by itself"):
        door.log_session_end(session_id=run, status="failed")
    assert "Iteration 1" in Visitor(desk).read(f"/telemetry/{run}")


def test_the_server_reads_no_path_and_a_session_is_its_users(served, tmp_path):
    (tmp_path / "secret").write_text("on the server")
    door = served.door()
    at = {"session_id": door.log_session_start(worktree_name="w")["session_id"]}
    file = {**at, "file_path": str(tmp_path / "secret"), "description": ""}
    other, director = (served.door(served.token(*who)) for who in (["b"], ["d", "director"]))
    for words, call in {
        "reads no file": lambda: door.log_artifact(**file, artifact_type="x"),
        "not a whole PNG": lambda: door.log_screenshot(**file, phase="x", content="PHN2Zy8+"),
        "not base64": lambda: door.log_artifact(**file, artifact_type="x", content="é"),
        "no event or action 9": lambda: door.log_screenshot(
            **file, phase="x", content=PNG, event_id=9
        ),
        "confidence": lambda: door.log_insight(**at, **INSIGHT, title="x", confidence=2),
        "is ada's": lambda: other.log_session_end(**at, status="failed"),
        "forbidden": lambda: director.list_sessions(),
    }.items():
        with pytest.raises(Refused, match=words):
            call()


@pytest.mark.parametrize("desk", ["sqlite"], indirect=True)
def test_what_is_learned_outside_a_repository_reaches_none(served, desk, repo, tmp_path):
    (tmp_path / "plain").mkdir()
    door = served.bridge(tmp_path / "plain")
    at = {"session_id": door.log_session_start(worktree_name="w")["session_id"]}
    door.log_insight(**at, **INSIGHT, title="Ours", file_patterns=["db"])
    over_http = served.door()
    at = {"session_id": over_http.log_session_start(worktree_name="w")["session_id"]}
    over_http.log_insight(**at, **INSIGHT, title="From nowhere", file_patterns=["db"])
    desk.submit(task("db"), repo=repo)
    assert desk.claim("db").context.notes == []
    assert "Ours" in door.query_knowledge()


def test_two_thin_images_that_cover_a_huge_area_are_refused(cli):
    for side, size in (("old", (20_000, 1)), ("new", (1, 20_000))):
        (cli.folder / side).mkdir()
        (cli.folder / side / "a.png").write_bytes(picture(size=size))

    assert "cover more than 50,000,000 pixels" in cli("compare", "old", "new", status=2).err
