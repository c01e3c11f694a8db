"""`wavelease mcp` on the local stack, and the commands for what an editor leaves behind."""

from contextlib import closing

import pytest

from tests.support.desk import task
from tests.support.mcp import Door, Refused, do, node, over_stdio
from tests.support.waiting import until

pytestmark = pytest.mark.slow


def test_the_bridge_starts_the_stack_and_acts_with_a_lesser_token(shell, repo):
    (repo.path / "sub").mkdir()
    with closing(Door(over_stdio("coordinator", shell.env, repo.path / "sub"))) as door:
        run = door.create_graph(tasks=[node("a"), node("b", approval=True)])["run_id"]
        do(door, "a")
        assert shell.json("status", run)["repo"] == str(repo)
        actors = {event["actor"] for event in shell.json("events", run)}
        ((kind, name),) = (actor.split(":") for actor in actors if ":" in actor)
        assert kind == "service"

        background = door.create_graph(tasks=[task("c", run="echo hi > c")], dispatch="fleet")
        until(lambda: door.get_report(run_id=background["run_id"])["status"] == "completed")
        assert repo.read(background["branch"], "c") == "hi"

        shell("token", "revoke", name)
        with pytest.raises(Refused, match="was revoked"):
            door.get_report()
    until(lambda: not shell.stack())


def test_runs_that_were_left_are_resumed_finalized_and_cleaned_up(shell, repo):
    shell.up("--slots=0")
    with closing(Door(over_stdio("coordinator", shell.env, repo.path))) as door:
        for name in ("kept", "left"):
            (task_id,) = door.create_graph(tasks=[node(name)], run_id=name)["task_ids"]
            door.claim_task(task_id=task_id)

    assert "1 task can be claimed again" in shell("resume", "kept").err
    assert shell.json("finalize", "kept")["summary"]["cancelled"] == 1
    assert shell.json("cleanup")["runs"] == []
    assert shell("cleanup", "--older-than=0.01s", "--dry-run").out == "left\n"
    assert shell("cleanup", "--older-than=0.01s", f"--repo={repo}").out == "left\n"
    assert shell.json("leases") == []
