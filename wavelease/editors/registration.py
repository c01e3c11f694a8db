"""Writes a starter plan, and registers the MCP servers in each editor's project file."""

import json
import os
import shlex
import shutil
import sys
import tomllib
from collections.abc import Callable
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path
from typing import Any

import tomlkit

from wavelease.base import commented_json
from wavelease.base.decoding import decode, with_unix_line_ends
from wavelease.editors import director_mode
from wavelease.errors import PlanError, WaveleaseError, invalid

SERVERS = {
    "wavelease": "coordinator",
    "wavelease-director": "director",
    "wavelease-program": "program",
}
# Codex gives a server only the variables that are named. Their values stay out of the file.
_PASSED_ON = [
    *(
        f"WAVELEASE_{name}"
        for name in ("URL", "TOKEN", "HOME", "CACHE", "DATABASE_URL", "REDIS_URL")
    ),
    *("XDG_DATA_HOME", "XDG_CACHE_HOME", "XDG_RUNTIME_DIR"),
]


Entry = Callable[[list[str]], dict[str, object]]


@dataclass(frozen=True)
class Edit:
    file: Path
    content: bytes | None
    """None if it is as it should be."""
    purpose: str


def own_command() -> list[str]:
    """The bare name where that finds this very program, so that the files suit a whole team."""
    ours = Path(sys.executable).with_name("wavelease")
    found = shutil.which("wavelease")
    if found and Path(found).resolve() in (ours.resolve(), Path(sys.argv[0]).resolve()):
        return ["wavelease"]
    return [sys.executable, "-P", "-m", "wavelease"]


def server(command: list[str]) -> dict[str, object]:
    return {"command": command[0], "args": command[1:]}


def edits(root: Path, home: Path) -> list[Edit]:
    """Nothing is written here, so that one file that cannot be read leaves all as they were."""
    plan, command = root / "plan.yaml", root / ".claude/commands/director.md"
    claude, cursor = root / ".mcp.json", root / ".cursor/mcp.json"
    # Cursor does not always start a server in the project's folder, but only it fills this in.
    shared = os.path.realpath(claude) == os.path.realpath(cursor)
    folder = [] if shared else ["--repo", "${workspaceFolder}"]
    return [
        Edit(plan, None if plan.exists() else _own("starter.yaml"), "a plan to start from"),
        _json(claude, "Claude Code", server),
        _json(cursor, "Cursor", lambda argv: server([*argv, *folder])),
        _toml(root / ".codex/config.toml"),
        Edit(command, None if command.exists() else _own("director.md"), "the command /director"),
        _hooks(root / ".claude/settings.local.json", home / "director"),
    ]


def _json(file: Path, editor: str, entry: Entry) -> Edit:
    text = _read(file)
    old = with_unix_line_ends(text)
    try:
        document = commented_json.load(old)
    except ValueError as error:
        raise _unreadable(file, f"it is not valid JSON: {error}{_pasting_hint(old)}") from None
    if not (new := _missing(file, document, "mcpServers", entry)):
        return Edit(file, None, editor)
    written = commented_json.with_members(old, "mcpServers", new)
    return Edit(file, _with_line_ends_of(text, written), editor)


def _hooks(file: Path, marks: Path) -> Edit:
    """In the person's own settings: they name this machine, and are not for the fleet's agents."""
    text, purpose = _read(file), "its hooks, which are for this machine only"
    ours = {
        "type": "command",
        "command": shlex.join([sys.executable, "-I", director_mode.__file__, str(marks)]),
    }
    try:
        document: Any = commented_json.load(text)
        hooks = document["hooks"] = document.get("hooks") or {}
        before = json.dumps(hooks)
        for event in ("UserPromptSubmit", "PreToolUse", "SessionStart"):
            groups = hooks[event] = hooks.get(event) or []
            known = [
                one for group in groups for one in group["hooks"] if "director_mode.py" in str(one)
            ]
            for one in known:
                one.update(ours)  # The installation may have moved.
            groups += [] if known else [{"hooks": [ours]}]
    except ValueError as error:
        raise _unreadable(file, f"it is not valid JSON: {error}{_pasting_hint(text)}") from None
    except (AttributeError, KeyError, TypeError):
        raise _unreadable(file, "its `hooks` are not in the form that Claude Code reads") from None
    written = json.dumps(document, indent=2, ensure_ascii=False) + "\n"
    return Edit(
        file, None if json.dumps(hooks) == before else _with_line_ends_of(text, written), purpose
    )


def _own(name: str) -> bytes:
    return files("wavelease.editors").joinpath(name).read_bytes()


def _toml(file: Path) -> Edit:
    def entry(argv: list[str]) -> dict[str, object]:
        return server(argv) | {
            "env_vars": _PASSED_ON,
            "startup_timeout_sec": 120,
            "tool_timeout_sec": 660,
        }

    text = _read(file)
    old = with_unix_line_ends(text)
    try:
        new = _missing(file, tomllib.loads(old), "mcp_servers", entry)
    except tomllib.TOMLDecodeError as error:
        raise _unreadable(file, f"{error}{_pasting_hint(old)}") from None
    return Edit(file, _with_line_ends_of(text, _with_servers(old, new)) if new else None, "Codex")


def _with_servers(old: str, new: dict[str, object]) -> str:
    """At the end: tomlkit would put tables beside dotted keys, where they take in later keys."""
    tables = tomlkit.dumps({"mcp_servers": new})
    appended = f"{old.rstrip()}\n\n{tables}".lstrip()
    try:
        tomllib.loads(appended)
    except tomllib.TOMLDecodeError:  # An inline table can only be added to in place.
        document: Any = tomlkit.parse(old)
        document["mcp_servers"].update(new)
        return tomlkit.dumps(document)
    return appended


def _missing(file: Path, document: object, key: str, entry: Entry) -> dict[str, object]:
    """A server that is there already is left as its owner has set it up."""
    known = document.get(key) if isinstance(document, dict) else None
    if not isinstance(document, dict) or not isinstance(known, dict | None):
        raise _unreadable(file, f"`{key}` must be a mapping, in a mapping")
    return {
        name: entry([*own_command(), "mcp", role])
        for name, role in SERVERS.items()
        if name not in (known or {})
    }


def _read(file: Path) -> str:
    try:
        return decode(file.read_bytes(), str(file))
    except FileNotFoundError:
        return ""
    except OSError as error:
        raise _unreadable(file, str(error)) from None
    except PlanError as error:
        raise _unreadable(file, error.problems[0].message) from None


def _pasting_hint(text: str) -> str:
    if text.lstrip().startswith(("```", "~~~")):
        return "; keep only what is inside the Markdown code block"
    return "; if a no-break space stands there, retype it as a plain space" * ("\xa0" in text)


def _with_line_ends_of(old: str, new: str) -> bytes:
    return (new.replace("\n", "\r\n") if "\r\n" in old else new).encode(errors="backslashreplace")


def _unreadable(file: Path, why: str) -> WaveleaseError:
    return invalid(f"Cannot add to {file}: {why}. Nothing was changed.")
