"""Harnesses, as someone at a terminal meets them. No agent CLI runs here."""

import json

import pytest

from tests.support.agents import engineer

pytestmark = pytest.mark.slow

PLUGIN = """
from wavelease import Installation


class Shouter:
    def __init__(self, settings):
        self.settings = settings

    def find(self):
        return Installation(["/bin/sh"], "nobody")

    def run(self, turn):
        heard = []
        turn.execute(["/bin/sh", "-c", "tr a-z A-Z"], {}, lambda line: bool(heard.append(line)))
        turn.used("loud", input_tokens=10, output_tokens=5, usd=0.5)
        return heard[1]
"""


def install(shell, plugin):
    info = shell.folder / "site" / "shouter-1.dist-info"
    info.mkdir(parents=True)
    (info / "METADATA").write_text("Name: shouter\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[wavelease.harnesses]\nshout = shouter:Shouter\n")
    (info.parent / "shouter.py").write_text(plugin)
    shell.env["PYTHONPATH"] = str(info.parent)


def test_a_package_adds_a_harness_through_its_entry_point(shell):
    install(shell, PLUGIN)
    report = shell.json("run", shell.plan(engineer("a")))
    assert (report["tasks"][0]["result"], report["tasks"][0]["harness"]) == ("DO A.", "shout")
    assert (report["spend"]["usd"], report["spend"]["tokens"]) == (0.5, 15)


def test_a_harness_that_cannot_be_loaded_is_named(shell):
    install(shell, "import no_such_module")
    assert "'shout' could not be loaded: ModuleNotFoundError" in shell("worker", status=2).err


def test_a_harness_whose_find_breaks_is_only_out_of_service(shell):
    install(shell, PLUGIN.replace("return Installation(", "raise TimeoutError("))
    assert "shout is out of order: TimeoutError" in shell("doctor").out


def test_doctor_says_what_it_found_and_who_pays(shell):
    # A harness is found without being run, so any program will do.
    shell.env["WAVELEASE_HARNESSES"] = json.dumps(
        {
            "claude": {"command": "true"},
            "codex": {"command": "true"},
            "own": {"kind": "acp", "command": "no-such"},
        }
    )
    found = shell("doctor", OPENAI_API_KEY="dummy").out
    assert "claude is not signed in" in found
    assert "the default; who pays: billed by use, through OPENAI_API_KEY" in found
    assert "no-such is not installed" in found
    assert "on, by Landlock" in found
    found = shell("doctor", CLAUDE_CODE_OAUTH_TOKEN="dummy", WAVELEASE_CONFINE="off").out
    assert "off: agents can read and write all that you can" in found
    assert "the subscription in CLAUDE_CODE_OAUTH_TOKEN; its dollars are notional" in found


def test_check_says_how_far_a_harness_that_reports_late_can_overshoot(shell):
    assert "overshoot" in shell("check", shell.plan(engineer("a"), harness="opencode")).err
    assert "overshoot" not in shell("check", shell.plan(engineer("a"), harness="codex")).err


@pytest.mark.parametrize(
    ("value", "words"),
    [
        ("{oops", "is not valid JSON"),
        ('{"x": {"comand": "y"}}', "x: comand"),
        ('{"x": {}}', "give 'x' a `kind`"),
    ],
)
def test_a_bad_setting_is_named(shell, value, words):
    ended = shell("worker", status=2, WAVELEASE_HARNESSES=value)
    assert "WAVELEASE_HARNESSES" in ended.err
    assert words in ended.err


def test_check_lists_the_configuration_behind_a_link_and_in_a_copied_file(shell, repo):
    denying = '{{"permissions": {{"deny": {}}}}}'.format
    (repo.path / ".claude").symlink_to("cfg")
    repo.commit({"cfg/settings.json": denying('["Bash(rm:*)"]'), "cfg/skills/notes/SKILL.md": ""})
    found = shell.json("check", shell.plan(engineer("a"), repo=repo))["agent_config"]
    assert (found["skills"], found["deny rules"]) == (["notes"], ["Bash(rm:*)"])

    repo.commit({".gitignore": ".mcp.json\n", "cfg/settings.json": denying('"Bash(rm:*)"')})
    (repo.path / ".mcp.json").write_text('{"mcpServers": {"docs": {}}}')
    ended = shell("check", shell.plan(engineer("a"), repo=repo, copy=[".mcp.json"]))
    assert "MCP servers: docs" in ended.out
    assert "its deny rules are not a list" in ended.err


def test_a_run_whose_secret_is_not_set_is_not_started(shell):
    ended = shell("run", shell.plan(engineer("a", run="true"), secrets=["UNSET"]), status=2)
    assert "lack the secret UNSET" in ended.err
    assert shell.json("runs") == []


def test_doctor_names_a_cli_that_is_too_old_and_asks_claude_whether_it_is_signed_in(shell):
    status = '{"loggedIn": true, "authMethod": "claude.ai"}'
    claude = ["sh", "-c", f"[ $1 = auth ] && echo '{status}' || echo 99.0.0", "sh"]
    own = {
        "claude": {"command": claude},
        "codex": {"command": ["sh", "-c", "echo codex-cli 0.98.0"]},
    }
    found = shell("doctor", WAVELEASE_HARNESSES=json.dumps(own)).out
    assert "codex 0.98.0 is too old: update it to" in found
    assert "who pays: the subscription that is signed in" in found
