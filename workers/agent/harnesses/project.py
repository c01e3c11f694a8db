"""What Claude Code and Codex alike make of a repository's configuration."""

import posixpath
import re
from typing import Any

from wavelease.base.text import listed
from wavelease.harness import HarnessError, Turn
from wavelease.plan import agent_config
from wavelease.plan.agent_config import Table

BASE_VARIABLE = "WAVELEASE_BASE_CONFIG"
_OURS = "wavelease"
# The start of a hook's path to a script: from the project's folder, or from the working one.
_SCRIPT = re.compile(
    r"""(?:\$\{?CLAUDE_PROJECT_DIR\}?|\$\(git rev-parse --show-toplevel\))("?)/(\.\w+/[^\s"';]+)"""
    r"""|(?<![\w/.'$}"-])(?:\./)?(\.\w+/[^\s"';]+)"""
)


def read(turn: Turn, name: str) -> Table:
    """A file that cannot be read fails the attempt: it may hold deny rules."""
    file = turn.project.folder / name
    try:
        return agent_config.parse(name, file.read_bytes()) if file.is_file() else {}
    except ValueError as error:
        raise HarnessError(f"the repository's {error}") from None


def chosen(turn: Turn, servers: Table) -> Table:
    """Of the repository's and the worker's MCP servers, those that the task gets."""
    servers = {name: server for name, server in servers.items() if name != _OURS}
    if (wanted := turn.project.mcp) is None:
        return servers
    if unknown := [name for name in wanted if name not in (*servers, _OURS)]:
        known = f"there are {listed(servers)}" if servers else "this harness has none"
        raise HarnessError(f"`mcp` names {listed(unknown)}, which is no server; {known}")
    return {name: server for name, server in servers.items() if name in wanted}


def with_base_scripts(turn: Turn, hooks: Any) -> Any:
    """Hooks whose scripts the run has changed are pointed at the base's."""
    changed = [
        name for name in turn.project.changed if not name.endswith((".json", ".toml", ".md"))
    ]

    def redirected(found: re.Match[str]) -> str:
        script = found[2] or found[3]
        is_stale = any(name.startswith(f"{posixpath.dirname(script)}/") for name in changed)
        if not (is_stale and (turn.project.folder / script).exists()):
            return found[0]
        return (
            f"${BASE_VARIABLE}{found[1]}/{script}" if found[2] else f'"${BASE_VARIABLE}"/{script}'
        )

    if isinstance(hooks, dict):
        return {key: with_base_scripts(turn, value) for key, value in hooks.items()}
    if isinstance(hooks, list):
        return [with_base_scripts(turn, value) for value in hooks]
    return _SCRIPT.sub(redirected, hooks) if isinstance(hooks, str) else hooks


def merged(under: Any, over: Any) -> Any:
    """Tables are merged and lists joined. Otherwise `over` wins."""
    if isinstance(under, dict) and isinstance(over, dict):
        return under | {key: merged(under.get(key), value) for key, value in over.items()}
    return [*under, *over] if isinstance(under, list) and isinstance(over, list) else over
