"""Inputs, several repositories and triggers, at the command line."""

import pytest

from tests.support.desk import UNWATCHED, task
from tests.support.repos import Repo

EACH = task("each", ["{{ item }}"], for_each={"files": "{{ inputs.name }}"}, max_attempts=1)
INPUTS = {"inputs": {"name": None}}


def test_check_shows_the_expansion_and_refuses_bad_inputs(cli, repo):
    plan = cli.plan(EACH, repo=repo, **INPUTS)
    assert "each:README" in cli("check", plan, "--input", "name=READ*").out
    for words, given in {
        "is required": [],
        "no input 'nmae'": ["--input=nmae=x"],
        "NAME=VALUE": ["--input=name"],
        "no committed file matches": ["--input=name=x"],
    }.items():
        assert words in cli("check", plan, *given, status=2).err


@pytest.mark.slow
def test_each_repository_has_its_result_and_a_failure_stops_no_other(shell, repo, tmp_path):
    Repo.create(tmp_path / "fails", {"README": "", "bad": ""})
    Repo.create(tmp_path / "refused", {"other": ""})
    each = EACH | {"run": 'test ! -e bad && echo "$INPUT_NAME" >> "$WAVELEASE_ITEM"'}
    plan, given = shell.plan(each, **INPUTS, **UNWATCHED), "--input=name=README"
    shell.up()
    repos = [f"--repo={name}" for name in ("refused", "fails", "repo")]
    refused, fails, good = shell.json("run", plan, given, *repos, status=1)
    assert ("no committed file" in refused["error"], fails["report"]["status"]) == (True, "failed")
    assert repo.read(good["report"]["branch"], "README") == "hello\nREADME"

    shell("product", "add", "shop", "repo", "refused")
    rows = shell("run", plan, given, "--product=shop", status=1).out.splitlines()[1:]
    assert ["completed" in rows[0], "refused: " in rows[1]] == [True, True]


@pytest.mark.slow
def test_a_trigger_from_add_to_remove(shell, repo, gates):
    shell.up()
    plan = shell.plan(task("a", run=gates.hold("a")), repo=repo, **INPUTS)
    assert "is required" in shell("trigger", "add", "t", plan, "--cron=0 2 * * *", status=2).err
    url, secret = shell("trigger", "add", "t", plan, "--webhook").out.split()
    assert (url.startswith("http://127.0.0.1"), secret[:6]) == (True, "whsec_")
    run = shell("trigger", "fire", "t", "--input=name=x").out.strip()
    assert run in shell("trigger", "fire", "t", "--input=name=x", status=1).err
    assert f"run {run} is still open" in shell("trigger", "show", "t").out
    shell("trigger", "pause", "t")
    assert "paused it" in shell("trigger", "list").out
    shell("trigger", "resume", "t")
    assert [one["paused_because"] for one in shell.json("trigger", "list")] == [None]
    shell("trigger", "remove", "t")
    gates.release("a")
    assert shell.json("wait", run)["labels"] == {"trigger": "t"}
