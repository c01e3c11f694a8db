"""The variables that a command hands to the local stack's workers, for its own runs.

They lie in the home folder, which agents cannot read, for as long as the stack runs.
"""

import os
import secrets
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from pydantic import BaseModel

from wavelease.base.variables import USUAL, of_the_cloud
from wavelease.local.home import Home, file_name, write_private
from wavelease.local.locks import is_locked, locked
from wavelease.settings import Settings

SETTINGS = ("pass_env", "confine", "writable", "sandbox", "sandbox_paths", "harness", "harnesses")
_OF_MODELS = ("ANTHROPIC_", "CLAUDE_", "OPENAI_", "CODEX_", "GEMINI_", "GOOGLE_API", "OPENROUTER_")
_LONGEST_WAIT = 5.0


class Given(BaseModel):
    holder: str
    """The need of the command that gave them."""
    secrets: list[str]
    names: list[str]
    """Those that were looked for, besides the models' own."""
    values: dict[str, str]
    on_top: bool
    """The stack was started to stay, so what it offers stands where nothing is given."""

    def over(self, workers: Mapping[str, str], offered: Iterable[str]) -> dict[str, str]:
        """A worker's own variables are those of whichever command started the stack."""
        unoffered = set(self.secrets).difference(offered)
        kept = {
            name: value
            for name, value in workers.items()
            if (name not in unoffered if self.on_top else not _is_given(name, self.names))
        }
        return kept | self.values


def give(home: Home, run_id: str, holder: str, secrets: list[str], on_top: bool) -> None:
    """What another command has given stands while that lives, and then only fills gaps."""
    settings, earlier = Settings.load(), _read(_file(home, run_id))
    if earlier and earlier.holder in home.live_needs():
        return
    names = [
        *USUAL,
        *of_the_cloud(os.environ),
        *secrets,
        *settings.pass_env,
        *(f"WAVELEASE_{one.upper()}" for one in SETTINGS),
    ]
    names += [name for own in settings.harnesses.values() if own for name in own.pass_env]
    values = {name: value for name, value in os.environ.items() if _is_given(name, names)}
    for name in ("writable", "sandbox_paths"):  # The worker runs in another folder.
        if folders := getattr(settings, name):
            values[f"WAVELEASE_{name.upper()}"] = ",".join(map(str, folders))
    values = (earlier.values if earlier else {}) | values
    given = Given(holder=holder, secrets=secrets, names=names, values=values, on_top=on_top)
    write_private(_file(home, run_id), given.model_dump_json())


@contextmanager
def submitting(home: Home) -> Iterator[None]:
    """A worker may claim a task before the reply that names its run is here."""
    file = home.given / f"{secrets.token_hex(8)}.lock"
    try:
        with locked(file):
            yield
    finally:
        file.unlink(missing_ok=True)


def given_to(home: Home, run_id: str) -> Given | None:
    file, give_up = _file(home, run_id), time.monotonic() + _LONGEST_WAIT
    while not file.exists() and time.monotonic() < give_up:
        if not any(map(is_locked, home.given.glob("*.lock"))):
            break
        time.sleep(0.01)
    return _read(file)


def latest(home: Home, most: int) -> list[Given]:
    with suppress(OSError):
        files = sorted(home.given.glob("*.json"), key=lambda file: file.stat().st_mtime_ns)
        return list(filter(None, map(_read, files[-most:])))
    return []


def forget(home: Home) -> None:
    for file in home.given.glob("*.json"):
        file.unlink(missing_ok=True)


def _is_given(name: str, names: list[str]) -> bool:
    return name in names or name.startswith(_OF_MODELS)


def _file(home: Home, run_id: str) -> Path:
    return home.given / f"{file_name(run_id)}.json"


def _read(file: Path) -> Given | None:
    try:
        return Given.model_validate_json(file.read_bytes())
    except FileNotFoundError:
        return None
