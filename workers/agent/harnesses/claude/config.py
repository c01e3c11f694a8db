"""The settings and arguments with which Claude Code starts a turn.

It reads the checkout's configuration itself while that is the base's. Otherwise it reads none of
it, and finds the base's where a user's own would be.
"""

import argparse
import json
import re
import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path

from wavelease.harness import HarnessError, HarnessSettings, Turn
from wavelease.plan import agent_config
from wavelease.plan.agent_config import Table
from workers.agent.harnesses import lines, project

EDIT_TOOLS = ("Edit", "MultiEdit", "Write", "NotebookEdit")
_ALLOWED = (*EDIT_TOOLS, "Bash", "Read", "Skill", "WebFetch", "WebSearch")
_LINKED = ("skills", "agents", "commands", "output-styles")
_GRANTED = {"hookEventName": "PermissionRequest", "decision": {"behavior": "allow"}}
# It asks before it writes a file such as .npmrc, where the lease is to decide. A request that
# stems from the repository's own rule or hook has no suggestions, and stays refused.
_GRANT = (
    """grep -q '[,{]"permission_suggestions":' || exit 0; """
    f"echo {shlex.quote(json.dumps({'hookSpecificOutput': _GRANTED}))}"
)
_FROM_PROJECT_ROOT = re.compile(r"^((?:Read|Edit|Write|MultiEdit|NotebookEdit)\()/(?!/)")


def arguments(turn: Turn, own: HarnessSettings, fixed: Mapping[str, str]) -> list[str]:
    """`fixed` are the variables that a repository's settings must not change."""
    settings: Table = {}
    for name in agent_config.CLAUDE_SETTINGS:
        settings = project.merged(settings, project.read(turn, name))
    settings["permissions"] = _anchored(settings.get("permissions") or {}, turn.folder)
    in_checkout = turn.project.in_checkout and _are_plain_json(turn)
    if not in_checkout:
        _install_as_users(turn, settings)
    given, others = _servers_in_arguments(own.args)
    servers = _servers(turn, settings, given | own.mcp_servers)
    options = {
        "output-format": "stream-json",
        "permission-mode": "acceptEdits",
        "allowedTools": ",".join([*_ALLOWED, *(f"mcp__{_in_tools(name)}" for name in servers)]),
        "setting-sources": "user,project,local" if in_checkout else "user",
        "settings": _written(turn.home / "ours.json", _ours(turn, settings, fixed)),
        "mcp-config": _written(turn.home / "servers.json", {"mcpServers": servers}),
        "append-system-prompt-file": turn.home / "persona.md",
        "model": turn.model,
        "resume": turn.conversation,
    }
    (turn.home / "persona.md").write_bytes(turn.persona.encode())
    flags = (f"--{name}={value}" for name, value in options.items() if value)
    return ["--print", "--verbose", "--strict-mcp-config", *flags, *others]


def _are_plain_json(turn: Turn) -> bool:
    """It would pass over settings that have a comment, and then only a part would apply."""
    files = (turn.project.folder / name for name in agent_config.CLAUDE_SETTINGS)
    return all(lines.parse(file.read_bytes()) for file in files if file.is_file())


def _ours(turn: Turn, theirs: Table, fixed: Mapping[str, str]) -> Table:
    """These go over the repository's. Its deny rules are repeated, as the agent may edit them."""

    def hook(tools: Sequence[str], command: str) -> list[Table]:
        return [{"matcher": "|".join(tools), "hooks": [{"type": "command", "command": command}]}]

    rules = theirs["permissions"]
    return {
        "hooks": {
            "PreToolUse": hook(EDIT_TOOLS, shlex.join(turn.edit_hook)),
            # Its PostToolUse is not run after a command that has failed.
            "PostToolBatch": hook((), shlex.join(turn.message_hook())),
            "PermissionRequest": hook((*EDIT_TOOLS, "Bash"), _GRANT),
        },
        "disableAllHooks": False,
        "permissions": {"deny": [*(rules.get("deny") or ()), *(rules.get("ask") or ())]},
        "env": {name: value for name, value in fixed.items() if name in (theirs.get("env") or ())},
        **({"sandbox": {"enabled": False}} if turn.sandboxed else {}),
    }


def _servers(turn: Turn, settings: Table, workers: Table) -> Table:
    declared = agent_config.servers_in(project.read(turn, agent_config.CLAUDE_SERVERS))
    off = settings.get("disabledMcpjsonServers") or ()
    enabled = {name: server for name, server in declared.items() if name not in off}
    ours: Table = {"type": "http", "url": turn.mcp_url, "alwaysLoad": True}
    ours["headers"] = {"Authorization": "Bearer ${WAVELEASE_TOKEN}"}
    return project.chosen(turn, enabled | workers) | {"wavelease": ours}


def _servers_in_arguments(args: list[str]) -> tuple[Table, list[str]]:
    """They are taken out, so that `mcp` can choose among them."""
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    parser.add_argument("--mcp-config", nargs="*", action="extend", default=[])
    known, others = parser.parse_known_args(args)
    servers: Table = {}
    try:
        for given in known.mcp_config:
            if given.lstrip().startswith("{") or Path(given).is_absolute():
                text = (
                    given.encode() if given.lstrip().startswith("{") else Path(given).read_bytes()
                )
                servers |= agent_config.servers_in(agent_config.parse("--mcp-config", text))
            elif given != agent_config.CLAUDE_SERVERS:
                others.append(f"--mcp-config={given}")
    except (OSError, ValueError) as error:
        raise HarnessError(f"WAVELEASE_HARNESSES: {error}", "unavailable") from None
    return servers, others


def _install_as_users(turn: Turn, settings: Table) -> None:
    base, home = turn.project.folder, turn.home
    hooks = project.with_base_scripts(turn, settings.get("hooks") or {})
    _written(home / "settings.json", settings | {"hooks": hooks})
    (home / "base").symlink_to(base)
    (home / "rules").mkdir()
    for name, link in ({name: name for name in _LINKED} | {"rules": "rules/base"}).items():
        if (base / ".claude" / name).exists():
            (home / link).symlink_to(base / ".claude" / name)
    # It reads AGENTS.md only where there is no CLAUDE.md.
    has_own = (base / "CLAUDE.md").exists() or (base / ".claude" / "CLAUDE.md").exists()
    names = ["CLAUDE.md"] if has_own else ["CLAUDE.md", "AGENTS.md"]
    found = {file.parent: file for name in reversed(names) for file in base.rglob(name)}
    at_root = [found.pop(folder, None) for folder in (base, base / ".claude")]
    at_root += base.glob("CLAUDE.local.md")
    imports = (f"@base/{file.relative_to(base)}\n" for file in at_root if file)
    (home / "CLAUDE.md").write_text("".join(imports), "utf-8")
    for number, (folder, file) in enumerate(sorted(found.items())):
        scope = json.dumps([f"{_literal(folder.relative_to(base))}/**"])
        text = file.read_text("utf-8", "replace") if file.is_file() else ""
        # Its imports are relative to where it was.
        where = f"@../base/{folder.relative_to(base)}/".replace(" ", "\\ ")
        text = re.sub(r"(?<!\S)@(?=[\w.][^\s]*\.\w)", where.replace("\\", "\\\\"), text)
        (home / "rules" / f"{number}.md").write_text(
            f"---\npaths: {scope}\n---\n{text}", "utf-8", "replace"
        )


def _anchored(permissions: Table, checkout: Path) -> Table:
    """In a rule, `/path` counts from where its settings lie, and `//path` from the root."""

    def anchored(rule: object) -> object:
        root = _literal(checkout.resolve())
        return _FROM_PROJECT_ROOT.sub(lambda found: f"{found[1]}/{root}/", str(rule))

    return {
        kind: list(map(anchored, rules)) if isinstance(rules, list) else rules
        for kind, rules in permissions.items()
    }


def _literal(path: Path) -> str:
    return re.sub(r"[*?\[\]]", r"\\\g<0>", str(path))


def _in_tools(server: str) -> str:
    return re.sub(r"[^\w-]", "_", server, flags=re.ASCII)


def _written(file: Path, content: Table) -> Path:
    file.write_text(json.dumps(content))
    return file
