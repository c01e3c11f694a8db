"""The project's own pinned copies of the agent CLIs, installed from npm once."""

import hashlib
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.support.servers import CACHE
from wavelease.local.locks import locked

PINS = Path(__file__).parents[1] / "agents"
_FILES = ("package.json", "package-lock.json")


def install():
    """Returns the folder of the programs."""
    version = hashlib.sha256(b"".join((PINS / name).read_bytes() for name in _FILES)).hexdigest()
    folder = CACHE / f"agent-clis-{version[:12]}"
    (folder / "home").mkdir(parents=True, exist_ok=True)
    with locked(folder / "lock"):
        if not (folder / "installed").exists():
            for name in _FILES:
                shutil.copy(PINS / name, folder)
            # It obeys the lock file. `npm ci` refuses one that lacks some platforms' builds.
            npm(folder, "install", "--no-audit", "--no-fund")
            (folder / "installed").touch()
    return folder / "node_modules" / ".bin"


def npm(folder, *arguments):
    """Install scripts get what it takes to reach the registry, and no login."""
    if not (shutil.which("npm") and shutil.which("node")):
        pytest.skip("this needs Node and npm, which are not on PATH")
    wanted = ("path", "npm_", "node_extra_ca", "ssl_cert", "http_proxy", "https_proxy", "no_proxy")
    env = {name: value for name, value in os.environ.items() if name.lower().startswith(wanted)}
    env = {
        "npm_config_userconfig": str(Path.home() / ".npmrc"),
        **env,
        "HOME": str(folder / "home"),
    }
    done = subprocess.run(["npm", *arguments], cwd=folder, env=env, capture_output=True, text=True)
    shutil.rmtree(folder / "home" / ".npm", ignore_errors=True)
    if done.returncode:
        pytest.skip(f"npm {arguments[0]} failed: {done.stderr[-500:]}")
