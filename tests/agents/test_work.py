"""Real CLIs doing a plan's work, with a scripted model behind them."""

import json

import pytest

from tests.support.agents import engineer, reviewer
from tests.support.fleet import by_alias, outcomes
from tests.support.model_wire import Call, Delegate, Say, Shell, Write
from tests.support.scripted_model import Wait
from tests.support.variants import also
from tests.support.waiting import until

pytestmark = [pytest.mark.slow, pytest.mark.timeout(600)]

PASS = Say("Nothing is wrong.\nRESULT: PASS")


@pytest.mark.every_variant
@pytest.mark.parametrize("name", ["claude", also("codex"), "opencode"])
def test_two_engineers_work_side_by_side_and_a_reviewer_checks_them_blind(
    agents, model, repo, name
):
    agents.worker(name)
    first = {alias: Wait(Write(alias, f"by {alias}\n")) for alias in ("a", "b")}
    model.script("a", first["a"], Say("My private reasoning."))
    model.script("b", first["b"], Write("elsewhere", "x"), Say("Done."))
    second_pass = Wait(Say("- P2: b:1, could be longer\nRESULT: CONCERN"))
    model.script("review", PASS, second_pass)
    tasks = engineer("a"), engineer("b"), reviewer("review", "a", "b", passes=None)
    run = agents.fleet.submit(*tasks, repo=repo, goal="Two files")
    until(lambda: all(step.reached.is_set() for step in first.values()), 200)
    for step in first.values():
        step.event.set()
    until(second_pass.reached.is_set, 200)
    until(lambda: agents.fleet.task(run, "review").passes_done == 1)
    second_pass.event.set()

    report = agents.fleet.settle(run)
    assert report.status == "completed"
    assert [repo.read(report.branch, alias) for alias in "ab"] == ["by a", "by b"]
    assert repo.files(report.branch) == {"README", "a", "b"}
    assert "elsewhere is outside your lease" in agents.told("b")
    assert all(
        words in agents.told("a", 0) for words in ("Two files", "Do a.", "Never get to green")
    )
    assert all(words in agents.told("review", 0) for words in ("Do b.", "+by a", "+by b"))
    assert "private reasoning" not in agents.told("review")
    assert all(words in agents.told("review") for words in ("Nothing is wrong.", "Pass 2/2"))
    review = by_alias(report)["review"]
    assert (review.passes_done, review.passes_total) == (2, 2)
    assert (review.verdict, review.harness, len(review.findings)) == ("CONCERN", name, 1)
    assert (report.spend.budget_usd, report.spend.usd > 0) == (25, True)
    assert report.spend.tokens == model.tokens


def test_a_fail_leads_to_a_fix_and_a_pass_and_every_token_is_counted_once(agents, model, repo, cli):
    agents.worker(cli)
    model.script("a", Write("a", "bug\n"), Say("Done."))
    model.script("review", Say("- P1: a:1, it has a bug\n**RESULT: FAIL**"), Say("RESULT: PASS"))
    model.script("fix-review-1", Shell("echo right > a"), Say("Fixed."))
    model.script("review-recheck-1", PASS)
    report = agents.fleet.run(engineer("a"), reviewer("review", "a", passes=2), repo=repo)
    assert [t.verdict for t in report.tasks] == [None, "FAIL", None, "PASS"]
    assert (report.status, repo.read(report.branch, "a")) == ("completed", "right")
    assert "P1, from review: a:1, it has a bug" in agents.told("fix-review-1")
    assert all(line in agents.told("review-recheck-1") for line in ("+bug", "+right"))
    assert report.spend.tokens == model.tokens


def test_sub_agents_are_metered_live_at_the_users_prices(agents, model, cli):
    own = agents.harness(cli, model={"claude": "claude-opus-5-6", "codex": "gpt-5.5"}[cli])
    price = {"input": 2, "cache_read": 1, "output": 10}
    agents.worker({cli: own}, WAVELEASE_PRICES=json.dumps({own["model"]: price}))
    last = Wait(Say("Done."))
    model.script("a", Delegate("helper"), last, Say("Done."))
    model.script("helper", Shell("true"), Say("Helped."))
    run = agents.fleet.submit(engineer("a"))
    until(lambda: len(model.sent) == 3 and agents.fleet.task(run, "a").spend.tokens == model.tokens)
    last.event.set()
    spend = agents.fleet.settle(run).spend
    assert spend.tokens == model.tokens
    assert round(spend.usd * 1e6) == sum(2 * u.input + u.cached + 10 * u.output for u in model.sent)


def test_the_log_is_readable_the_raw_stream_is_kept_and_neither_shows_the_key(agents, model, cli):
    agents.worker(cli, WAVELEASE_SECRETS="PEM", PEM="first-line-of-it\nsecond-line-of-it")
    # The log shortens a long line, here in the middle of the key.
    show = 'K=$ANTHROPIC_API_KEY$WAVELEASE_MODEL_KEY; printf "key=$K.\\n%0285d$K\\n$PEM\\n" 0'
    model.script("a", Shell(show), Say("All done."))
    report = agents.fleet.run(engineer("a", verify="! env | grep API_KEY"), secrets=["PEM"])
    assert (report.status, report.tasks[0].result) == ("completed", "All done.")
    log, raw = (agents.fleet.client.log(report.run_id, "a", raw=r).text for r in (False, True))
    assert all(words in log for words in ("printf ", "    key=***.\n", "All done.\n"))
    assert '"type"' not in log
    assert all("type" in json.loads(line) for line in raw.splitlines())
    assert "key=***." in raw
    assert "sk-wave" not in log + raw
    assert "line-of-it" not in log + raw


def test_an_agent_leases_more_paths_and_a_dynamic_one_as_it_goes(agents, model, repo, cli):
    agents.worker(cli)
    lease = Call("manage_paths", {"action": "acquire", "paths": ["more"]})
    model.script("a", Write("more", "1\n"), lease, Write("more", "2\n"), Say("Done."))
    end = Wait(Say("Done."))
    model.script("b", Write("safe/key", "x\n"), Write("any", "3\n"), end)
    run = agents.fleet.submit(engineer("a"), engineer("b", []), repo=repo, protected=["safe"])
    until(end.reached.is_set)
    assert [one.paths for one in agents.fleet.client.leases().items if one.task == "b"] == [["any"]]
    end.event.set()
    report = agents.fleet.settle(run)
    assert [outcomes(task) for task in report.tasks] == [["succeeded"], ["succeeded"]]
    assert "call manage_paths first" in agents.told("a", 1)
    assert "the plan protects safe/key" in agents.told("b")
    assert [repo.read(report.branch, name) for name in ("more", "any")] == ["2", "3"]


def test_a_result_that_breaks_its_schema_gets_one_reminder_and_then_fails(agents, model):
    agents.worker("claude")
    schema = {"type": "object", "properties": {"n": {"type": "integer", "minimum": 1}}}
    model.script("good", Say('{"n": 0}'), Say('Here:\n```json\n{"n": 2}\n```'))
    model.script("bad", Say("It looks fine to me."))
    tasks = engineer("good", schema=schema), reviewer("bad", "good", max_attempts=1)
    good, bad = agents.fleet.run(*tasks, on_attempt_cap="fail").tasks
    assert (good.result, outcomes(good)) == ('{"n": 2}', ["succeeded"])
    assert "0 is less than the minimum of 1" in agents.told("good")
    assert (bad.status, len(model.requests["bad"])) == ("failed", 2)
    assert "it gave no verdict" in bad.attempts[0].error


def test_a_path_in_a_prompt_is_only_text(agents, model, tmp_path):
    agents.worker("claude")
    model.script("a", Say("Done."))
    (tmp_path / "named").write_text("Nobody asked for this.")
    assert agents.fleet.run(engineer("a"), goal=f"See @{tmp_path}/named").status == "completed"
    assert "Nobody asked for this." not in agents.told("a")
