"""The hook that keeps a Claude Code conversation to directing, while `/director` has it on.

It runs for each tool call, as `python -I director_mode.py FOLDER`, so it imports only the standard
library. FOLDER has a file for each conversation in which the mode is on.
"""

import hashlib
import json
import re
import sys
from pathlib import Path
from typing import Any

RULE = (
    "Director mode is on. You direct, and others do the work. Do not read or edit files, or run "
    "commands other than plain listings by git status, git log, git branch and gh pr list. Use the "
    "wavelease-director tools to see how work stands, to tell a task something, and to start work "
    "that your user then approves. Start any sub-agent in the background. Only your user ends the "
    "mode, with /director off."
)
_SWITCH = re.compile(r"\s*/director(?:\s+(on|off))?\s*", re.IGNORECASE)
_ON_FILES = {
    "Read",
    "Edit",
    "MultiEdit",
    "Write",
    "NotebookEdit",
    "NotebookRead",
    "Glob",
    "Grep",
    "LSP",
}
_NAME = r"(?:\w|@\{(?:u|upstream|push)\})(?:[\w./@~^-]|\{(?:u|upstream|push)\})*"
_VALUE = r"""(?!['"]*-)(?:[\w%:,./@+~-]|'[^'\n]*'|"[^"$`\\\n]*")+"""
_GIT = "git(?: --no-pager)?"
_LISTINGS = {
    f"{_GIT} status": r"-[sb]{1,2}|-u(?:no|all)?|--(?:short|branch|long|porcelain(?:=v[12])?)",
    f"{_GIT} log": r"-\d+|-n ?\d+|--"
    r"|--(?:oneline|graph|all|decorate|reverse|first-parent|(?:no-)?merges)"
    rf"|--(?:max-count|since|until|author|grep|date)[ =]{_VALUE}"
    rf"|--(?:format|pretty)={_VALUE}|{_NAME}",
    f"{_GIT} branch": r"-[arv]{1,3}|--(?:all|remotes|verbose|show-current)"
    rf"|--(?:merged|no-merged|contains)(?:[ =]{_NAME})?|--sort=-?{_VALUE}|--list(?: {_VALUE})?",
    "gh pr list": r"--draft"
    rf"|(?:-[sLBHAlR]|--(?:state|limit|base|head|author|label|search|json|repo))[ =]{_VALUE}",
    "gh pr status": r"--conflict-status",
}


def is_a_listing(command: str) -> bool:
    plain = re.sub(r" +", " ", command.strip())
    return len(plain) < 500 and any(
        re.fullmatch(rf"{start}(?: (?:{options}))*", plain) for start, options in _LISTINGS.items()
    )


def is_denied(tool: str, given: dict[str, Any]) -> bool:
    if tool in ("Agent", "Task"):
        return given.get("run_in_background") is not True
    if tool == "Bash":
        return not is_a_listing(str(given.get("command")))
    runs_a_command = "command" in given and not tool.startswith("mcp__")
    return tool in _ON_FILES or runs_a_command


def answer(call: dict[str, Any], folder: Path) -> dict[str, str]:
    event, mark = (
        call["hook_event_name"],
        folder / hashlib.sha256(call["session_id"].encode()).hexdigest(),
    )
    if event == "UserPromptSubmit" and (switch := _SWITCH.fullmatch(call["prompt"])):
        if (switch[1] or "on").lower() == "off":
            mark.unlink(missing_ok=True)
            return {"additionalContext": "Director mode is off. All of your tools work again."}
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        mark.touch()
        return {"additionalContext": RULE}
    if not mark.exists() or call.get("agent_id"):
        return {}
    if event == "SessionStart":  # After a compaction, or when the conversation is resumed.
        return {"additionalContext": RULE}
    if event == "PreToolUse" and is_denied(call["tool_name"], call["tool_input"]):
        return {"permissionDecision": "deny", "permissionDecisionReason": RULE}
    return {}


if __name__ == "__main__":
    call = json.load(sys.stdin.buffer)
    if said := answer(call, Path(sys.argv[1])):
        json.dump(
            {"hookSpecificOutput": {"hookEventName": call["hook_event_name"], **said}}, sys.stdout
        )
