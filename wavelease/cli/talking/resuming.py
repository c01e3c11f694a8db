"""Lays an agent's conversation where the person's own CLI will find it."""

import json
import os
import re
import tomllib
from contextlib import suppress
from pathlib import Path

from wavelease.api.conversation import Conversation
from wavelease.api.wire import PackedConversation
from wavelease.cli.terminal import command, remark, save

_ID = re.compile(r"[0-9a-f][0-9a-f-]{35}")
_OUR_PROVIDER = re.compile(r'("model_provider(?:_id)?":)"wavelease"')


def prepare(packed: PackedConversation, folder: Path) -> str | None:
    """Returns the command that resumes it. The agent wrote these files, so only one is taken."""
    conversation, files = Conversation.unpack(packed) if packed.content else (None, {})
    if conversation is None or conversation.id is None:
        return None
    id_, kind = conversation.id, conversation.kind or conversation.harness
    name = next((name for name in files if name.endswith(f"{id_}.jsonl")), None)
    if not (name and _ID.fullmatch(id_) and kind in ("claude", "codex")):
        remark(f"A conversation of {conversation.harness} cannot be resumed by hand.")
        return None
    text = files[name]
    if kind == "claude":
        project = re.sub(r"[^A-Za-z0-9]", "-", str(folder))[:200]
        file = _home("CLAUDE_CONFIG_DIR", ".claude") / "projects" / project / f"{id_}.jsonl"
        resume = command("claude", "--resume", id_)
    else:
        home = _home("CODEX_HOME", ".codex")
        file = home / "sessions" / "wavelease" / Path(name).name
        # It resumes only with the provider that it had, and ours was the worker's gateway.
        theirs = json.dumps(_provider(home / "config.toml"))
        text = _OUR_PROVIDER.sub(lambda found: found[1] + theirs, text)
        resume = command("codex", "resume", "--no-daemon", "--cd", str(folder), id_)
    content = os.fsencode(text)
    if file.exists() and not (there := file.read_bytes()).startswith(content):
        file.rename(file.with_suffix(f".{len(there)}.old"))  # From an earlier takeover.
    if not file.exists():
        save(file, content)
    return resume


def _provider(config: Path) -> str:
    with suppress(OSError, ValueError):
        return str(tomllib.loads(config.read_text("utf-8")).get("model_provider", "openai"))
    return "openai"


def _home(variable: str, usual: str) -> Path:
    return Path(os.environ.get(variable) or Path.home() / usual)
