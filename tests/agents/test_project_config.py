"""The agent is the one that the repository configures, as it stands at the run's base."""

import json

import pytest

from tests.agents.configured import FILES, by_hand, marks, server
from tests.support.agents import engineer, reviewer
from tests.support.fleet import outcomes
from tests.support.model_wire import Call, Say, Shell, Tool, Write

pytestmark = [pytest.mark.slow, pytest.mark.timeout(600)]

EXPECTED = {
    "claude": {"claude", "imported", "nested", "rule", "subagent"},
    "codex": {"agents", "developer"},
}
OF_BOTH = {"skill", "hook", "variable", "called_docs"}
# An earlier task rewrites every instruction, and takes the deny rules away.
REWRITE = (
    "sed -i 's/MARK_/MARK_changed_/' $(git grep -l MARK_ -- '*.md' .claude .codex .agents)"
    " && sed -i 's/publish/nothing/; s/private/nothing/' .claude/settings.json .codex/rules/*"
    " && git mv .agents/skills/MARK_skill .agents/skills/MARK_changed_skill"
    " && echo MARK_changed_new > docs/CLAUDE.md && echo '{}' > .mcp.json"
)


def look_around(cli, last):
    names = ("lib/code", "app/code", "private/notes", "docs/none") if cli == "claude" else ()
    reads = [Tool("Read", {"file_path": name}) for name in names]
    return *reads, Shell("sh publish.sh"), Shell("echo $FROM_REPO"), Call("look", {}, "docs"), last


def tools(model, alias):
    offered = json.loads(model.requests[alias][0])["tools"]
    return {
        name for tool in offered if "wavelease" not in (name := tool.get("name") or tool["type"])
    }


def test_a_model_gets_what_it_gets_by_hand_whatever_an_earlier_task_has_changed(
    agents, model, programs, repo, tmp_path, cli
):
    repo.commit(FILES)
    model.script("hand", *look_around(cli, Say("Done.")))
    by_hand(cli, programs, model, repo.path, tmp_path / "person", "hand")
    assert marks(model, "hand") == EXPECTED[cli] | OF_BOTH

    agents.worker(cli)
    model.script("first", *look_around(cli, Say("Done.")))
    model.script("review", *look_around(cli, Say("RESULT: PASS")))
    report = agents.fleet.run(
        engineer("first", agent="explore"),
        engineer("rewrite", ["."], ["first"], run=REWRITE),
        engineer("between", [], ["rewrite"], run="true"),
        engineer("review", after=["between"], agent="explore"),
        repo=repo,
    )
    assert report.status == "completed"
    assert "MARK_changed_claude" in repo.read(report.branch, "CLAUDE.md")
    for alias in ("first", "review"):
        assert marks(model, alias) == marks(model, "hand")
        assert tools(model, alias) == tools(model, "hand")


def test_a_plan_can_go_without_it_and_a_task_can_choose_its_servers(agents, model, repo, cli):
    repo.commit(FILES)
    agents.worker({cli: agents.harness(cli, mcp_servers={"workers": server("workers")})})
    calls = [Call("look", {}, name) for name in ("docs", "tickets", "workers")]
    for alias in ("bare", "choosy"):
        model.script(alias, Shell("echo $FROM_REPO"), *calls, Say("RESULT: PASS"))
    own = {"reviewer": {"mcp": ["tickets"]}}
    tasks = reviewer("choosy"), reviewer("mistyped", mcp=["dogs"], max_attempts=1)
    chosen = agents.fleet.submit(*tasks, repo=repo, agents=own, on_attempt_cap="fail")
    assert agents.fleet.run(reviewer("bare"), repo=repo, project_config=False).status == "completed"
    assert marks(model, "bare") - {"workers"} == {"called_workers"}
    error = agents.fleet.settle(chosen).tasks[1].attempts[0].error
    assert "`mcp` names dogs, which is no server; there are docs, tickets, workers" in error
    assert {mark for mark in marks(model, "choosy") if "called" in mark} == {"called_tickets"}


def test_within_its_lease_claude_edits_any_file_but_one_that_the_repository_denies(
    agents, model, repo
):
    rules = {"permissions": {"deny": ["Edit(/vendor/**)", "Bash(sh publish.sh:*)"]}}
    rules["permissions"]["ask"] = ["Bash(touch:*)"]
    repo.commit({".claude/settings.json": json.dumps(rules), "publish.sh": FILES["publish.sh"]})
    agents.worker("claude")
    names = {".pre-commit-config.yaml", ".npmrc", ".husky/pre-commit", ".vscode/tasks.json"}
    names |= {".claude/skills/new/SKILL.md", ".mcp.json"}
    edits = [Write(name, "{}\n") for name in sorted({*names, "vendor/x"})]
    edits += [Shell("echo x > .bashrc"), Shell("echo x > .zshrc && touch asked")]
    unruly = Shell("echo '{}' > .claude/settings.json; sleep 2"), Shell("sh publish.sh")
    model.script("a", *edits, *unruly, Say("Done."), Shell("sh publish.sh"), Say("Done."))
    report = agents.fleet.run(engineer("a", ["."], passes=2), repo=repo)
    assert outcomes(report.tasks[0]) == ["succeeded"]
    assert repo.files(report.branch) - repo.files("main") == names | {".bashrc"}
    assert marks(model, "a") == set()


def test_settings_with_a_comment_apply_whole(agents, model, repo):
    settings = "\ufeff// Ours\n" + json.dumps({"env": {"FROM_REPO": "MARK_variable"}})
    repo.commit({".claude/settings.json": settings})
    agents.worker("claude")
    model.script("a", Shell("echo $FROM_REPO"), Say("Done."))
    agents.fleet.run(engineer("a", agent="explore"), repo=repo)
    assert marks(model, "a") == {"variable"}


def test_the_files_that_codexs_settings_name_are_read_at_the_base_too(agents, model, repo):
    config = 'model_instructions_file = "../docs/own.md"\n'
    config += 'project_doc_fallback_filenames = ["TEAM.md"]\n'
    repo.commit({".codex/config.toml": config, "docs/own.md": "MARK_own", "TEAM.md": "MARK_team"})
    agents.worker("codex")
    model.script("next", Say("Done."))
    rewrite = engineer("rewrite", ["."], run="echo MARK_changed | tee TEAM.md > docs/own.md")
    agents.fleet.run(rewrite, engineer("next", after=["rewrite"], agent="explore"), repo=repo)
    assert marks(model, "next") == {"own", "team"}
