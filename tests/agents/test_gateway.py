"""The real CLIs, through the gateway."""

import psutil
import pytest

from tests.support.agents import engineer
from tests.support.fleet import outcomes
from tests.support.model_wire import Long, Say, Shell
from tests.support.scripted_model import KEY, Wait
from tests.support.waiting import until

pytestmark = [pytest.mark.slow, pytest.mark.timeout(600)]


@pytest.mark.parametrize("name", ["claude", "codex", "opencode"])
def test_no_process_or_file_of_an_attempt_has_the_key(agents, model, name):
    worker, last = agents.worker(name), Wait(Say("Done."))
    model.script("a", Shell("env"), last)
    run = agents.fleet.submit(engineer("a"))
    until(last.reached.is_set)
    processes = psutil.Process(worker.pid).children(recursive=True)
    seen = [str((one.environ(), one.cmdline())) for one in processes if one.is_running()]
    files = filter(lambda file: file.is_file(), agents.folder.rglob("*"))
    assert any("sk-wavelease-" in one for one in seen)
    assert not any(KEY in one for one in seen)
    assert [file for file in files if KEY.encode() in file.read_bytes()] == []
    last.event.set()
    assert agents.fleet.settle(run).spend.tokens == model.tokens


def test_a_reply_that_is_cut_short_is_no_answer_and_comes_whole_after_extend(agents, model, cli):
    agents.worker(cli)
    model.counts_input = True
    model.script("a", Long(Say("A long answer."), 30_000))
    paused = agents.fleet.run(engineer("a", max_attempts=1), budget={"tokens": 20_000})
    assert (paused.pause_reason, outcomes(paused.tasks[0])) == ("run-budget", ["stopped"])
    assert paused.spend.tokens == model.tokens <= 20_000
    agents.fleet.client.answer(paused.decisions[0].decision_id, "extend", amount=200_000)
    done = agents.fleet.settle(paused.run_id)
    assert (done.tasks[0].result, model.sent[-1].output) == ("A long answer.", 30_000)
