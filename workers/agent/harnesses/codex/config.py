"""Fills the home folder with which Codex starts a turn.

The checkout stays untrusted, so Codex reads no settings, hooks or rules there. It finds the base's
where a user's own would be.
"""

import json
import re
import shlex
from collections.abc import Iterator, Sequence
from pathlib import Path

import tomlkit

from wavelease.harness import STAND_IN_HEADER, HarnessSettings, Turn
from wavelease.plan import agent_config
from wavelease.plan.agent_config import Table
from workers.agent.harnesses import project

STAND_IN = "WAVELEASE_MODEL_KEY"
# These say where calls and logins go, and who is told of them.
_NOT_FOR_A_REPOSITORY = re.compile(
    r"model_providers?|.*base_url|profiles?|projects|otel|notify|.*credentials_store|forced_.*"
    r"|default_permissions|permissions|sqlite_home|log_dir"
)
_SKILLS = (".agents/skills", ".codex/skills")


def configure(turn: Turn, own: HarnessSettings) -> list[str]:
    """Returns the arguments to add."""
    theirs = project.read(turn, agent_config.CODEX_CONFIG)
    theirs = {key: one for key, one in theirs.items() if not _NOT_FOR_A_REPOSITORY.fullmatch(key)}
    in_arguments = dict.fromkeys(re.findall(r"mcp_servers\.([\w-]+)", " ".join(own.args)))
    workers = {name: _as_its_own(server) for name, server in own.mcp_servers.items()}
    servers = project.chosen(turn, in_arguments | agent_config.servers_in(theirs) | workers)
    # Nobody is there to approve a call.
    theirs["mcp_servers"] = {
        name: project.merged({"default_tools_approval_mode": "approve"}, server)
        for name, server in servers.items()
        if server
    }
    if isinstance(name := theirs.get("model_instructions_file"), str):
        places = (folder / ".codex" / name for folder in (turn.project.folder, turn.folder))
        theirs["model_instructions_file"] = str(next(filter(Path.exists, places), name))
    config = project.merged(theirs, _ours(turn, theirs))
    if not turn.project.in_checkout:
        config = project.merged(config, _instead_of_the_checkouts(turn, theirs))
    (turn.home / "config.toml").write_bytes(
        tomlkit.dumps(project.with_base_scripts(turn, config)).encode()
    )

    hooks = project.with_base_scripts(turn, project.read(turn, agent_config.CODEX_HOOKS))
    ours = {"PreToolUse": _hook("apply_patch", turn.edit_hook)}
    ours["PostToolUse"] = _hook("", turn.message_hook())
    hooks = project.merged(hooks, {"hooks": ours})
    (turn.home / "hooks.json").write_text(json.dumps(hooks))
    for name in ("rules", "agents"):
        if (folder := turn.project.folder / ".codex" / name).exists():
            (turn.home / name).symlink_to(folder)
    (turn.home / "sessions").symlink_to(turn.memory)
    off = (f"--config=mcp_servers.{name}.enabled=false" for name in in_arguments.keys() - servers)
    return [*off, "--config=model_provider=wavelease"]


def _hook(tools: str, command: Sequence[str]) -> list[Table]:
    return [{"matcher": tools, "hooks": [{"type": "command", "command": shlex.join(command)}]}]


def _ours(turn: Turn, theirs: Table) -> Table:
    server = {"url": turn.mcp_url, "bearer_token_env_var": "WAVELEASE_TOKEN", "required": True}
    server |= {"default_tools_approval_mode": "approve", "tool_timeout_sec": 660}
    instructions = f"{theirs.get('developer_instructions', '')}\n\n{turn.persona}"
    config: Table = {
        "developer_instructions": instructions.strip(),
        "approval_policy": "never",
        # Its own sandbox cannot start inside our confinement.
        "sandbox_mode": "danger-full-access" if turn.sandboxed else "workspace-write",
        "sandbox_workspace_write": {"network_access": True},
        "check_for_update_on_startup": False,
        "analytics": {"enabled": False},
        "features": {"plugins": False, "unbounded_connection_retries": False, "hooks": True},
        "mcp_servers": {"wavelease": server},
        **({"model": turn.model} if turn.model else {}),
    }
    # With one of its own providers it would try WebSockets, and compress its requests.
    provider: Table = {"name": "Wavelease", "base_url": turn.routes["openai"].url}
    if turn.installation.providers[0].passes_login:
        provider |= {"requires_openai_auth": True, "env_http_headers": {STAND_IN_HEADER: STAND_IN}}
    else:
        provider["env_key"] = STAND_IN
    # Retries are few, as an attempt that waits holds a slot and a lease.
    provider |= {"wire_api": "responses", "request_max_retries": 0, "stream_max_retries": 2}
    return config | {"model_providers": {"wavelease": provider}}


def _instead_of_the_checkouts(turn: Turn, theirs: Table) -> Table:
    """It reads instructions and skills even in a folder that it does not trust."""
    base = turn.project.folder
    names = ("AGENTS.override.md", "AGENTS.md", *agent_config.named_by_codex(theirs)[1])
    if found := next(
        (file for name in names for file in base.iterdir() if file.name == name), None
    ):
        (turn.home / "AGENTS.md").symlink_to(found)
    (turn.home / "skills").mkdir()
    for number, folder in enumerate(base / name for name in _SKILLS):
        if folder.exists():
            (turn.home / "skills" / str(number)).symlink_to(folder)
    off = [{"path": str(file), "enabled": False} for file in _skills(turn.folder)]
    # Older versions trust a folder unless they are told not to.
    projects = {str(turn.folder.resolve()): {"trust_level": "untrusted"}}
    return {"project_doc_max_bytes": 0, "skills": {"config": off}, "projects": projects}


def _skills(checkout: Path) -> Iterator[Path]:
    for folder in (checkout / name for name in _SKILLS):
        # `rglob` does not enter a link, and a skill's folder is often one.
        for top in folder.iterdir() if folder.is_dir() else ():
            yield from top.rglob("SKILL.md")


def _as_its_own(server: Table) -> Table:
    """A server as .mcp.json describes it."""
    return {
        "http_headers" if key == "headers" else key: value
        for key, value in server.items()
        if key != "type"
    }
