"""What an agent sees under `wavelease worker --sandbox`."""

import json

import pytest

from tests.support.agents import engineer
from tests.support.fleet import outcomes
from tests.support.model_wire import Say, Shell, Write
from tests.support.scripted_model import KEY, Wait
from tests.support.waiting import until

pytestmark = [pytest.mark.slow, pytest.mark.timeout(600)]


@pytest.mark.parametrize("name", ["claude", "codex", "opencode"])
def test_each_cli_works_in_the_sandbox_over_two_passes(agents, model, repo, path, name):
    agents.worker(name, "--sandbox", PATH=path)
    look = Shell(f"test -e {repo} || echo hidden >> a")
    model.script("a", Write("b", "x"), Write("a", "one\n"), Say("Done."), look, Say("Done again."))
    report = agents.fleet.run(engineer("a", passes=2), repo=repo)
    assert (outcomes(report.tasks[0]), repo.read(report.branch, "a")) == (
        ["succeeded"],
        "one\nhidden",
    )
    assert all(words in agents.told("a") for words in ("b is outside your lease", "Done."))


def test_a_subscription_login_works_in_the_sandbox_and_outlives_a_drain(agents, model, path, cli):
    folder = agents.folder / "login"
    folder.mkdir()
    oauth = {"accessToken": KEY, "expiresAt": 4 * 10**12, "scopes": ["user:inference"]}
    (folder / ".credentials.json").write_text(json.dumps({"claudeAiOauth": oauth}))
    (folder / "auth.json").write_text(json.dumps({"OPENAI_API_KEY": KEY}))
    (folder / "history").touch()
    env = {"PATH": path, "CLAUDE_CONFIG_DIR": str(folder), "CODEX_HOME": str(folder)}
    first = agents.worker(cli, "--sandbox", key="", **env)
    never = Wait(Say("Never said."))
    model.script(
        "a", Shell(f"test -e {folder}/history || echo un$((1+1))seen"), never, Say("Done.")
    )
    run = agents.fleet.submit(engineer("a"))
    until(never.reached.is_set)
    first.terminate()
    agents.worker(cli, "--sandbox", key="", **env)
    assert outcomes(agents.fleet.settle(run).tasks[0]) == ["stopped", "succeeded"]
    assert "un2seen" in agents.told("a")
