"""Tells an agent, before it edits a file, if that change could not land.

An agent's CLI runs this as a PreToolUse hook: `python -I edit_hook.py CHECKOUT`. It is advice, and
a shell command gets past it; the landing is what enforces the lease. It runs for every edit, and in
the sandbox, so it imports only the standard library.
"""

import json
import os
import re
import subprocess
import sys
import urllib.request
from pathlib import Path

MARK = "Wavelease refused this edit"
_PATCHED = re.compile(r"^\*\*\* (?:(?:Add|Update|Delete) File|Move to): (.+)$", re.MULTILINE)


def edited(call: dict[str, object], checkout: Path) -> list[str]:
    """The files that the call would change, of those that git would record."""
    given = call["tool_input"]
    assert isinstance(given, dict)
    names = [given.get("file_path"), given.get("notebook_path")]
    names += _PATCHED.findall(str(given.get("command", "")))
    cwd = Path(str(call.get("cwd") or checkout))
    files = [(cwd / name.strip()).resolve() for name in names if name]
    inside = [str(file.relative_to(checkout)) for file in files if file.is_relative_to(checkout)]
    ask_git = ["git", "check-ignore", "-z", "--stdin"]
    found = subprocess.run(
        ask_git, cwd=checkout, input="\0".join(inside), capture_output=True, text=True
    )
    ignored = found.stdout.split("\0")
    return [name for name in inside if name not in ignored and ".git" not in Path(name).parts]


def refusal(paths: list[str]) -> str | None:
    url = os.environ["WAVELEASE_URL"].rstrip("/")
    token = os.environ["WAVELEASE_TOKEN"]
    headers = {"authorization": f"Bearer {token}", "content-type": "application/json"}
    body = json.dumps({"paths": paths}).encode()
    request = urllib.request.Request(f"{url}/api/v1/attempt/edits", body, headers)
    local = re.match(r"http://(127\.0\.0\.1|localhost|\[::1\])[:/]", f"{url}/")
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({} if local else None))
    try:
        with opener.open(request, timeout=45) as reply:
            why: str | None = json.load(reply)["refusal"]
    except OSError:
        return None  # An agent works on while the coordinator is away.
    return why


if __name__ == "__main__":
    paths = edited(json.loads(sys.stdin.buffer.read()), Path(sys.argv[1]).resolve())
    if paths and (why := refusal(paths)):
        print(f"{MARK}: {why}", file=sys.stderr)
        sys.exit(2)
