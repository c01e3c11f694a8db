"""Checks what Wavelease needs of this machine, without starting the stack."""

import json
import os
import shutil
import subprocess
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from pydantic import BaseModel

from wavelease.api.report import HarnessReport
from wavelease.base.text import counted, listed
from wavelease.client import Client
from wavelease.client.pages import every
from wavelease.errors import Code, WaveleaseError
from wavelease.git import repository
from wavelease.git.git import GitError, is_url, require_version
from wavelease.git.hosts import project_at
from wavelease.local import programs
from wavelease.local.home import Home
from wavelease.settings import Settings


class Finding(BaseModel):
    check: str
    ok: bool
    detail: str


def examine(repo: str | None = None) -> list[Finding]:
    settings = Settings.load()
    checks: dict[str, Callable[[Settings], str]] = {"git": lambda _: require_version()}
    if not settings.url:
        checks |= {"home": _home, "database": _database}
    if settings.redis_url or not settings.url:
        checks["redis"] = _redis
    checks["coordinator"] = _coordinator
    if url := _remote(repo, settings):
        checks["delivery"] = lambda _: _ask("workers.policy.delivery", url)
    findings = []
    for name, check in checks.items():
        try:
            findings.append(Finding(check=name, ok=True, detail=check(settings)))
        except (WaveleaseError, GitError, OSError) as error:
            findings.append(Finding(check=name, ok=False, detail=str(error)))
    return findings + _agents()


def _remote(repo: str | None, settings: Settings) -> str | None:
    """By default, this clone's origin, if it is on one of the forges."""
    if repo:
        return repo if is_url(repo) else repository.origin_url(str(Path(repo).resolve())) or repo
    with suppress(WaveleaseError, GitError):
        url = repository.origin_url(str(Path.cwd())) if settings.forges else None
        return url if url and any(project_at(one.url, url) for one in settings.forges) else None
    return None


def _agents() -> list[Finding]:
    try:
        found = json.loads(_ask("workers.agent.harnesses"))
    except WaveleaseError as error:
        return [Finding(check="agents", ok=False, detail=str(error))]
    harnesses = [HarnessReport(**one) for one in found["harnesses"]]
    return [Finding(check="confinement", **found["confinement"]), *_harnesses(harnesses)]


def _harnesses(found: list[HarnessReport]) -> list[Finding]:
    """A machine with none can still run commands, so that is no failure."""
    if not found:
        return [Finding(check="agents", ok=True, detail="none: WAVELEASE_HARNESSES turns all off")]
    return [Finding(check=f"harness {one.name}", ok=True, detail=_state(one)) for one in found]


def _state(harness: HarnessReport) -> str:
    if harness.problem:
        return f"not available: {harness.problem}"
    notional = "; its dollars are notional" if harness.subscription else ""
    return f"{'the default; ' * harness.default}who pays: {harness.payer}{notional}"


def _home(settings: Settings) -> str:
    Home(settings.home).create()
    free = shutil.disk_usage(settings.home).free // 2**20
    if not os.access(settings.home, os.W_OK):
        raise OSError(f"{settings.home} is not writable; set WAVELEASE_HOME")
    if free < settings.min_free_mb:
        raise OSError(f"{settings.home} has only {free} MB free, so workers would take no task")
    return f"{settings.home}, with {free:,} MB free"


def _database(settings: Settings) -> str:
    return str(json.loads(_ask("coordinator.store", "status"))["database"])


def _redis(settings: Settings) -> str:
    if settings.redis_url:
        return _ask("broker.probe")
    found = programs.installed_redis(settings.cache)
    return str(found) if found else "not installed; Valkey will be fetched from conda-forge"


def _coordinator(settings: Settings) -> str:
    home = Home(settings.home)
    if not settings.url and not (home.running and home.read_state().url):
        return "the local stack is not running; commands start it when they need it"
    with Client() as client:
        workers, held_up = list(every(client.workers)), client.board(limit=1).held_up
    unfit = [f"{worker.name}: {worker.problem}" for worker in workers if worker.problem]
    unfit += [
        f"{worker.name}: {harness.problem}"
        for worker in workers
        for harness in worker.harnesses
        if harness.problem and harness.payer  # It has been in service.
    ]
    unfit += [
        one.reason + (f", so {listed(one.run_ids)} must wait" if one.run_ids else "")
        for one in held_up
    ]
    if unfit:
        raise WaveleaseError(Code.UNAVAILABLE, listed(unfit))
    where, slots = settings.url or home.read_state().url, sum(worker.slots for worker in workers)
    return f"{where}, with {counted(len(workers), 'agent worker')} and {counted(slots, 'slot')}"


def _ask(module: str, *arguments: str) -> str:
    done = subprocess.run(programs.python(module, *arguments), capture_output=True, text=True)
    if done.returncode:
        raise WaveleaseError(Code.UNAVAILABLE, done.stderr.strip().removeprefix("error: "))
    return done.stdout.strip()
