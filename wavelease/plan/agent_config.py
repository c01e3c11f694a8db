"""The files with which a repository configures Claude Code and Codex."""

import posixpath
import tomllib
from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import Any

from wavelease.base import commented_json
from wavelease.base.decoding import decode
from wavelease.errors import PlanError

FOLDERS = (".claude", ".codex", ".agents")
INSTRUCTIONS = ("CLAUDE.md", "CLAUDE.local.md", "AGENTS.md", "AGENTS.override.md")
CLAUDE_SERVERS = ".mcp.json"
CLAUDE_SETTINGS = (".claude/settings.json", ".claude/settings.local.json")
CODEX_CONFIG = ".codex/config.toml"
CODEX_HOOKS = ".codex/hooks.json"

Table = dict[str, Any]


def is_config(path: str) -> bool:
    parts = path.split("/")
    return path == CLAUDE_SERVERS or parts[-1] in INSTRUCTIONS or any(p in FOLDERS for p in parts)


def parse(name: str, content: bytes) -> Table:
    """Raises `ValueError`, which names the file."""
    try:
        text = decode(content, name) if content else ""
        found = tomllib.loads(text) if name.endswith(".toml") else commented_json.load(text)
    except (PlanError, ValueError, RecursionError) as error:
        raise ValueError(f"{name} cannot be read: {error}") from None
    if not isinstance(found, dict):
        raise ValueError(f"{name} cannot be read: it is not an object")
    for key in ("mcpServers", "mcp_servers", "permissions", "env", "hooks"):
        if not isinstance(found.get(key) or {}, dict):
            raise ValueError(f"{name} cannot be read: its {key} is not an object")
    for kind in ("allow", "ask", "deny") if name in CLAUDE_SETTINGS else ():
        if not isinstance((found.get("permissions") or {}).get(kind) or [], list):
            raise ValueError(f"{name} cannot be read: its {kind} rules are not a list")
    return found


def named_by_codex(table: Table) -> tuple[list[str], list[str]]:
    """The file that replaces its instructions, and those that stand in for AGENTS.md."""
    file, others = table.get("model_instructions_file"), table.get("project_doc_fallback_filenames")
    own = [posixpath.normpath(posixpath.join(".codex", file))] if isinstance(file, str) else []
    return own, [name for name in others if isinstance(name, str)] if type(others) is list else []


def servers_in(table: Table) -> Table:
    return table.get("mcpServers") or table.get("mcp_servers") or {}


def by_kind(paths: Iterable[str]) -> Iterator[tuple[str, str]]:
    """What each file is, and what to call it. A file that only serves another is left out."""
    for path in filter(is_config, paths):
        folder, name = posixpath.split(path)
        below = {part for one, part in pairwise(folder.split("/")) if one in FOLDERS}
        if name == "SKILL.md":
            yield "skills", posixpath.basename(folder)
        elif name in INSTRUCTIONS or ("rules" in below and name.endswith(".md")):
            yield "instructions", path
        elif "agents" in below:
            yield "subagents", posixpath.splitext(name)[0]
        elif "commands" in below:
            yield "commands", posixpath.splitext(name)[0]
        elif path in (*CLAUDE_SETTINGS, CODEX_CONFIG, CODEX_HOOKS) or "rules" in below:
            yield "settings", path
