"""What `check` says of the repository's agent configuration."""

from collections.abc import Sequence

from wavelease import agent_config, repository
from wavelease.git import Git, GitError
from wavelease.plan.briefs import brief
from wavelease.plan.model import Plan
from wavelease.settings import Settings
from wavelease.text import listed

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
    files = files if plan.project_config else []
    named = list(agent_config.by_kind(files))
    for name in (name for name in _PARSED if name in files):
        try:
            table = agent_config.parse(name, _content(plan, name))
        except ValueError as error:
            warnings.append(f"{error}; model tasks fail until it is mended")
            continue
        named += [("MCP servers", server) for server in agent_config.servers_in(table)]
        named += [("deny rules", str(rule)) for rule in _denied(table)]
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


def _denied(table: agent_config.Table) -> list[object]:
    rules = (table.get("permissions") or {}).get("deny")
    return rules if isinstance(rules, list) else []


def _content(plan: Plan, name: str) -> bytes:
    git = Git(repository.local_folder(plan.repo or ""))
    request = f"{plan.base or 'HEAD'}:{name}\n".encode()
    try:
        header, _, rest = git.raw(
            "cat-file", "--batch", "--follow-symlinks", stdin=request
        ).partition(b"\n")
    except GitError as error:
        raise ValueError(f"{name} cannot be read: {error}") from None
    return rest.removesuffix(b"\n") if b" blob " in header else b""
