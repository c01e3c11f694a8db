"""A conversation and its saved work go on in the next attempt, also on another worker."""

import pytest

from tests.support.agents import engineer
from tests.support.fleet import outcomes, ran_on
from tests.support.model_wire import Call, Long, Refuse, Say, Shell, Write
from tests.support.scripted_model import Wait
from tests.support.waiting import until

pytestmark = [pytest.mark.slow, pytest.mark.timeout(600)]

ASK = Call("ask", {"question": "Tabs or spaces?", "options": ["tabs", "spaces"]})


def stop(worker):
    worker.terminate()
    worker.wait(60)


def test_a_budget_stops_the_agent_and_extend_resumes_it_on_another_worker(agents, model, repo, cli):
    first, fleet = agents.worker(cli), agents.fleet
    # The second reply leaves too little for a third call.
    model.counts_input = True
    model.script("a", Write("a", "first half\n"), Long(Shell("true"), 15_000))
    paused = fleet.run(engineer("a", max_attempts=1), repo=repo, budget={"tokens": 20_000})
    (stopped,) = paused.tasks[0].attempts
    assert (paused.pause_reason, stopped.outcome) == ("run-budget", "stopped")
    assert paused.spend.tokens == model.tokens
    assert len(model.sent) == 2

    stop(first)
    second = agents.worker(cli)
    model.script("a", Shell("echo second half >> a"), Say("Done."))
    fleet.client.answer(paused.decisions[0].decision_id, "extend", amount=100_000)
    done = fleet.settle(paused.run_id)
    assert ran_on(done.tasks[0].attempts[1].worker, second)
    assert repo.read(done.branch, "a") == "first half\nsecond half"
    assert all(words in agents.told("a") for words in ("first half", "Your task is resumed"))
    assert done.spend.tokens == model.tokens


def test_a_question_is_answered_and_the_paths_that_it_leased_come_back(agents, model, repo, cli):
    agents.worker(cli)
    lease = Call("manage_paths", {"action": "acquire", "paths": ["more"]})
    model.script("a", lease, Write("more", "draft\n"), ASK, Say("I wait."), Say("Tabs it is."))
    waiting = agents.fleet.run(engineer("a", passes=2, verify="test -e more"), repo=repo)
    (question,) = waiting.decisions
    assert (question.question, outcomes(waiting.tasks[0])) == ("Tabs or spaces?", ["asked"])
    assert (agents.fleet.client.leases().items, len(model.requests["a"])) == ([], 4)

    agents.fleet.client.answer(question.decision_id, "tabs", rationale="It is a Makefile")
    done = agents.fleet.settle(waiting.run_id)
    assert (done.status, repo.read(done.branch, "more")) == ("completed", "draft")
    assert all(words in agents.told("a", 4) for words in ("I wait.", "A: tabs (because: It is a"))
    assert (done.tasks[0].passes_done, done.spend.tokens) == (2, model.tokens)


def test_after_a_failed_verify_the_work_is_merged_onto_the_new_head(agents, model, repo):
    agents.worker("claude")
    end = Wait(Say("Done, I think."))
    model.script("a", Write("a", "one\n"), end, Shell("cat other >> a"), Say("Done."))
    task = engineer("a", verify="grep -q two a || { echo two is missing; exit 1; }")
    run = agents.fleet.submit(task, repo=repo, branch="work", setup="echo x > from-setup")
    until(end.reached.is_set)
    repo.on_branch("work", "echo two > other")
    end.event.set()
    assert outcomes(agents.fleet.settle(run).tasks[0]) == ["failed", "succeeded"]
    assert (repo.read("work", "a"), repo.files("work")) == ("one\ntwo", {"README", "a", "other"})
    assert all(words in agents.told("a") for words in ("Done, I think.", "two is missing"))


def test_saved_work_that_breaks_setup_is_a_patch_for_the_agent_to_mend(agents, model, repo):
    agents.worker("codex")
    mend = Shell('git apply "$(dirname "$WAVELEASE_CONTEXT")/saved.patch"; sed -i s/half/all/ a')
    model.script("a", Shell("echo half done > a"), Say("Done."), mend, Say("Done."))
    done = agents.fleet.run(engineer("a", verify="grep all a"), repo=repo, setup="! grep -s half a")
    assert outcomes(done.tasks[0]) == ["failed", "succeeded"]
    assert repo.read(done.branch, "a") == "all done"
    assert "setup failed with exit 1\\nhalf done" in agents.told("a")


def test_a_drained_workers_agent_goes_on_and_work_that_conflicts_is_a_patch(
    agents, model, repo, cli
):
    first = agents.worker(cli)
    never = Wait(Say("Never said."))
    show = Shell('cat a "$(dirname "$WAVELEASE_CONTEXT")/saved.patch"')
    model.script("a", Write("a", "mine\n"), never, show, Say("NO CHANGE: theirs will do."))
    run = agents.fleet.submit(engineer("a", max_attempts=1), repo=repo, branch="work")
    until(never.reached.is_set)
    stop(first)
    repo.on_branch("work", "echo theirs > a")
    agents.worker(cli)
    assert outcomes(agents.fleet.settle(run).tasks[0]) == ["stopped", "succeeded"]
    assert "Your task is resumed" in agents.told("a")
    assert "does not merge with the branch in a" in agents.told("a")
    assert "theirs\\ndiff --git a/a b/a" in agents.told("a")


def test_a_conversation_that_cannot_be_resumed_starts_afresh_from_the_saved_work(
    agents, model, repo
):
    agents.worker("codex")
    poisoned = Refuse(400, "This conversation is too long")
    model.script("a", Write("a", "kept\n"), ASK, Say("I wait."), poisoned, Say("Done."))
    waiting = agents.fleet.run(engineer("a"), repo=repo)
    agents.fleet.client.answer(waiting.decisions[0].decision_id, "tabs")
    done = agents.fleet.settle(waiting.run_id)
    assert (outcomes(done.tasks[0]), repo.read(done.branch, "a")) == (
        ["asked", "succeeded"],
        "kept",
    )
    assert "I wait." not in agents.told("a")
    assert all(words in agents.told("a") for words in ("Do a.", "A: tabs", "staged: a"))
