"""The real Claude Code as a user's editor, with a scripted model behind it."""

import json
import subprocess

import pytest

from tests.support.agents import no_way_out
from tests.support.mcp import node
from tests.support.model_wire import Call, Delegate, Say, Shell, Tool, Write
from tests.support.scripted_model import KEY
from wavelease.editors.director_mode import RULE
from wavelease.harness import CLAUDE_WAITS_FOR_SERVERS

pytestmark = [pytest.mark.slow, pytest.mark.timeout(600)]


@pytest.fixture
def editor(shell, repo, programs, model):
    """A shell in a repository, in which `claude` is the pinned copy."""
    claude = {"command": [str(programs / "claude")]}
    shell.folder = repo.path
    shell.env |= no_way_out(model) | {
        "WAVELEASE_HARNESSES": json.dumps({"claude": claude, "codex": None}),
        "ANTHROPIC_API_KEY": KEY,
        "ANTHROPIC_BASE_URL": model.url,
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        "DISABLE_AUTOUPDATER": "1",
    }
    return shell


def test_claude_code_drives_a_hosted_run_through_what_init_wrote(editor, repo, programs, model):
    editor("init")
    model.script(
        "drive",
        Call("create_graph", {"tasks": [node("a")], "run_id": "edited"}),
        Call("get_ready_tasks"),
        Call("claim_task", {"task_id": "a"}),
        Write("a", "from the editor\n"),
        Call("submit_result", {"task_id": "a", "result": "Wrote a."}),
        Say("All done."),
    )
    flags = ["--permission-mode=acceptEdits", "--allowedTools=mcp__wavelease"]
    said = subprocess.run(
        [programs / "claude", "-p", *flags],
        input="# Your task: drive",
        cwd=repo.path,
        env=editor.env
        | CLAUDE_WAITS_FOR_SERVERS,  # A script cannot wait for tools, as a model would.
        capture_output=True,
        text=True,
    )
    assert said.stdout.strip() == "All done.", said.stderr
    report = editor.json("status", "edited")
    assert (report["status"], report["repo"]) == ("completed", str(repo))
    assert report["tasks"][0]["result"] == "Wrote a."
    assert (repo.path / "a").read_text() == "from the editor\n"


def test_director_opens_claude_code_with_the_directors_tools_and_no_others(editor, model):
    editor("init")
    model.script("direct", Call("report", {"select": "rollup"}, server="director"), Say("Quiet."))
    assert (
        editor.finish(editor.start("director", "-p", "# Your task: direct")).out.strip() == "Quiet."
    )
    first, last = (json.loads(model.requests["direct"][n]) for n in (0, -1))
    offered = {tool["name"] for tool in first["tools"]} - {"DeferredToolPlaceholder"}
    names = {name.removeprefix("mcp__director__") for name in offered}
    assert names == {"runs_read", "runs_write", "items_read", "report"}
    assert "Put each decision to your user" in json.dumps(first["system"])
    assert "openDecisions" in json.dumps(last["messages"])


def test_director_mode_holds_in_an_ordinary_conversation(editor, repo, programs, model):
    def says(words):
        flags = ["--allowedTools=Bash,Read,Agent", "--continue"][: 1 + bool(model.calls)]
        options = {"cwd": repo.path, "env": editor.env, "capture_output": True, "text": True}
        done = subprocess.run([programs / "claude", "-p", *flags], input=words, **options)
        assert done.returncode == 0, done.stdout + done.stderr
        return next(body for _, _, body in reversed(model.calls) if '"tools"' in body)

    editor("init")
    (repo.path / ".mcp.json").unlink()  # Its servers would only slow each start.
    repo.commit({"a": "SECRET\n"})
    reads, helper = Tool("Read", {"file_path": str(repo.path / "a")}), Delegate("helper")
    in_the_background = {
        "prompt": "# Your task: helper",
        "description": "Help",
        "run_in_background": True,
    }
    steps = (
        reads,
        Shell("cat a"),
        helper,
        Shell("git log --oneline"),
        Tool("Agent", in_the_background),
    )
    model.script("work", *steps, Say("Done."))
    model.script("helper", reads, Say("Read."))
    assert RULE[:40] in says("/director on")
    says("# Your task: work\nBegin.")
    last = model.requests["work"][-1]
    assert ("SECRET" in last, "by hand" in model.requests["work"][4]) == (False, True)
    assert (len(model.requests["helper"]), "SECRET" in model.requests["helper"][-1]) == (2, True)

    says("/compact")
    assert RULE[:40] in says("Go on.")
    says("/director off")
    model.script("again", reads, Say("Done."))
    assert "SECRET" in says("# Your task: again\nBegin.")
