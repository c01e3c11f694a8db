"""A repository to land on, near or far, and tasks that each edit one file of it."""

import os
import sys
from functools import partial
from pathlib import Path

from benchmarks.fleet import Fields
from benchmarks.machine import ROOT, Machine
from wavelease.git.git import Git
from wavelease.local.ports import free_port, listening
from wavelease.settings import Settings

_ENV = {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1", **Settings().git_identity}


def git_in(folder: Path) -> Git:
    return Git(folder, _ENV, ("-c", "gc.auto=0"))


def repository(folder: Path, files: int = 5_000) -> Path:
    for number in range(files):
        (file := folder / "seed" / _file(number)).parent.mkdir(parents=True, exist_ok=True)
        file.write_text(f"line {number}\n" * 50)
    git = git_in(folder / "seed")
    git("init", "-q", "-b", "main")
    git("add", "--all")
    git("commit", "-qm", "Files")
    git("clone", "-q", "--bare", "--no-local", "-c", "receive.autoGC=false", ".", "../remote.git")
    return folder / "remote.git"


def far_away(machine: Machine, remote: Path, round_trip: float) -> str:
    """Its URL in git's own protocol, which takes fewer round trips than HTTPS or SSH."""
    near, far = free_port(), free_port()
    daemon = [f"{Git()('--exec-path')}/git-daemon", "--export-all", "--enable=receive-pack"]
    daemon += ["--listen=127.0.0.1", f"--port={near}", f"--base-path={remote.parent}"]
    machine.start("remote", daemon, ready=partial(listening, near))
    delay = [sys.executable, "-m", "benchmarks.distance", *map(str, (far, near, round_trip))]
    machine.start("distance", delay, ready=partial(listening, far), cwd=ROOT)
    return f"git://127.0.0.1:{far}/{remote.name}"


def edit(number: int) -> str:
    return f"echo changed >> {_file(number)}"


def edits(count: int) -> list[Fields]:
    return [{"alias": f"t{n}", "run": edit(n), "writes": [_file(n)]} for n in range(count)]


def _file(number: int) -> str:
    return f"d{number % 100}/f{number}"
