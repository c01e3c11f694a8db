"""People's messages, follow-ups and takeovers, with real CLIs and a scripted model."""

import random
import shlex
import subprocess
import time
from pathlib import Path

import pytest

from tests.support.agents import engineer, no_way_out, reviewer
from tests.support.fleet import by_alias, kill, outcomes, ran_on
from tests.support.model_wire import Delegate, Say, Shell, Write
from tests.support.scripted_model import Wait
from tests.support.waiting import until
from wavelease.api.talking import MAX_MESSAGE

pytestmark = [pytest.mark.slow, pytest.mark.timeout(600)]


def delivered(fleet, run, alias="a"):
    return [one.delivered for one in fleet.task(run, alias).messages]


def test_a_message_is_in_the_very_next_request_once_even_as_the_turn_ends(
    agents, model, repo, gates, cli
):
    agents.worker(cli)
    fleet, ending = agents.fleet, Wait(Say("Done, I think."))
    fails = Shell(f"{gates.hold('command')}; exit 3")
    model.script("a", fails, Write("a", "one\n"), ending, Shell("echo two >> a"), Say("Done."))
    run = fleet.submit(engineer("a", max_attempts=1), repo=repo)
    gates.reached("command")
    longest = "".join(f"{number:07} " for number in range(MAX_MESSAGE // 8))
    fleet.client.tell(run, text=longest)
    assert delivered(fleet, run) == [False]
    gates.release("command")
    until(ending.reached.is_set)
    assert (agents.told("a", 1).count(longest.strip()), delivered(fleet, run)) == (1, [True])

    fleet.client.tell(run, text="Add a second line.")
    ending.event.set()
    done = fleet.settle(run)
    assert (outcomes(done.tasks[0]), repo.read(done.branch, "a")) == (["succeeded"], "one\ntwo")
    assert agents.told("a", 3).count("Add a second line.") == 1
    assert (agents.told("a").count("0000500 "), delivered(fleet, run)) == (1, [True, True])


def test_a_sub_agent_does_not_get_its_parents_message(agents, model, gates, cli):
    agents.worker(cli)
    last = Wait(Shell("true"))
    model.script("a", Delegate("helper"), last, Say("Done."))
    model.script("helper", Shell(gates.hold("helper")), Say("Helped."))
    run = agents.fleet.submit(engineer("a"))
    gates.reached("helper")
    until(last.reached.is_set)
    agents.fleet.client.tell(run, text="Mind the gap.")
    gates.release("helper")
    until(lambda: len(model.requests["helper"]) == 2)
    last.event.set()
    assert agents.fleet.settle(run).status == "completed"
    assert [agents.told(who).count("Mind the gap.") for who in ("a", "helper")] == [1, 0]


@pytest.mark.parametrize(("cli", "now"), [("claude", True), ("codex", True), ("opencode", False)])
def test_an_agent_is_interrupted_for_now_or_if_it_has_no_hook(agents, model, repo, gates, cli, now):
    agents.worker(cli)
    stuck = Shell(f"echo begun > a; {gates.hold('never')}")
    model.script("a", stuck, Shell("echo ended >> a"), Say("Done."))
    run = agents.fleet.submit(engineer("a", max_attempts=1), repo=repo)
    gates.reached("never")
    agents.fleet.client.tell(run, text="Stop waiting.", now=now)
    done = agents.fleet.settle(run)
    assert (outcomes(done.tasks[0]), repo.read(done.branch, "a")) == (["succeeded"], "begun\nended")
    assert [agents.told("a", call).count("Stop waiting.") for call in (1, -1)] == [1, 1]
    assert "echo begun" in agents.told("a")


def test_messages_at_random_moments_each_arrive_once_while_workers_are_killed(
    agents, model, repo, cli
):
    fleet, chance, worker = agents.fleet, random.Random(7), agents.worker(cli)
    model.script("a", Shell("date +%N > a; sleep 0.2"))
    run = fleet.submit(engineer("a", max_attempts=1), repo=repo)
    texts = [f"Message {number:02} of many." for number in range(12)]
    for number, text in enumerate(texts):
        time.sleep(chance.random())  # Nothing depends on it: any moment must do.
        fleet.client.tell(run, text=text, now=chance.random() < 0.25)
        if number % 3 == 2 and number < 11:
            until(lambda known=number: delivered(fleet, run)[known - 1])
            worker.terminate() if number == 5 else kill(worker)
            worker.wait(60)
            worker = agents.worker(cli, on_the_same_machine=True)
    until(lambda: all(delivered(fleet, run)))  # An interruption would use up a step of the script.
    model.script("a", Shell("date +%N > a"), Say("Done."))
    done = fleet.settle(run)
    assert outcomes(done.tasks[0]) == ["lost", "stopped", "lost", "succeeded"]
    assert [agents.told("a").count(text) for text in texts] == [1] * len(texts)
    assert max(request.count(text) for request in model.requests["a"] for text in texts) == 1
    assert all(delivered(fleet, run))


def test_a_follow_up_and_its_fix_go_on_in_the_old_conversation_on_another_worker(
    agents, model, repo, cli
):
    fleet, first = agents.fleet, agents.worker(cli)
    again = "r-after-a-follow-up-1"
    model.script("a", Shell("echo one > a; : swordfish"), Say("Done."))
    model.script("r", Say("RESULT: PASS"))
    run = fleet.run(engineer("a"), reviewer("r", "a"), repo=repo).run_id
    first.terminate()
    first.wait(60)

    second = agents.worker(cli)
    model.script("a-follow-up-1", Shell("echo tow >> a"), Say("Added."))
    model.script(again, Say("- P1: a:2, it is misspelt\nRESULT: FAIL"))
    model.script(f"fix-{again}-1", Shell("sed -i s/tow/two/ a"), Say("Fixed."))
    model.script(f"{again}-recheck-1", Say("RESULT: PASS"))
    fleet.client.tell(run, text="Add a second line.")
    done = fleet.settle(run)
    assert (done.status, repo.read(done.branch, "a")) == ("completed", "one\ntwo")
    assert ran_on(by_alias(done)["a-follow-up-1"].attempts[0].worker, second)
    for alias in ("a-follow-up-1", f"fix-{again}-1"):
        assert [agents.told(alias).count(w) for w in ("swordfish", "Add a second line.")] == [1, 1]
    assert ("Add a second line." in agents.told(again), "swordfish" in agents.told(again)) == (
        True,
        False,
    )
    subjects = repo.git("log", "--format=%s", done.branch).split("\n")
    assert subjects[1] == "a-follow-up-1: Add a second line."


def test_a_typo_in_verify_is_corrected_with_no_model_call(agents, model, repo):
    agents.worker("claude")
    model.script("a", Shell("echo one > a; git add a; git commit -m 'feat: one'"), Say("Done."))
    paused = agents.fleet.run(engineer("a", verify="tezt -e a"), repo=repo)
    assert paused.pause_reason == "attempt-cap"
    agents.fleet.client.edit(paused.run_id, verify="test -e a")
    done = agents.fleet.settle(paused.run_id)
    assert (done.status, done.tasks[0].result, len(model.sent)) == ("completed", "Done.", 2)
    assert repo.git("log", "-1", "--format=%s", done.branch) == "feat: one"


def test_a_person_takes_over_resumes_the_conversation_and_their_edit_lands(
    agents, model, repo, gates, shell, cli
):
    agents.worker(cli)
    fleet, folder = agents.fleet, shell.folder / "mine"
    remote = {"WAVELEASE_URL": fleet.url, "WAVELEASE_TOKEN": fleet.token}
    model.script("a", Write("a", "by the agent\n"), Shell(gates.hold("never")), Say("Hello."))
    run = fleet.submit(engineer("a", verify="grep person a"), repo=repo)
    gates.reached("never")
    (config := Path(shell.env["HOME"], ".codex", "config.toml")).parent.mkdir()
    provider = f'{{name = "own", base_url = "{model.url}/v1", env_key = "OPENAI_API_KEY"}}'
    config.write_text(f'model_provider = "own"\nmodel_providers.own = {provider}\n')
    printed = shell("takeover", run[:5], "a", "mine", **remote).out
    assert (folder / "a").read_text() == "by the agent\n"
    assert [(one.task, one.state) for one in fleet.client.leases().items] == [("a", "held")]

    _, _, _, program, *arguments = shlex.split(printed)
    # What the person would type into the CLI's own screen is given to it as an argument.
    typed = [*arguments, "--print", "Who is it?"]
    if cli == "codex":
        typed = ["exec", "-m", "gpt-5.5", "resume", arguments[-1], "Who is it?"]
    env = shell.env | agents.environment(cli) | no_way_out(model)
    quiet = {"stdin": subprocess.DEVNULL, "timeout": 120}
    subprocess.run([agents.programs / program, *typed], cwd=folder, env=env, check=True, **quiet)
    assert all(words in agents.told("a") for words in ("by the agent", "Who is it?"))

    (folder / "a").write_text("by the agent\nby a person\n")
    model.script("a", Shell("echo by the agent again >> a"), Say("Done."))
    shell("handback", run, "-m", "Finish it.", **remote)
    done = fleet.settle(run)
    assert repo.read(done.branch, "a") == "by the agent\nby a person\nby the agent again"
    assert all(words in agents.told("a") for words in ("Finish it.", "may have edited your work"))


def test_a_remote_that_refuses_the_message_gets_a_signed_conventional_commit(
    agents, model, repo, new_fleet, cli, tmp_path
):
    key, signers = tmp_path / "key", tmp_path / "signers"
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key], check=True)
    signers.write_text(f"bot@example.com {key.with_suffix('.pub').read_text()}")
    repo.git("config", "gpg.ssh.allowedSignersFile", signers)
    (hook := repo.path / ".git/hooks/update").write_text(HOUSE_RULES)
    hook.chmod(0o755)
    fleet = new_fleet(lost_after=60)
    fleet.start_policy(WAVELEASE_SIGNING_KEY=str(key))
    fleet.start_coordinator()
    fleet.start_worker(1, **agents.environment(cli))
    commit = Shell("git commit -m 'feat: add a' -m 'It was missing.'")
    model.script("a", Write("a", "one\n"), Say("Done."), commit, Say("Done."))
    rules = {"message": "{{ message }}\n\nRefs: {{ labels.ticket }}"}
    rules["author"] = "Team Bot <bot@example.com>"
    done = fleet.run(engineer("a"), repo=repo, commit=rules, labels={"ticket": "T-7"})
    assert outcomes(done.tasks[0]) == ["failed", "succeeded"]
    assert "the subject must start with a type" in agents.told("a")
    form = "--format=%G?|%an|%ce|%s|%(trailers:key=Refs,key=Wavelease-Task,separator=|)"
    said = "G|Team Bot|bot@example.com|feat: add a|Refs: T-7|Wavelease-Task: a"
    assert repo.git("log", "-1", form, done.branch) == said


HOUSE_RULES = """#!/bin/sh
[ "$3" = 0000000000000000000000000000000000000000 ] && exit
for commit in $(git rev-list "$3" --not --branches); do
    git log -1 --format=%s $commit | grep -qE '^(feat|fix|chore): ' ||
        { echo the subject must start with a type; exit 1; }
    case $1 in refs/heads/*) git verify-commit $commit || exit 1 ;; esac
done
"""
