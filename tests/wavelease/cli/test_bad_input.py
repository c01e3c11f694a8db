"""Bad input gets one clear message and the right exit status, and stores nothing."""

import subprocess
import sys

import pytest

from tests.support.desk import task
from wavelease.local.ports import free_port


def one_message(done):
    (line,) = done.err.splitlines()
    assert done.out == ""
    return line


@pytest.mark.parametrize("command", ["check", "run", "submit"])
def test_a_broken_plan_starts_and_stores_nothing(cli, command):
    done = cli(command, cli.plan(task("a", after=["b"])), status=2)
    assert one_message(done) == "error: plan.json:1: task 'a': unknown dependency 'b'"
    assert not (cli.folder / "home").exists()


def test_a_missing_file_repository_or_branch(cli, repo):
    assert "cannot be read" in one_message(cli("run", "nope.yaml", status=2))
    plan = cli.plan(task("a"), repo=repo, base="nope")
    assert "no branch, tag or commit 'nope'" in one_message(cli("run", plan, status=2))
    assert "no such folder" in one_message(cli("run", plan, "--repo", "nope", status=2))
    assert not (cli.folder / "home").exists()


def test_a_coordinator_that_is_down(cli):
    url = f"http://127.0.0.1:{free_port()}"
    done = cli("run", cli.plan(task("a")), status=1, WAVELEASE_URL=url, WAVELEASE_TOKEN="x")
    assert f"Cannot reach the coordinator at {url}" in one_message(done)


def test_a_bad_setting(cli):
    assert "WAVELEASE_LOST_AFTER" in one_message(cli("runs", status=2, WAVELEASE_LOST_AFTER="x"))
    assert "http://HOST:PORT" in one_message(cli("runs", status=2, WAVELEASE_URL="nowhere"))


@pytest.mark.slow
def test_a_wrong_token_or_run_id(shell, fleet):
    before = fleet.client.runs().items
    wrong = {"WAVELEASE_URL": fleet.url, "WAVELEASE_TOKEN": "wl_wrong"}
    assert "does not know this token" in one_message(
        shell("run", shell.plan(task("a")), status=1, **wrong)
    )
    done = shell("worker", status=1, WAVELEASE_REDIS_URL=fleet.redis.url, **wrong)
    assert "does not know this token" in one_message(done)
    right = wrong | {"WAVELEASE_TOKEN": fleet.token}
    assert "no run 'nope'" in one_message(shell("wait", "nope", status=2, **right))
    assert fleet.client.runs().items == before


def test_a_plan_inside_a_repository_without_repo_warns(cli, repo):
    done = cli("check", cli.plan(task("a"), name="repo/plan.json"))
    assert "add `repo: .`" in done.err


def test_importing_wavelease_loads_no_server():
    script = "from wavelease import *; import sys, wavelease.cli; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert "wavelease.client" in loaded
    assert not {"celery", "sqlalchemy", "fastapi"} & set(loaded)
