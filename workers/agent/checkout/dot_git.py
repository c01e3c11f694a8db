"""Makes the `.git` that an agent gets: new each time, and borrowing the mirror's history."""

import os
import shutil
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from wavelease.git.git import Git
from workers.agent.checkout.worktree import Worktree
from workers.git.mirror import Mirror

# Left out of every change, even where the repository forgot to ignore them.
CACHES = b"""\
__pycache__/
*.py[co]
.pytest_cache/
.mypy_cache/
.ruff_cache/
.hypothesis/
.tox/
.nox/
.venv/
node_modules/
.eslintcache
.DS_Store
"""


@dataclass(frozen=True)
class Surroundings:
    """What the agent's git knows, besides the commit that it stands on."""

    branch: str
    refs: Mapping[str, str] = field(default_factory=dict)
    """Tags, the base and other branches, by full name."""
    default_branch: str | None = None
    ignores: bytes = b""
    """The user's global ignore rules."""
    base: str | None = None
    """The commit at which the run began."""


def make_dot_git(mirror: Mirror, files: Worktree, head: str, around: Surroundings) -> None:
    dot_git = files.folder / ".git"
    name, email = (quoted(mirror.git.env[f"GIT_AUTHOR_{part}"]) for part in ("NAME", "EMAIL"))
    ignores = quoted(str(dot_git / "info" / "global-exclude"))
    texts = {
        "HEAD": f"ref: refs/heads/{around.branch}\n",
        "config": f"[core]\nbare = false\nexcludesFile = {ignores}\n"
        f"[user]\nname = {name}\nemail = {email}\n",
        f"refs/heads/{around.branch}": f"{head}\n",
        "packed-refs": "".join(f"{target} {ref}\n" for ref, target in around.refs.items()),
        "objects/info/alternates": f"{mirror.folder / 'objects'}\n",
    }
    if around.default_branch:
        texts["refs/remotes/origin/HEAD"] = f"ref: refs/remotes/origin/{around.default_branch}\n"
    contents = {path: os.fsencode(text) for path, text in texts.items()}
    contents |= {"info/exclude": CACHES, "info/global-exclude": around.ignores}
    for path, content in contents.items():
        (dot_git / path).parent.mkdir(parents=True, exist_ok=True)
        (dot_git / path).write_bytes(content)
    (dot_git / "hooks").mkdir()
    shutil.copy2(files.index, dot_git / "index")


def global_ignores() -> bytes:
    file = _global_ignores_file()
    return file.read_bytes() if file.is_file() else b""


@cache
def _global_ignores_file() -> Path:
    if named := Git(Path("/")).maybe("config", "--includes", "--path", "core.excludesFile"):
        return Path(named)
    return Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config", "git", "ignore")


def quoted(value: str) -> str:
    return '"' + value.replace("\\", "\\\\").replace('"', '\\"') + '"'
