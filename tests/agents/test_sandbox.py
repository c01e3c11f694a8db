"""What an agent sees under `wavelease worker --sandbox`."""

import json
import os

import pytest

from tests.support.agents import engineer
from tests.support.fleet import outcomes
from tests.support.model_wire import Say, Shell, Write
from tests.support.scripted_model import KEY, Wait
from tests.support.servers import bubblewrap
from tests.support.waiting import until

pytestmark = [pytest.mark.slow, pytest.mark.timeout(600)]


@pytest.fixture(scope="session")
def path():
    """A PATH that has bubblewrap."""
    return f"{os.environ['PATH']}:{bubblewrap()}"


def test_a_command_sees_its_checkout_and_nothing_of_its_workers(agents, repo, path):
    agents.worker({}, "--sandbox", PATH=path)
    home = agents.folder / "machine-0"
    (home / "private").write_text("a secret")
    socket = agents.fleet.redis.url.removeprefix("unix://")
    checks = {
        "the worker's home": f"test -e {home}/private",
        "the worker's git config": f"test -e {home}/wavelease/workers/1/gitconfig",
        "the repository itself": f"test -e {repo}/.git",
        "Redis": f"test -e {socket}",
        "the worker's process": "grep -qs 'workers[.]agent' /proc/[0-9]*/cmdline",
        "the worker's token": "grep -qsa 'TOKEN=wl[_]' /proc/[0-9]*/environ",
        "a writable system": "test -w /usr || test -w /etc || test -w /",
        "a writable mirror": 'test -w "$(cat .git/objects/info/alternates)"',
        "a report file to replace": 'ln -sf /dev/null "$WAVELEASE_REPORT"',
        "history": "git log --oneline | grep -q 'by hand'",
        "what setup left": 'test -e ~/note && until test -e "$TMPDIR/late"; do sleep 0.05; done',
    }
    script = "".join(
        f'if ({test}) 2>/dev/null; then echo "{what}"; fi; ' for what, test in checks.items()
    )
    setup = 'touch "$HOME/note"; (sleep 0.5; touch "$TMPDIR/late") &'
    report = agents.fleet.run(engineer("a", run=f"{script} echo x > a"), repo=repo, setup=setup)
    assert report.tasks[0].result.splitlines() == ["history", "what setup left"]
    assert repo.read(report.branch, "a") == "x"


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
