"""Finds an agent's program, and the variables that sign it in."""

import os
import shutil
from collections.abc import Iterable, Mapping
from contextvars import ContextVar
from pathlib import Path

from wavelease.harness import HarnessError, HarnessSettings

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
