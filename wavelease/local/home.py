"""The files in WAVELEASE_HOME through which commands and the local stack's keeper speak."""

import hashlib
import os
from enum import StrEnum
from pathlib import Path

from pydantic import BaseModel

from wavelease.local.locks import is_locked


class Part(StrEnum):
    """In the order in which they stop. Redis runs whenever anything does."""

    FLOWER = "flower"
    WORKER = "worker"
    POLICY = "policy"
    COORDINATOR = "coordinator"
    REDIS = "redis"


class Need(BaseModel):
    """What one command wants running for as long as it lives."""

    parts: set[Part] = set()
    slots: int | None = None
    """None takes whatever workers someone else has asked for, or else a default."""
    worker_soon: bool = False
    """A worker loads meanwhile, and joins when it is among someone's `parts`."""
    port: int = 0
    flower_port: int = 0
    stays: bool = False
    """This is `wavelease up`, or another command that runs until it is stopped."""

    def __or__(self, other: "Need") -> "Need":
        return Need(
            parts=self.parts | other.parts,
            slots=max((n.slots for n in (self, other) if n.slots is not None), default=None),
            worker_soon=self.worker_soon or other.worker_soon,
            port=self.port or other.port,
            flower_port=self.flower_port or other.flower_port,
            stays=self.stays or other.stays,
        )


class State(BaseModel):
    """What the keeper has running."""

    url: str = ""
    redis_url: str = ""
    flower_url: str = ""
    served: dict[str, Need] = {}
    """The needs that are met, by name."""
    refused: dict[str, str] = {}
    """The needs that cannot be met, and why."""
    secrets: set[str] = set()
    """What its agent workers offer to every run."""
    working: bool = False
    """Whether its agent workers may take tasks."""
    workers: list[int] = []
    """Its agent workers' process ids."""
    ended: dict[str, int] = {}
    """By process id, the exit status of each agent worker that has been replaced."""
    processes: dict[int, float] = {}
    """Its children's ids and start times, so that the next keeper can end any that it left."""


class Home:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.token = folder / "token"
        self.worker_token = folder / "worker-token"
        self.flower_login = folder / "flower-login"
        self.logs = folder / "logs"
        self.needs = folder / "stack" / "needs"
        self.given = folder / "stack" / "given"
        self.followed = folder / "stack" / "followed"
        self.stoppable = folder / "stack" / "stoppable"
        """For each need that `wavelease down` may end, its process's id."""
        self.detached = folder / "detached"
        """The runs that go on in the background whenever they can."""
        self.takeovers = folder / "takeovers"
        self.redis_config = folder / "stack" / "redis.conf"
        self.gate = folder / "stack" / "gate.lock"
        """Held to add a need, and to shut down, so that nobody joins a stack that is ending."""
        self.keeper_lock = folder / "stack" / "keeper.lock"
        self._state = folder / "stack" / "state.json"

    def create(self) -> None:
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        of_the_stack = (self.needs.parent, self.needs, self.given, self.followed, self.stoppable)
        for folder in (self.logs, self.detached, self.takeovers, *of_the_stack):
            folder.mkdir(mode=0o700, exist_ok=True)

    @property
    def running(self) -> bool:
        return is_locked(self.keeper_lock)

    def read_state(self) -> State:
        try:
            return State.model_validate_json(self._state.read_bytes())
        except (FileNotFoundError, ValueError):
            return State()

    def write_state(self, state: State) -> None:
        write_private(self._state, state.model_dump_json())

    def live_needs(self) -> dict[str, Need]:
        """Those whose command still holds its lock. The rest are cleared away."""
        needs = {}
        for file in sorted(self.needs.glob("*.json")):
            try:
                if is_locked(file.with_suffix(".lock")):
                    needs[file.stem] = Need.model_validate_json(file.read_bytes())
                    continue
            except FileNotFoundError:
                pass
            file.unlink(missing_ok=True)
            file.with_suffix(".lock").unlink(missing_ok=True)
            (self.stoppable / file.stem).unlink(missing_ok=True)
        return needs


def file_name(run_id: str) -> str:
    """Two ids may differ only in case, which some file systems ignore."""
    return hashlib.sha256(run_id.encode()).hexdigest()[:32]


def write_private(path: Path, text: str) -> None:
    """Readers see the old content or the new, and other users neither."""
    draft = path.with_name(f".{path.name}.{os.getpid()}")
    with open(draft, "w", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
        file.write(text)
    draft.replace(path)
