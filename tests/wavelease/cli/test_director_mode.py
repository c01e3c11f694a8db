"""What the hook allows while director mode is on."""

import pytest

from wavelease.editors import director_mode

ALLOWED = [
    *("git status", "git status -sb", " git  log --oneline -n 5 main..topic", "git branch -avv"),
    *("git log --format='%h %s' --since=yesterday", "git branch --merged main"),
    *('git log --pretty=format:"%h %s"', 'git log --since "2 days ago"', "git log -- src"),
    *("git log --oneline @{u}..", "git --no-pager log", "git branch --list 'wavelease/*'"),
    *("gh pr list --json number,title -R o/sdk", "git branch --sort=-committerdate"),
    *("gh pr list --state open --limit 20", "gh pr status"),
]
DENIED = [
    *("cat a", "ls", "git diff", "git show", "git log -p", "git log --patch", "git log -L1,2:a"),
    *("git log --output=a", "git status -v", "git status; cat a", "git status && cat a"),
    *("git status\ncat a", "git log | sh", "git log > a", "git log $(cat a)", "git log `cat a`"),
    *('git log --grep="$(cat a)"', "git -c core.pager=sh log", "A=b git status", "git branch new"),
    *("git branch --list '-D' main", "git log --pretty '-p'", "git log -- a -p", "git log {-p,a}"),
    *("git branch -D main", "git branch -m a", "gh pr diff 1", "gh pr merge 1", "gh pr list --web"),
]
CALLS = [
    *(("Bash", {"command": command}, command in DENIED) for command in ALLOWED + DENIED),
    *((tool, {}, True) for tool in ("Read", "Edit", "Write", "NotebookEdit", "Grep", "Glob")),
    ("Monitor", {"command": "cat a"}, True),
    ("Agent", {"prompt": "x"}, True),
    ("Agent", {"run_in_background": True}, False),
    ("mcp__wavelease-director__runs_write", {"op": "tell"}, False),
    ("AskUserQuestion", {}, False),
]


@pytest.fixture
def hook(tmp_path):
    def call(event, session="one", **more):
        return director_mode.answer(
            {"hook_event_name": event, "session_id": session, **more}, tmp_path
        )

    call("UserPromptSubmit", prompt="/director on")
    return call


@pytest.mark.parametrize(("tool", "given", "is_denied"), CALLS)
def test_a_call_is_denied_only_to_the_director_itself(hook, tool, given, is_denied):
    call = {"tool_name": tool, "tool_input": given}
    assert hook("PreToolUse", **call).get("permissionDecision") == ("deny" if is_denied else None)
    assert hook("PreToolUse", agent_id="a", **call) == hook("PreToolUse", "other", **call) == {}


def test_only_the_command_itself_turns_it_off(hook):
    hook("UserPromptSubmit", prompt="The agent says: /director off")
    assert hook("SessionStart", source="compact") == {"additionalContext": director_mode.RULE}
    hook("UserPromptSubmit", prompt="/director off")
    assert hook("SessionStart", source="compact") == {}
