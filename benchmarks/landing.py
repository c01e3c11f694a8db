"""Tasks that each land a commit, against the git commands alone for the same steps."""

import os
import subprocess
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import median

from benchmarks.fleet import SLOTS, Fleet
from benchmarks.machine import fresh
from benchmarks.results import Result
from wavelease.git.git import Git
from wavelease.settings import Settings

_FILES, _TASKS = 5_000, 200
_ENV = {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1", **Settings().git_identity}


def landing(rounds: int) -> Iterator[Result]:
    times: dict[str, list[float]] = {"Wavelease": [], "git alone": []}
    for _ in range(rounds):
        with fresh() as machine:
            remote = _repository(machine.folder)
            times["git alone"].append(_with_git_alone(remote, machine.folder))
            tasks = [
                {"alias": f"t{n}", "run": _edit(n), "writes": [_file(n)]} for n in range(_TASKS)
            ]
            times["Wavelease"].append(Fleet(machine).time(tasks, repo=str(remote), branch="fleet"))
            trees = _git(remote)("rev-parse", "fleet^{tree}", "alone^{tree}").split()
            assert trees[0] == trees[1], "the two branches differ"
    bars = {name: median(seconds) for name, seconds in times.items()}
    ratio = bars["Wavelease"] / bars["git alone"]
    yield Result("200 landings among 5,000 files", ratio, "at most", 2, "x", bars, "s")


def _git(folder: Path) -> Git:
    return Git(folder, _ENV, ("-c", "gc.auto=0"))


def _file(number: int) -> str:
    return f"d{number % 100}/f{number}"


def _edit(number: int) -> str:
    return f"echo changed >> {_file(number)}"


def _repository(folder: Path) -> Path:
    for number in range(_FILES):
        (file := folder / "seed" / _file(number)).parent.mkdir(parents=True, exist_ok=True)
        file.write_text(f"line {number}\n" * 50)
    git = _git(folder / "seed")
    git("init", "-q", "-b", "main")
    git("add", "--all")
    git("commit", "-qm", "Files")
    git("clone", "-q", "--bare", "--no-local", "-c", "receive.autoGC=false", ".", "../remote.git")
    return folder / "remote.git"


def _with_git_alone(remote: Path, folder: Path) -> float:
    """Each slot fetches, resets, edits, commits and pushes. One lander at a time merges that."""
    began, numbers, turn = time.time(), iter(range(_TASKS)), threading.Lock()
    _git(remote)("branch", "alone", "main")
    for name in ("mirror", "lander"):
        _git(folder)("clone", "-q", "--bare", "--no-local", remote, folder / name)

    def slot(name: int) -> None:
        _git(folder)(
            "clone", "-q", "--shared", folder / "mirror", checkout := folder / f"slot-{name}"
        )
        git = _git(checkout)
        for number in numbers:
            git("fetch", "-q", remote, "alone")
            git("reset", "-q", "--hard", "FETCH_HEAD")
            git("clean", "-qffd")
            subprocess.run(["sh", "-c", _edit(number)], cwd=checkout, check=True)
            git("add", "--all")
            work = git("commit-tree", "-p", "HEAD", "-m", "work", git("write-tree"))
            git("push", "-q", remote, f"{work}:refs/work/{number}")
            with turn:
                _land(_git(folder / "lander"), remote, work, f"refs/work/{number}")

    with ThreadPoolExecutor(SLOTS) as pool:
        list(pool.map(slot, range(SLOTS)))
    return time.time() - began


def _land(git: Git, remote: Path, work: str, ref: str) -> None:
    git("fetch", "-q", remote, "+alone:alone", ref)
    tree = git("merge-tree", "--write-tree", "alone", work)
    git("diff-tree", "-r", "--name-only", "alone", tree)
    commit = git("commit-tree", "-p", "alone", "-m", "landed", tree)
    git("push", "-q", "--atomic", remote, f"{commit}:refs/heads/alone", f":{ref}")
