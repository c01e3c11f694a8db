"""Checks run on what lands, and on nothing else."""

import json
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

from tests.support.desk import UNWATCHED, task
from tests.support.fleet import by_alias, outcomes
from tests.support.repos import Repo
from tests.support.waiting import until
from wavelease.local.ports import free_port

pytestmark = pytest.mark.slow

ONCE = {"max_attempts": 1, **UNWATCHED}
NEEDS_AN_IGNORED_FILE = (
    "mkdir src/lib; touch src/lib/util.sh; echo '. ./src/lib/util.sh' > src/main"
)


@pytest.fixture
def repo(tmp_path):
    files = {".gitignore": "lib/\n", "src/main": "true\n", "count": "0\n", "notes": "n\n" * 20}
    return Repo.create(tmp_path / "repo", files)


def checker(run, *after):
    return {"alias": "check", "agent": "tester", "run": run, "depends_on": after}


def together(fleet, gates, *tasks, **options):
    """All first attempts start from the same commit."""
    held = [one | {"run": f"{gates.hold('all')}; {one['run']}"} for one in tasks]
    run_id = fleet.submit(*held, **options)
    gates.reached("all", len(tasks))
    gates.release("all")
    return fleet.settle(run_id)


def test_verify_fails_without_an_ignored_file_and_names_it(fleet, repo):
    one = task("a", ["src"], run=NEEDS_AN_IGNORED_FILE, verify="sh -e src/main")
    report = fleet.run(one, repo=repo, **ONCE)
    assert report.status == "failed"
    assert "Set aside" in report.tasks[0].attempts[0].error
    assert report.tasks[0].attempts[0].error.endswith("src/lib/util.sh")


def test_a_checker_fails_without_an_ignored_file_and_names_it(fleet, repo):
    one = task("a", ["src"], run=NEEDS_AN_IGNORED_FILE)
    report = fleet.run(one, checker("sh -e src/main", "a"), repo=repo, **ONCE)
    assert (report.status, report.tasks[1].verdict) == ("failed", "FAIL")
    assert report.tasks[1].findings[-1].text.endswith("src/lib/util.sh")
    assert [(one.kind, one.task) for one in report.caveats] == [("set_aside", "a")]


def test_verify_sees_what_setup_makes_of_the_change(fleet, repo):
    one = task("a", ["count"], run="echo 1 > count", verify="grep 1 lib/built")
    report = fleet.run(one, repo=repo, setup="mkdir -p lib; cp count lib/built", **ONCE)
    assert (report.status, report.caveats) == ("completed", [])


def test_a_lock_file_that_npm_writes_in_setup_lands_and_a_fresh_clone_installs(
    fleet, repo, tmp_path
):
    if not shutil.which("npm"):
        pytest.skip("npm is not installed")
    package = {"name": "shop", "version": "1.0.0"}
    left_pad = json.dumps({"name": "left", "version": "1.0.0"})
    repo.commit({"package.json": json.dumps(package), "vendor/left/package.json": left_pad})
    install = "npm install --offline --no-audit --no-fund"
    repo.sh(f"HOME={tmp_path} {install}; git add package-lock.json; git commit -qm lock")
    add = task("add", ["package.json"], run="npm pkg set dependencies.left=file:vendor/left")
    relock = task("relock", ["package-lock.json"], ["add"], run=install)
    report = fleet.run(add, relock, repo=repo, setup=install, **ONCE)
    assert repo.landed(report.branch) == ["add", "relock"]
    clone = repo.clone(tmp_path / "clone", "--branch", report.branch)
    clone.sh(f"HOME={tmp_path} npm ci --offline --no-audit; test -e node_modules/left")


@pytest.mark.parametrize("hook", ["a path file", "an import hook"])
def test_an_editable_install_of_the_users_tree_imports_the_checkout(fleet, repo, tmp_path, hook):
    repo.commit({"src/shop.py": "PRICE = 1\n"})
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "venv"], check=True)
    packages = Path(sysconfig.get_path("purelib", "venv", {"base": tmp_path / "venv"}))
    (packages / "shop.pth").write_text(
        f"{repo}/src\n" if hook == "a path file" else "import hook\n"
    )
    (packages / "hook.py").write_text(
        "import sys, importlib.util as u\n"
        "class Finder:\n"
        "    def find_spec(self, name, *_):\n"
        "        if name == 'shop':\n"
        f"            return u.spec_from_file_location(name, '{repo}/src/shop.py')\n"
        "sys.meta_path.append(Finder())\n"
    )
    verify = f"{tmp_path}/venv/bin/python -c 'import shop'"
    one = task("a", ["src"], run="echo 'raise SystemError' >> src/shop.py", verify=verify)
    report = fleet.run(one, repo=repo, **ONCE)
    assert "SystemError" in report.tasks[0].attempts[0].error


def test_attempts_that_clash_on_a_port_take_turns_uncharged(fleet, repo, gates):
    port, python = free_port(), sys.executable
    fetch = (
        f"{python} -c \"import urllib.request as u; u.urlopen('http://127.0.0.1:{port}/count')\""
    )
    serve = f"{python} -m http.server {port} --bind 127.0.0.1 >/dev/null 2>&1 &"
    reach = f"{python} -c \"import socket; socket.create_connection(('127.0.0.1', {port}))\""
    plan = {"repo": repo, "setup": f"{serve} until {reach}; do sleep 0.1; done 2>&-", **ONCE}
    first = fleet.submit(task("good", ["x"], run=f"{gates.hold('good')}; touch x"), **plan)
    gates.reached("good")
    second = fleet.submit(task("bad", ["count"], run="rm count", verify=fetch), **plan)
    fleet.reaches(second, "bad", "running")
    until(lambda: "take turns" in fleet.client.log(second, "bad").text)
    gates.release("good")
    assert fleet.settle(first).status == "completed"
    bad = fleet.settle(second).tasks[0]
    assert (outcomes(bad).count("failed"), "404" in bad.attempts[-1].error) == (1, True)


def test_live_attempts_have_their_own_slot_and_ports(fleet, gates):
    tasks = [task(alias, run="echo $WAVELEASE_SLOT $WAVELEASE_PORT") for alias in "abc"]
    said = [list(map(int, one.result.split())) for one in together(fleet, gates, *tasks).tasks]
    assert len({slot for slot, _ in said}) == 3
    assert len({port for _, first in said for port in range(first, first + 10)}) == 30


def test_path_puts_folders_of_the_checkout_first(fleet, repo):
    setup = "mkdir -p lib; printf '#!/bin/sh\\necho ours' > lib/ls; chmod +x lib/ls"
    report = fleet.run(checker("cd src; ls"), repo=repo, setup=setup, path=["lib"])
    assert report.tasks[0].result.strip() == "ours"


@pytest.mark.parametrize("base", ["main", "origin/main", "origin/HEAD"])
def test_a_check_can_compare_with_the_base(fleet, repo, base):
    diff = f"git diff --name-only {base}...HEAD"
    one = task("a", ["count"], run="echo 1 > count", verify=f"{diff} | grep count")
    report = fleet.run(one, checker(diff, "a"), repo=repo, **ONCE)
    assert report.tasks[1].result.split() == ["count"]


def test_a_union_file_merges_with_no_second_attempt(fleet, repo, gates):
    repo.commit({"CHANGES": "old\n", ".gitattributes": "CHANGES merge=union\n"})
    tasks = [task(alias, run=f"echo {alias} >> CHANGES") for alias in "abc"]
    report = together(fleet, gates, *tasks, repo=repo, shared=["CHANGES"])
    assert [outcomes(one) for one in report.tasks] == [["succeeded"]] * 3
    assert sorted(repo.read(report.branch, "CHANGES").split()) == ["a", "b", "c", "old"]


def test_a_union_is_verified_as_it_lands_with_no_second_run(fleet, repo, gates):
    repo.commit({"CHANGES": "old\n", ".gitattributes": "CHANGES merge=union\n"})
    verify = "test $(wc -l < CHANGES) -lt 3"
    tasks = [task(alias, run=f"echo {alias} >> CHANGES", verify=verify) for alias in "ab"]
    report = together(fleet, gates, *tasks, repo=repo, shared=["CHANGES"], **ONCE)
    assert sorted(map(outcomes, report.tasks)) == [["deferred", "failed"], ["succeeded"]]
    assert len(gates.arrivals("all")) == 2


def test_losers_on_a_shared_file_take_turns(fleet, repo, gates):
    tasks = [task(alias, run=f"echo {alias} >> count") for alias in "abcde"]
    report = together(fleet, gates, *tasks, repo=repo, shared=["count"])
    assert sorted(repo.read(report.branch, "count").split()) == list("0abcde")
    assert sum(len(one.attempts) for one in report.tasks) == 9


def test_two_dynamic_tasks_that_make_the_same_edit_both_take_effect(fleet, repo, gates):
    tasks = [task(alias, [], run="echo $(($(cat count) + 1)) > count") for alias in "ab"]
    assert repo.read(together(fleet, gates, *tasks, repo=repo).branch, "count") == "2"


def test_a_command_whose_file_merged_cleanly_runs_again_on_the_merge(fleet, repo, gates):
    top = task("top", [], run="grep -c . notes; sed -i '1i top' notes")
    end = task("end", [], run="grep -c . notes; echo end >> notes")
    report = together(fleet, gates, top, end, repo=repo)
    assert sorted(one.result.strip() for one in report.tasks) == ["20", "21"]


@pytest.mark.parametrize("field", ["setup", "verify"])
def test_a_command_of_the_plan_that_cannot_start_asks_at_once(fleet, repo, field):
    one, options = task("a", run="touch a"), {"repo": repo, "max_attempts": 3}
    (options if field == "setup" else one)[field] = "pytets"
    report = fleet.run(one, **options)
    assert (report.pause_reason, outcomes(by_alias(report)["a"])) == ("attempt-cap", ["failed"])
    assert "pytets: not found" in report.decisions[0].context["errors"][0]["error"]


def test_two_checkers_that_keep_seeing_each_others_server_take_turns(fleet, repo):
    ports = {"a": free_port(), "b": free_port()}
    serve = f"{sys.executable} -m http.server $PORT --bind 127.0.0.1 >/dev/null 2>&1 & sleep 2"
    both = checker(f"{serve} # {ports}")
    tasks = [both | {"alias": alias, "env": {"PORT": str(port)}} for alias, port in ports.items()]
    report = fleet.run(*tasks, repo=repo)
    assert (report.status, max(len(one.attempts) for one in report.tasks) <= 3) == (
        "completed",
        True,
    )
