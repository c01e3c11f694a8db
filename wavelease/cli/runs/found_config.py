"""What `check` says of the repository's agent configuration."""

import posixpath
from collections.abc import Sequence
from pathlib import Path

from wavelease.base.text import listed
from wavelease.git import repository
from wavelease.git.git import Git, GitError
from wavelease.plan import agent_config
from wavelease.plan.briefs import brief
from wavelease.plan.loader import Plan
from wavelease.settings import Settings

_PARSED = (
    *(agent_config.CLAUDE_SERVERS, agent_config.CODEX_CONFIG, agent_config.CODEX_HOOKS),
    *agent_config.CLAUDE_SETTINGS,
)


def find(
    plan: Plan, files: Sequence[str] | None, settings: Settings
) -> tuple[dict[str, list[str]] | None, list[str]]:
    """The names of each kind, or None if the repository is elsewhere; and warnings."""
    if files is None:
        return None, []
    found, warnings = dict[str, list[str]](), list[str]()
    files = _as_models_get_them(plan, files) if plan.project_config else []
    named = list(agent_config.by_kind(files))
    for name in (name for name in _PARSED if name in files):
        try:
            table = agent_config.parse(name, _content(plan, name))
        except (ValueError, OSError) as error:
            warnings.append(f"{error}; model tasks fail until it is mended")
            continue
        denied = (table.get("permissions") or {}).get("deny")
        denied = denied if name in agent_config.CLAUDE_SETTINGS and denied else ()
        named += [("MCP servers", server) for server in agent_config.servers_in(table)]
        named += [("deny rules", str(rule)) for rule in denied]
        named += [("hooks", event) for event in table.get("hooks") or ()]
        named += [("variables", variable) for variable in table.get("env") or ()]
    for kind, name in dict.fromkeys(named):
        found.setdefault(kind, []).append(name)
    known = {*found.get("MCP servers", ())}
    known.update(*(own.mcp_servers for own in settings.harnesses.values() if own))
    asked = {name for task in plan.tasks for name in brief(plan, task).mcp or ()}
    if unknown := sorted(asked - known - {"wavelease"}):
        warnings.append(f"`mcp` names {listed(unknown)}, which only a worker could supply")
    return found, warnings


def _as_models_get_them(plan: Plan, files: Sequence[str]) -> list[str]:
    """With the copied files, and with what lies in a folder that is a link."""
    git, found = Git(repository.local_folder(plan.repo or "")), [*files, *plan.copy_files]
    for link in set(agent_config.FOLDERS).intersection(files):
        target = posixpath.normpath(git("cat-file", "blob", f"{plan.base or 'HEAD'}:{link}"))
        found += [link + one.removeprefix(target) for one in files if one.startswith(f"{target}/")]
    return found


def _content(plan: Plan, name: str) -> bytes:
    git = Git(repository.local_folder(plan.repo or ""))
    if name in plan.copy_files:
        return Path(git("rev-parse", "--show-toplevel"), name).read_bytes()
    request = f"{plan.base or 'HEAD'}:{name}\n".encode()
    try:
        header, _, rest = git.raw(
            "cat-file", "--batch", "--follow-symlinks", stdin=request
        ).partition(b"\n")
    except GitError as error:
        raise ValueError(f"{name} cannot be read: {error}") from None
    return rest.removesuffix(b"\n") if b" blob " in header else b""
