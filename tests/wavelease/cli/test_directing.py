"""The board and its decisions, from the command line."""

import os
import pty
import subprocess

import pytest

from tests.fleet.test_policy import ASK
from tests.fleet.test_spending import report
from tests.support.desk import task
from tests.support.fleet import WAVELEASE
from tests.support.receivers import WebhookReceiver

pytestmark = pytest.mark.slow


def test_run_exits_3_and_the_answer_takes_effect_with_no_stack_running(shell):
    with WebhookReceiver() as receiver:
        assert shell("notify", "add", "ci", receiver.url).out.startswith("whsec_")
        plan = shell.plan(task("bad", run="echo no luck; exit 1"), run_id="r1", notify="ci")
        done = shell("run", plan, status=3)
        (decision,) = shell.json("decisions")
        assert "no luck" in done.out
        assert (
            f"wavelease answer {decision['decision_id']} {{allow_one,skip_item,stop}}" in done.out
        )
        shell("answer", decision["decision_id"], "skip_item", "--rationale", "not needed")
        assert len(receiver.requests) == 2
    assert shell.json("status", "r1")["status"] == "completed"


def test_the_board_shows_decisions_then_runs_then_blocked_work(shell, fleet):
    shell.env |= {"WAVELEASE_URL": fleet.url, "WAVELEASE_TOKEN": fleet.token}
    noisy = report('{"ask": {"question": "[bold]Which\\u001b[2J one?"}}').replace(
        "echo", "printf '%s\\n'"
    )
    asked = fleet.run(task("asker", run=noisy))
    spender = task("spender", run=report('{"usage": {"usd": 2}}') + "; sleep 600")
    spent = fleet.run(spender, budget={"usd": 1})
    question, budget = asked.decisions[0].decision_id, spent.decisions[0].decision_id

    board = shell("board").out
    landmarks = [budget, question, "STALLED", "$2.00 of $1.00", "waits for an answer"]
    assert sorted(landmarks, key=board.index) == landmarks
    assert "[bold]Which\ufffd[2J one?" in board
    assert "1 stopped" in shell("rollup", spent.run_id).out
    assert "does not lift" in shell("resume", spent.run_id, status=1).err
    assert "greater than 0" in shell("answer", budget, "extend", "--amount=-1", status=2).err
    shell("ack", budget)
    shell("answer", budget, "stop")
    assert "already" in shell("answer", budget, "stop", status=1).err
    shell("withdraw", question)
    assert "withdrawn" in shell("decisions", "--all", "--run", asked.run_id).out


def test_limits_are_set_one_at_a_time(shell, new_fleet):
    fleet = new_fleet()
    fleet.start_coordinator()
    shell.env |= {"WAVELEASE_URL": fleet.url, "WAVELEASE_TOKEN": fleet.token}
    shell("limits", "running=8", "weight.heavy=2", "monthly_usd=100")
    shell("limits", "running=none")
    shell("limits", "weight.huge=1", status=2)
    found = shell.json("limits")["limits"]
    assert (found["running"], found["weight"], found["monthly_usd"]) == (None, {"heavy": 2}, 100)


def test_run_asks_at_a_terminal(shell):
    script = f'grep -q "A: spaces" || {{ {ASK}; }}'
    plan = shell.plan(task("a", run=script), task("b", after=["a"], approval=True))
    ours, theirs = pty.openpty()
    terminal = {"stdin": theirs, "stdout": theirs, "stderr": theirs}
    with subprocess.Popen(
        [WAVELEASE, "run", plan], cwd=shell.folder, env=shell.env, **terminal
    ) as run:
        try:
            os.close(theirs)
            for reply in (b"spaces\n", b"maybe\n", b"approve\n"):
                read_until(ours, b"Your answer")
                os.write(ours, reply)
            read_until(ours, b"Results:")
            assert run.wait(60) == 0
        finally:
            run.kill()
            os.close(ours)


def read_until(terminal, words):
    seen = b""
    while words not in seen:
        seen += os.read(terminal, 4096)
