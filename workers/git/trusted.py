"""A git that reads no hook or config that an agent could have written since the worker started."""

import os
import re
from pathlib import Path

from wavelease.git.git import Git, require_version
from wavelease.settings import Settings

# How to reach and trust a remote. Filters, hooks and the like are left behind.
_KEPT = re.compile(rb"(credential|url|http|ssh|safe|protocol)\.|core\.(sshcommand|askpass)")
_FIXED = {
    "core.hooksPath": os.devnull,
    "core.excludesFile": os.devnull,
    "core.attributesFile": os.devnull,
    "core.fsmonitor": "false",
    "core.quotePath": "false",
    # Slots borrow the mirror's objects, so git must never prune them by itself.
    "gc.auto": "0",
    "maintenance.auto": "false",
    # Above this, git streams a file, and neither compares nor compresses it in memory.
    "core.bigFileThreshold": "16m",
    # A file that an attempt added must land where it was put, even if its folder has moved since.
    "merge.directoryRenames": "false",
}


def trusted_git(folder: Path, settings: Settings) -> Git:
    require_version()
    config = folder / "gitconfig"
    config.touch(0o600)
    config.write_text("")
    for entry in Git(Path("/")).fields("config", "--list", "--includes", "-z"):
        if _KEPT.match(entry):
            key, _, value = os.fsdecode(entry).partition("\n")
            Git(folder)("config", "--file", config, "--add", "--", key, value)
    return Git(
        env={"GIT_CONFIG_GLOBAL": str(config), "GIT_CONFIG_NOSYSTEM": "1", **settings.git_identity},
        options=tuple(part for key in _FIXED for part in ("-c", f"{key}={_FIXED[key]}")),
    )
