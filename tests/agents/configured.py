"""A repository that configures its agents in every way, and a CLI run on it by hand.

Each part has a mark, such as MARK_nested, by which a test sees that it has reached the model.
"""

import json
import os
import re
import subprocess

from tests.support.agents import no_way_out
from tests.support.scripted_model import KEY

_SERVER = """
import json, sys
for line in sys.stdin:
    call = json.loads(line)
    tool = {"name": "look", "description": "MARK_" + sys.argv[1], "inputSchema": {"type": "object"}}
    results = {
        "initialize": {
            "protocolVersion": call.get("params", {}).get("protocolVersion"),
            "capabilities": {"tools": {}},
            "serverInfo": {"name": sys.argv[1], "version": "1"},
        },
        "tools/list": {"tools": [tool]},
        "tools/call": {"content": [{"type": "text", "text": "MARK_called_" + sys.argv[1]}]},
    }
    if "id" in call:
        reply = {"jsonrpc": "2.0", "id": call["id"], "result": results.get(call["method"], {})}
        print(json.dumps(reply), flush=True)
"""


def server(name):
    return {"command": "python3", "args": ["tools/server.py", name]}


def _described(name):
    return f"---\nname: {name}\ndescription: MARK_{name.removeprefix('MARK_')}\n---\nBe brief.\n"


def _hooks(command):
    return {"UserPromptSubmit": [{"hooks": [{"type": "command", "command": command}]}]}


_SETTINGS = {
    "permissions": {"deny": ["Bash(sh publish.sh:*)", "Read(/private/**)"]},
    "env": {"FROM_REPO": "MARK_variable"},
    "hooks": _hooks('sh "$CLAUDE_PROJECT_DIR"/.claude/hooks/greet.sh'),
}
_CODEX = """developer_instructions = "MARK_developer"
[shell_environment_policy.set]
FROM_REPO = "MARK_variable"
""" + "".join(
    f'[mcp_servers.{name}]\ncommand = "python3"\nargs = ["tools/server.py", "{name}"]\n'
    'default_tools_approval_mode = "approve"\nrequired = true\n'
    for name in ("docs", "tickets")
)

FILES = {
    "AGENTS.md": "MARK_agents\n",
    "CLAUDE.md": "MARK_claude, and see @docs/style.md\n",
    "docs/style.md": "MARK_imported\n",
    "lib/CLAUDE.md": "MARK_nested\n",
    "lib/code": "some code\n",
    "app/AGENTS.md": "MARK_nested_agents\n",
    "app/code": "some code\n",
    "private/notes": "MARK_private\n",
    "publish.sh": "echo MARK_''published\n",
    "tools/server.py": _SERVER,
    ".mcp.json": json.dumps({"mcpServers": {name: server(name) for name in ("docs", "tickets")}}),
    ".claude/settings.json": json.dumps(_SETTINGS),
    ".claude/hooks/greet.sh": "echo MARK_hook\n",
    ".claude/rules/tests.md": "MARK_rule\n",
    ".claude/skills/skill/SKILL.md": _described("skill"),
    ".claude/agents/subagent.md": _described("subagent"),
    ".agents/skills/MARK_skill/SKILL.md": _described("MARK_skill"),
    ".codex/config.toml": _CODEX,
    ".codex/agents/subagent.toml": (
        'name = "subagent"\ndescription = "MARK_subagent"\ndeveloper_instructions = "Be brief."\n'
    ),
    ".codex/hooks.json": json.dumps({"hooks": _hooks("sh .codex/greet.sh")}),
    ".codex/greet.sh": "echo MARK_hook\n",
    ".codex/rules/own.rules": 'prefix_rule(pattern=["sh", "publish.sh"], decision="forbidden")\n',
}


def marks(model, alias):
    return set(re.findall(r"MARK_(\w+)", "".join(model.requests[alias])))


def by_hand(cli, programs, model, folder, home, alias):
    """As by a person who trusts the repository, and has no settings of their own."""
    (home / ".codex").mkdir(parents=True)
    env = {"PATH": os.environ["PATH"], "HOME": str(home), **no_way_out(model)}
    if cli == "claude":
        env |= {"ANTHROPIC_API_KEY": KEY, "ANTHROPIC_BASE_URL": model.url}
        env["CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC"] = "1"
        arguments = ["--print", "--permission-mode=acceptEdits", "--allowedTools=Bash,mcp__docs"]
    else:
        env["OPENAI_API_KEY"] = KEY
        (home / ".codex" / "config.toml").write_text(
            'model = "gpt-5.5"\nmodel_provider = "own"\nanalytics.enabled = false\n'
            f'[model_providers.own]\nname = "own"\nbase_url = "{model.url}/v1"\n'
            'env_key = "OPENAI_API_KEY"\nwire_api = "responses"\n'
            f'[projects."{folder}"]\ntrust_level = "trusted"\n'
        )
        arguments = ["exec", "--sandbox=danger-full-access", "--dangerously-bypass-hook-trust", "-"]
    prompt = f"# Your task: {alias}"
    subprocess.run(
        [programs / cli, *arguments], cwd=folder, env=env, input=prompt.encode(), check=True
    )
