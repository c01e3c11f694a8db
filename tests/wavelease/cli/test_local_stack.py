"""The command line on the local stack, which it starts and stops by itself."""

import json
import os
import signal
import stat
import subprocess
import sys
from pathlib import Path

import httpx2
import psutil
import pytest
from redis import AuthenticationError, Redis

from tests.support.desk import UNWATCHED, task
from tests.support.fleet import kill
from tests.support.waiting import alive, until
from wavelease import Client
from wavelease.local.home import Home
from wavelease.local.parts import answers
from wavelease.local.ports import free_port

pytestmark = pytest.mark.slow


def test_run_lands_a_plan_and_says_how_to_see_and_merge_it(shell, repo):
    (repo.path / "draft").write_text("uncommitted")
    script = 'echo "$KEY"; cp draft a'
    plan = shell.plan(task("a", run=script), repo="repo", run_id="r1", secrets=["KEY"])
    done = shell("run", plan, "--include-uncommitted", KEY="hunter2")
    assert "wavelease diff r1" in done.out
    assert "wavelease merge r1" in done.out
    assert "warning" not in done.err
    assert (repo.read("wavelease/r1", "a"), repo.git("status", "-s")) == ("uncommitted", "?? draft")
    assert shell.stack() == []
    assert stat.S_IMODE((shell.folder / "home" / "token").stat().st_mode) == 0o600
    assert shell("logs", "r1", "a").out == "***\n"


def test_an_interrupted_run_keeps_its_work_and_is_paused_until_it_is_named(shell, repo, gates):
    plans = [
        shell.plan(task(n, run=f"echo x > {n}; {gates.hold(n)}"), name=n, repo=repo, run_id=n)
        for n in "ab"
    ]
    run = shell.start("run", plans[0])
    agent, started = gates.reached("a"), run_tree(shell)
    run.send_signal(signal.SIGINT)
    assert "wavelease wait a" in shell.finish(run, 130).err
    assert not [pid for pid in (agent, *started) if alive(pid)]
    assert repo.read(*repo.refs("refs/wavelease/attempts"), "a") == "x"

    run = shell.start("run", plans[1])
    agent = gates.reached("b")
    kill(run)
    until(lambda: not shell.stack() and not alive(agent))

    gates.release("a", "b")
    up = shell.up()
    with Client(*shell.coordinator()) as client:
        assert [client.summary(name).pause_reason for name in "ab"] == ["interrupted"] * 2
    for report in shell.json("wait", "a"), shell.json("run", plans[1]):
        outcomes = [attempt["outcome"] for attempt in report["tasks"][0]["attempts"]]
        assert outcomes == ["stopped", "succeeded"]
    kill(up)


def run_tree(shell):
    return {p.pid for root in shell.stack() for p in (root, *root.children(recursive=True))}


def test_two_runs_at_once_share_one_stack_and_its_leases_but_no_variables(shell, repo, gates):
    look = 'echo "$KEY$COLOUR$ONLY_A" | rev; (: >> ~/mine) 2>/dev/null && echo unconfined; '
    plans = [
        shell.plan(task(n, ["f"], run=look + gates.hold(n)), name=n, repo=repo, secrets=["KEY"])
        for n in "ab"
    ]
    own = {
        "a": {"COLOUR": "red", "ONLY_A": "!", "WAVELEASE_PASS_ENV": "COLOUR,ONLY_A"},
        "b": {"COLOUR": "tan", "WAVELEASE_PASS_ENV": "COLOUR"},
    }
    own["a"]["WAVELEASE_CONFINE"] = "off"
    runs = {n: shell.start("run", n, "--json", KEY=f"key-{n}-", **own[n]) for n in plans}
    first = until(lambda: next((name for name in plans if gates.arrivals(name)), None))
    second = "b" if first == "a" else "a"
    until(lambda: [lease["state"] for lease in shell.json("leases")] == ["held", "waiting"])
    parts, everything = {p.pid for p in shell.stack()}, psutil.process_iter(["ppid", "name"])
    children = [one.info["name"] for one in everything if one.info["ppid"] in parts]
    assert sum(name in ("redis-server", "valkey-server") for name in children) == 1
    redis = Home(shell.folder / "home").read_state().redis_url
    with pytest.raises(AuthenticationError):
        Redis(unix_socket_path=redis.rpartition("@")[2]).ping()
    tasks = {}
    for name in first, second:
        gates.release(name)
        (tasks[name],) = json.loads(shell.finish(runs[name]).out)["tasks"]
    assert [tasks[name]["result"] for name in "ab"] == ["!der-a-yek\nunconfined\n", "nat-b-yek\n"]
    assert len(tasks[second]["attempts"]) == 1
    assert list((shell.folder / "home").glob("stack/given/*")) == []
    assert shell.stack() == []


def test_submit_warns_when_nothing_will_run_it_and_a_paused_run_exits_3(shell):
    done = shell("submit", shell.plan(task("a"), run_id="r1"))
    assert (done.out, "no stack stays up" in done.err) == ("r1\n", True)
    shell("pause", "--all")
    again = shell("wait", "r1", status=3)
    assert ("wavelease resume r1" in again.out, "submitted" in again.err) == (True, False)


def test_an_operators_day(shell, repo, tmp_path):
    port, flower_port = free_port(), free_port()
    up = shell.up("--slots=0", f"--port={port}", "--flower", f"--flower-port={flower_port}")
    until(lambda: answers(port, "/readyz"))
    assert answers(flower_port, "/healthcheck")
    script = f"echo '[red]try'$WAVELEASE_ATTEMPT; [ -e {tmp_path}/fixed ] && echo x > a"
    plan = shell.plan(task("a", run=script, queue="gpu"), repo=repo, run_id="r1", **UNWATCHED)
    assert shell("submit", plan).err == ""
    assert "no worker serves queue gpu" in shell("status", "r1").out
    shell("wait", "r1", "--timeout=0.1", status=124)

    worker = shell.start("worker", "--queues=gpu")
    assert "[red]try2" in shell("wait", "r1", status=1).out
    assert shell.json("status", "r1")["tasks"][0]["attempts"][0]["worker"].endswith(str(worker.pid))
    with httpx2.Client(follow_redirects=True, trust_env=False) as browser:
        assert "r1" in browser.get(shell("board", "--link").out.strip()).text
        page = browser.get(f"http://127.0.0.1:{port}/runs/r1/task?alias=a").text
        assert f'href="http://127.0.0.1:{flower_port}/task/' in page
    (tmp_path / "fixed").touch()
    shell("retry", "r1", "a")
    assert shell("logs", "r1", "a", "-f").out == "[red]try1\n[red]try2\n[red]try3\n"
    shell("wait", "r1")
    assert "+x" in shell("diff", "r1").out
    assert "completed" in shell("runs").out
    assert shell.json("events", "r1")[-1]["kind"] == "run.completed"
    shell("merge", "r1")
    assert (repo.path / "a").read_text() == "x\n"
    assert "cannot be cancelled" in shell("cancel", "r1", status=1).err

    token = shell("token", "create", "ci", "--kind=service").out.strip()
    assert shell("runs", WAVELEASE_TOKEN=token).out
    shell("token", "revoke", "ci")
    shell("runs", status=1, WAVELEASE_TOKEN=token)
    assert "up to date" in shell("db", "status").out
    assert all(finding["ok"] for finding in shell.json("doctor"))
    worker.terminate()
    shell.finish(worker)
    up.send_signal(signal.SIGINT)
    shell.finish(up)
    assert shell.stack() == []


def test_the_python_client_starts_what_it_needs(shell):
    (shell.folder / "workers").mkdir()  # A user's folder must not shadow our package.
    (shell.folder / "workers" / "__init__.py").write_text("raise SystemExit(9)")
    script = """if True:
        from wavelease import Client, Plan
        with Client() as client:
            run = client.submit(Plan.from_file("plan.json"), idempotency_key="ticket-42")
            print(client.wait(run.run_id, timeout=100).tasks[0].result, end="")
    """
    shell.plan(task("a", run="echo hi"))
    output = subprocess.check_output(
        [sys.executable, "-c", script], cwd=shell.folder, env=shell.env
    )
    assert (output, shell.stack()) == (b"hi\n", [])


def test_a_killed_workers_task_starts_again_at_once_and_says_why(shell, gates):
    plan = shell.plan(task("a", run=gates.hold("a")))
    running = shell.start("run", plan, "--json", WAVELEASE_LOST_AFTER="1h")
    gates.reached("a")

    os.kill(*Home(shell.folder / "home").read_state().workers, signal.SIGKILL)

    gates.reached("a", times=2)
    gates.release("a")
    lost, _ = json.loads(shell.finish(running).out)["tasks"][0]["attempts"]
    assert (lost["outcome"], "killed by signal 9" in lost["error"]) == ("lost", True)


def test_a_part_that_keeps_crashing_is_an_error_not_a_hang(shell):
    (shell.folder / "home").mkdir()
    (shell.folder / "home" / "workers").write_text("a file where a folder must go")
    assert "worker.log" in shell("run", shell.plan(task("a")), status=1).err


def test_the_wheel_runs_the_demo_with_only_its_declared_dependencies(shell):
    root = Path(__file__).parents[3]
    uv, venv = root / ".tools/uv/bin/uv", shell.folder / "venv"
    build = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", shell.folder]
    subprocess.run(build, cwd=root, check=True)
    subprocess.run([uv, "venv", "-q", "--python", sys.executable, venv], check=True)
    install = [uv, "pip", "install", "-q", "-p", venv, "-c", root / "requirements.lock"]
    subprocess.run([*install, *shell.folder.glob("*.whl")], check=True)
    demo = [venv / "bin/wavelease", "demo"]
    done = subprocess.run(demo, cwd=shell.folder, env=shell.env, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert all(words in done.stderr for words in ("waits for a lease", "run-budget", "fix cycle 1"))
    assert all(
        f" {name}: " in done.stdout for name in ("sort-prices", "wrap-guide", "drop-repeats")
    )
    assert not (shell.folder / "home").exists()
