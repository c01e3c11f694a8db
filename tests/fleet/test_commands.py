"""What a `run:` command gets, and how it ends."""

import asyncio
import json
import subprocess

import pytest

from tests.support.desk import UNWATCHED, task
from tests.support.fleet import outcomes
from tests.support.waiting import alive, until
from wavelease import AsyncClient, Client, Plan, WaitTimeout

pytestmark = pytest.mark.slow


def only(fleet, script, plan=None, **fields):
    return fleet.run(task("a", run=script, **fields), **UNWATCHED, **(plan or {})).tasks[0]


def test_a_command_gets_its_prompt_context_and_variables(fleet):
    report = fleet.run(
        task("first", run="echo the answer; echo noise >&2"),
        task("prompt", after=["first"], run="cat", description="Say $(it) again"),
        task("context", after=["first"], run='cat "$WAVELEASE_CONTEXT"'),
        task(
            "ids", run='echo "$WAVELEASE_RUN $WAVELEASE_TASK $WAVELEASE_ATTEMPT $X"', env={"X": 2}
        ),
        goal="The goal",
        env={"X": 1},
    )
    first, prompt, context, ids = (t.result for t in report.tasks)
    assert first == "the answer\n"
    assert all(words in prompt for words in ("The goal", "Say $(it) again", "the answer"))
    assert json.loads(context)["predecessor_outputs"][0]["result"] == "the answer\n"
    assert ids == f"{report.run_id} ids 1 2\n"


def test_the_environment_is_an_allow_list_and_secrets_are_masked(fleet):
    assert "API_KEY" not in only(fleet, "env").result
    script = 'env; printf s3cret >&2; sleep 0.1; printf -- "-value" >&2; exit 1'
    report = fleet.run(task("a", run=script, max_attempts=1), secrets=["API_KEY"], **UNWATCHED)
    seen = report.model_dump_json() + fleet.client.log(report.run_id, "a").text
    assert "API_KEY=***" in seen
    assert "WAVELEASE_TOKEN=***" in seen
    assert not any(word in seen for word in ("s3cret", "UNLISTED", "REDIS", "DATABASE", "wla_"))


def test_a_secret_that_the_operator_did_not_list_is_not_given(fleet):
    attempt = only(fleet, "true", {"secrets": ["UNLISTED"]}).attempts[0]
    assert "does not offer the secret UNLISTED" in attempt.error


def test_a_retry_starts_clean_and_is_told_why_verify_failed(fleet, repo):
    script = 'ls; grep -o "verify failed with exit 3" "$WAVELEASE_CONTEXT"; echo x > a'
    done = only(fleet, script, {"repo": repo}, verify="[ $WAVELEASE_ATTEMPT = 2 ] || exit 3")
    assert outcomes(done) == ["failed", "succeeded"]
    assert done.result == "README\nverify failed with exit 3\n"


def test_a_failed_setup_is_named_as_such_and_starts_no_agent(fleet, repo, tallies):
    failed = only(fleet, f"touch {tallies}/ran", {"repo": repo, "setup": "echo no network; exit 4"})
    assert failed.attempts[-1].error == "setup failed with exit 4\nno network"
    assert not (tallies / "ran").exists()


def test_what_setup_starts_serves_the_agent_and_verify_then_ends(fleet):
    plan = {"setup": "sleep 600 & echo $! > pid"}
    done = only(fleet, "kill -0 $(cat pid) && cat pid", plan, verify="kill -0 $(cat pid)")
    assert done.status == "done"
    assert not alive(int(done.result))


def test_exit_75_defers_without_charging_an_attempt(fleet):
    done = only(fleet, "[ $WAVELEASE_ATTEMPT = 2 ] || exit 75", max_attempts=1)
    assert outcomes(done) == ["deferred", "succeeded"]


def test_a_timeout_fails_the_attempt_and_saves_its_work(fleet, repo):
    failed = only(fleet, "echo x > a; sleep 600", {"repo": repo}, timeout="2s", max_attempts=1)
    assert failed.attempts[0].error == "timed out after 2s"
    assert repo.read(failed.attempts[0].saved_ref, "a") == "x"


@pytest.mark.parametrize(
    ("script", "verdict", "attempts"),
    [
        ("true", "PASS", ["succeeded"]),
        ("false", "FAIL", ["succeeded"]),
        ("nope", None, ["failed"] * 2),
    ],
)
def test_a_checkers_exit_status_is_its_verdict(fleet, script, verdict, attempts):
    check = task("check", after=["work"], agent="tester", run=script)
    report = fleet.run(task("work"), check, task("behind", after=["check"]), **UNWATCHED)
    assert (report.tasks[1].verdict, outcomes(report.tasks[1])) == (verdict, attempts)
    passed = verdict == "PASS"
    assert report.tasks[2].status == ("done" if passed else "skipped")
    assert report.status == ("completed" if passed else "failed")


def test_a_result_over_the_limit_is_cut_visibly(fleet):
    result = only(fleet, "yes | head -c 3000000").result
    assert result.endswith("y\n\n[result cut at 1 MB: 2,000,000 more characters]")


def test_logs_are_live(fleet, gates):
    run = fleet.submit(task("a", run=f"echo thinking; {gates.hold('a')}"))
    until(lambda: fleet.client.log(run, "a").text == "thinking\n")
    assert fleet.task(run, "a").status == "running"
    with pytest.raises(WaitTimeout):
        fleet.client.wait(run, timeout=0.05)


def test_cancel_ends_a_detached_grandchild_and_spares_a_namesake(fleet, gates):
    namesake = subprocess.Popen(["sh", "-c", gates.hold("namesake")])
    try:
        run = fleet.submit(task("a", run=gates.detach("stubborn") + gates.hold("a")))
        stubborn = gates.reached("stubborn")
        fleet.client.cancel(run)
        assert outcomes(fleet.settle(run).tasks[0]) == ["stopped"]
        assert (alive(stubborn), namesake.poll()) == (False, None)
    finally:
        namesake.kill()
        namesake.wait()


def test_the_async_client_has_the_same_methods(fleet):
    async def main():
        async with AsyncClient(fleet.url, fleet.token) as client:
            run = await client.submit(Plan(tasks=[task("a", run="echo hi")]), idempotency_key="é 1")
            return await client.wait(run.run_id, timeout=60)

    assert asyncio.run(main()).tasks[0].result == "hi\n"
    assert {n for n in vars(Client) if n[0] != "_"} == {n for n in vars(AsyncClient) if n[0] != "_"}
