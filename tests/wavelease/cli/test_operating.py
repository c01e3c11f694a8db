"""What an operator types: backups, the audit log, workers and gc."""

import json

import pytest

from tests.support.desk import task

pytestmark = pytest.mark.slow


def test_looking_after_a_local_stack(shell, repo):
    assert "is empty" in shell("db", "backup", status=2).err
    stack = shell.up("--slots=2")
    shell("run", shell.plan(task("a", run="echo x > a"), repo=repo, run_id="first"))
    assert shell("workers").out.split("\n")[1].split()[1:] == ["0/2", "default", "ready"]
    events = [json.loads(line) for line in shell("audit", "--since=1h").out.splitlines()]
    assert (events[0]["kind"], events[-1]["run_id"]) == ("token.created", "first")
    file = shell("db", "backup").out.strip()
    assert "Stop all parts" in shell("db", "restore", file, status=1).err
    stack.terminate()
    shell.finish(stack)

    assert "Removed 1 run and 2 mirrors" in shell("gc", "--older-than=0.01s").err
    assert "What it held is in" in shell("db", "restore", file).err
    assert [run["run_id"] for run in shell.json("runs")] == ["first"]
