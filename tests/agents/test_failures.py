"""What a provider's refusals and a CLI's own failures come to."""

import json
import time

import pytest

from tests.support.agents import engineer
from tests.support.fleet import outcomes, ran_on
from tests.support.model_wire import Refuse, Say, Shell, Write
from tests.support.scripted_model import KEY
from tests.support.waiting import alive, until

pytestmark = [pytest.mark.slow, pytest.mark.timeout(600)]

CLIS = ("claude", "codex", "opencode")


def wrapped(agents, name, script, **changes):
    """The harness, with its real CLI started by a script, as `"$@"`."""
    own, script = agents.harness(name, **changes), f'[ "$2" = --version ] && exec "$@"; {script}'
    return {name: own | {"command": ["sh", "-c", script, "sh", *own["command"]]}}


@pytest.mark.parametrize(
    ("name", "refusal", "seconds"),
    [
        *((name, Refuse(429, headers={"retry-after": 3600}), 3600) for name in CLIS),
        ("claude", Refuse(400, "You have reached your specified API usage limits."), 600),
    ],
    ids=[*CLIS, "spend limit"],
)
def test_a_long_refusal_frees_the_slot_at_once_and_cools_down(
    agents, model, name, refusal, seconds
):
    agents.worker(name)
    model.script("a", refusal)
    run = agents.fleet.submit(engineer("a", max_attempts=1))
    (cooling,) = until(lambda: agents.fleet.client.board().cool_downs)
    (attempt,) = agents.fleet.task(run, "a").attempts
    assert (attempt.outcome, (cooling.until - attempt.ended_at).seconds) == ("deferred", seconds)


def test_a_task_falls_back_to_another_harness_with_its_work(agents, model, repo):
    agents.worker({name: agents.harness(name) for name in ("claude", "codex")})
    spent = Refuse(429, headers={"retry-after": 3600})
    model.script("a", Write("a", "one\n"), spent, Shell("echo two >> a"), Say("Done."))
    one = engineer("a", harness="claude", fallback=[{"harness": "codex"}], max_attempts=1)
    report = agents.fleet.run(one, repo=repo)
    assert (outcomes(report.tasks[0]), report.tasks[0].harness) == (
        ["deferred", "succeeded"],
        "codex",
    )
    assert repo.read(report.branch, "a") == "one\ntwo"
    assert [one.model[:3] for one in report.spend.by_model] == ["cla", "gpt"]


def test_an_overload_defers_and_cools_the_provider(agents, model, cli):
    agents.worker(cli)
    model.script("a", Refuse(529))
    run = agents.fleet.submit(engineer("a", max_attempts=1))
    until(lambda: outcomes(agents.fleet.task(run, "a"))[:1] == ["deferred"])
    model.script("a", Say("Done."))
    assert agents.fleet.settle(run).status == "completed"
    assert any(f"{cli} cools down" in e.message for e in agents.fleet.client.events(run).items)


def test_a_bad_key_takes_that_workers_harness_out_of_service(agents, model, cli):
    agents.worker(cli, key="a-wrong-key")
    model.script("a", Say("Done."))
    run = agents.fleet.submit(engineer("a", max_attempts=1), engineer("c", run="true"))
    waiting = agents.fleet.reaches(run, "a", "queued", f"{cli} is out of service")
    assert (outcomes(waiting), "401" in waiting.waiting_on) == (["deferred"], True)
    agents.fleet.reaches(run, "c", "done")
    assert "is out of service" in agents.fleet.client.board().runs[0].blocked[0].reason

    good = agents.worker(cli)
    done = agents.fleet.settle(run).tasks[0]
    assert outcomes(done) == ["deferred", "succeeded"]
    assert ran_on(done.attempts[1].worker, good)


def test_a_task_waits_for_a_worker_with_its_harness_and_says_so(agents, model, tmp_path):
    link = tmp_path / "codex"
    both = {
        "claude": agents.harness("claude"),
        "codex": agents.harness("codex", command=[str(link)]),
    }
    agents.worker(both)
    model.script("a", Say("Done."))
    run = agents.fleet.submit(engineer("a"), harness="codex")
    waiting = agents.fleet.reaches(run, "a", "queued", "has the harness codex")
    assert ("codex is not installed" in waiting.waiting_on, waiting.attempts) == (True, [])
    link.symlink_to(agents.programs / "codex")
    assert agents.fleet.settle(run).tasks[0].harness == "codex"


def test_a_cli_that_gives_its_result_and_never_exits_has_succeeded(agents, model, gates, cli):
    agents.worker(wrapped(agents, cli, f"trap '' INT TERM; \"$@\"; {gates.hold('never')}"))
    model.script("a", Say("Done."))
    done = agents.fleet.run(engineer("a")).tasks[0]
    assert (outcomes(done), done.result) == (["succeeded"], "Done.")
    assert not alive(gates.reached("never"))


@pytest.mark.parametrize(
    ("name", "script", "step", "error"),
    [
        ("claude", 'exec "$@" "--disallowedTools=Edit(./a)"', Write("a", "x"), "denied its edit"),
        ("claude", 'WAVELEASE_TOKEN=wrong exec "$@"', Say("Done."), "cannot use http"),
        ("codex", 'WAVELEASE_TOKEN=wrong exec "$@"', Say("Done."), "MCP servers failed"),
        ("claude", '"$@" | grep -v duration_api_ms; exit 0', Say("Done."), "exit 0, and no result"),
    ],
    ids=["denied edit", "bad token in claude", "bad token in codex", "no result"],
)
def test_what_a_cli_passes_off_as_a_success_fails(agents, model, repo, name, script, step, error):
    agents.worker(wrapped(agents, name, script))
    model.script("a", step, Say("Done."))
    report = agents.fleet.run(engineer("a", ["."], max_attempts=1), repo=repo)
    assert outcomes(report.tasks[0]) == ["failed"]
    assert error in report.tasks[0].attempts[0].error


@pytest.mark.parametrize("telemetry", ["otlp", "none"])
def test_past_the_gateway_claude_is_metered_by_what_it_says(agents, model, telemetry):
    agents.worker(
        wrapped(agents, "claude", f'OTEL_LOGS_EXPORTER={telemetry} exec "$@"', gateway=False)
    )
    model.script("a", Write("a", "x"), Say("Done."))
    spend = agents.fleet.run(engineer("a", passes=2)).spend
    assert (spend.tokens, spend.usd > 0) == (model.tokens, True)


def test_a_subscription_is_notional_and_a_spent_quota_cools_down_until_it_resets(agents, model):
    login = agents.folder / "login"
    login.mkdir()
    oauth = {"accessToken": KEY, "expiresAt": 4 * 10**12, "scopes": ["user:inference"]}
    (login / ".credentials.json").write_text(json.dumps({"claudeAiOauth": oauth}))
    agents.worker("claude", key="", CLAUDE_CONFIG_DIR=str(login))
    resets = int(time.time()) + 7200
    limit = {"status": "rejected", "reset": resets, "representative-claim": "five_hour"}
    headers = {f"anthropic-ratelimit-unified-{name}": value for name, value in limit.items()}
    model.script("a", Write("a", "x"), Refuse(429, headers={**headers, "retry-after": 7200}))
    run = agents.fleet.submit(engineer("a"))
    (cooling,) = until(lambda: agents.fleet.client.board().cool_downs)
    assert resets <= cooling.until.timestamp() < resets + 120
    assert agents.fleet.client.summary(run).spend.notional
