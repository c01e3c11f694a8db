"""Chooses the enforcer that the settings ask for, and proves it on a canary."""

import os
import sys
from collections.abc import Mapping
from pathlib import Path
from tempfile import TemporaryDirectory

from wavelease.base.text import headline
from wavelease.errors import Code, WaveleaseError
from wavelease.settings import Settings
from workers.agent.confinement.bubblewrap import Bubblewrap
from workers.agent.confinement.enforcer import Enforcer, Needs, Workspace
from workers.agent.confinement.landlock import Landlock
from workers.agent.confinement.seatbelt import Seatbelt
from workers.agent.process.guard import Guard, GuardGone

_PATIENCE = 60.0
_SONG = "tweet\n"
_SCRIPT = """
(read -r word < "$1") 2>/dev/null && echo "a command could read Wavelease's own data"
(echo more >> "$1") 2>/dev/null
(read -r word < "/proc/$2/environ"; [ "$word" ]) 2>/dev/null &&
    echo "a command could read its worker's variables"
: > mine || echo "a command could not write in its checkout"
"""


def proven(settings: Settings, variables: Mapping[str, str]) -> Enforcer:
    """Raises unless it works here."""
    kind = _kind(settings)
    if kind is Enforcer:
        return Enforcer(settings, variables)
    try:
        # What the user has opened is no fault of the enforcer's.
        strict = settings.model_copy(update={"writable": [], "sandbox_paths": []})
        if not (problem := _try_canary(kind(strict, variables))):
            return kind(settings, variables)
    except (OSError, GuardGone) as error:
        problem = str(error) or "the guard process could not be confined"
    remedy = (
        "Leave out --sandbox and WAVELEASE_SANDBOX for the default confinement."
        if settings.sandbox
        else "Use WAVELEASE_SANDBOX=true, or WAVELEASE_CONFINE=off to run agents with your access."
    )
    verb = "sandbox" if settings.sandbox else "confine"
    message = f"Cannot {verb} agents on this machine: {headline(problem, 300)}. {remedy}"
    raise WaveleaseError(Code.UNAVAILABLE, message)


def _kind(settings: Settings) -> type[Enforcer]:
    if settings.sandbox:
        return Bubblewrap
    if settings.confine == "off":
        return Enforcer
    return Seatbelt if sys.platform == "darwin" else Landlock


def _try_canary(enforcer: Enforcer) -> str:
    """What went wrong, if anything. It is started as an attempt's commands are."""
    home = enforcer.settings.home
    home.mkdir(mode=0o700, parents=True, exist_ok=True)
    with TemporaryDirectory(prefix="canary-", dir=home) as name:
        canary, said = Path(name, "canary"), Path(name, "said")
        canary.write_text(_SONG)
        workspace = Workspace(Path(name, "checkout"), Path(name, "attempt"))
        workspace.folder.mkdir()
        workspace.files.mkdir()
        enforcer.prepare(workspace)
        command = enforcer.confine(
            ["/bin/sh", "-c", _SCRIPT, "sh", str(canary), str(os.getpid())], workspace, Needs()
        )
        guard = Guard(_PATIENCE, enforcer.around_guard())
        try:
            with open(os.devnull) as nothing, said.open("w") as output:  # noqa: PTH123
                streams = nothing.fileno(), output.fileno(), output.fileno()
                guard.start(command.argv, workspace.folder, {}, streams, command.ruleset)
            while (status := guard.status()) is None:
                pass
        finally:
            guard.close()
        faults = [
            said.read_text(errors="replace"),
            "a command could write outside its checkout" * (canary.read_text() != _SONG),
            f"a command exited {status}" * bool(status),
        ]
        return next(filter(None, faults), "")
