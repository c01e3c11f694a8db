"""What the worker asks of each way to confine an attempt."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from wavelease.settings import Settings
from workers.agent.process.guard import Ruleset


@dataclass(frozen=True)
class Workspace:
    """One attempt's own places. The worker writes nothing where a command can have put a link."""

    folder: Path
    files: Path
    """What the worker hands to the attempt. Commands only read it."""
    writable: Sequence[Path] = ()
    history: Sequence[Path] = ()
    """The git objects that the checkout borrows."""
    originals: Sequence[Path] = ()
    """A local repository, and its user's working tree."""
    logins: Sequence[Path] = ()

    @property
    def temporary(self) -> Path:
        return self.files / "tmp"


@dataclass(frozen=True)
class Needs:
    """What an agent's CLI needs, beyond what all of its attempt's commands get."""

    programs: Sequence[Path] = ()
    writable: Sequence[Path] = ()
    """New for each turn."""
    logins: Sequence[Path] = ()
    state: Sequence[Path] = ()
    """Its folders in the user's home."""


@dataclass(frozen=True)
class Confined:
    """How to start one command."""

    argv: Sequence[str]
    ruleset: Ruleset | None = None
    wrapped: bool = False
    """The process that starts is a wrapper, which stays."""


@dataclass(eq=False)
class Enforcer:
    """This one enforces nothing, and is what WAVELEASE_CONFINE=off gives."""

    settings: Settings
    variables: Mapping[str, str] = field(repr=False)

    @property
    def level(self) -> str:
        return "off: agents can read and write all that you can"

    @property
    def confines(self) -> bool:
        return type(self) is not Enforcer

    def around_guard(self) -> Ruleset | None:
        """Rules that a slot's guard shares with all that it starts."""
        return None

    def prepare(self, workspace: Workspace) -> dict[str, str]:
        """Once the workspace is there. Returns variables for all of its commands."""
        return {}

    def confine(self, argv: Sequence[str], workspace: Workspace, needs: Needs) -> Confined:
        return Confined(argv)

    def closed(self, path: Path, workspace: Workspace) -> str | None:
        """What this path is, if commands cannot read it."""
        return None

    def writes(self, path: Path, workspace: Workspace) -> bool:
        return True
