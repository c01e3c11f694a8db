"""Finds an agent's program, and the variables that sign it in."""

import os
import shutil
from collections.abc import Iterable
from pathlib import Path

from wavelease.harness import HarnessError, HarnessSettings


def command(settings: HarnessSettings, default: str) -> list[str]:
    program, *arguments = settings.command or [default]
    found = shutil.which(Path(program).expanduser())
    if found is None:
        raise HarnessError(f"{program} is not installed", "unavailable")
    return [str(Path(found).absolute()), *arguments]


def variables(settings: HarnessSettings, usual: Iterable[str]) -> dict[str, str]:
    names = (*usual, *settings.pass_env)
    return {name: os.environ[name] for name in names if os.environ.get(name)} | settings.env


def own_folder(settings: HarnessSettings, variable: str) -> str:
    """Where the user has told the CLI to keep its login, if anywhere."""
    return variables(settings, [variable]).get(variable, "")
