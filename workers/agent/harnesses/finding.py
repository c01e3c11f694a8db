"""Finds an agent's program, its version, and the variables that sign it in."""

import os
import re
import shutil
import subprocess
from collections.abc import Iterable, Mapping, Sequence
from contextvars import ContextVar
from functools import lru_cache
from pathlib import Path

from wavelease.base.variables import USUAL
from wavelease.harness import HarnessError, HarnessSettings
from workers.agent.confinement.places import home_of

_LONGEST_ANSWER = 4

environ = ContextVar[Mapping[str, str]]("environ", default=os.environ)
"""On the local stack, a harness is looked for with each command's own."""


def command(settings: HarnessSettings, default: str) -> list[str]:
    program, *arguments = settings.command or [default]
    found = shutil.which(Path(program).expanduser(), path=environ.get().get("PATH"))
    if found is None:
        raise HarnessError(f"{program} is not installed", "unavailable")
    return [str(Path(found).absolute()), *arguments]


def variables(settings: HarnessSettings, usual: Iterable[str]) -> dict[str, str]:
    names, given = (*usual, *settings.pass_env), environ.get()
    return {name: given[name] for name in names if given.get(name)} | settings.env


def own_folder(settings: HarnessSettings, variable: str) -> str:
    """Where the user has told the CLI to keep its login, if anywhere."""
    return variables(settings, [variable]).get(variable, "")


def home() -> Path:
    return home_of(environ.get())


def ask(argv: Sequence[str], env: Mapping[str, str]) -> str:
    """What a CLI prints about itself. Nothing, if it will not say."""
    usual = {name: value for name, value in environ.get().items() if name in USUAL}
    try:
        return subprocess.run(
            argv,
            env=usual | dict(env),
            cwd="/",
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=_LONGEST_ANSWER,
        ).stdout
    except (OSError, subprocess.TimeoutExpired):
        return ""


def require_version(command: Sequence[str], name: str, oldest: str) -> None:
    """A program that gives no version is taken on trust."""
    found = _version(tuple(command), Path(command[0]).stat().st_ctime_ns)
    if found and _numbers(found) < _numbers(oldest):
        why = f"{name} {found} is too old: update it to {oldest} or later"
        raise HarnessError(why, "unavailable")


@lru_cache(maxsize=32)
def _version(command: tuple[str, ...], _installed_at: int) -> str | None:
    found = re.search(r"\b\d+\.\d+\.\d+", ask([*command, "--version"], {}))
    return found[0] if found else None


def _numbers(version: str) -> list[int]:
    return list(map(int, version.split(".")))
