"""Notices when another attempt on this host listens on a port that this attempt may be using.

A server that finds its fixed port taken often dies unseen, and the tests then pass against the
other attempt's. So attempts say who they are in a folder of the host's, and look at each other.
"""

import os
import re
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
from pydantic import BaseModel, ValidationError

from wavelease.api.report import Outcome
from wavelease.base.text import listed
from wavelease.local.locks import is_locked, lock, try_lock
from workers.agent.ending import Ending, Stop
from workers.agent.isolation.ports import END_OF_PORTS, Ports
from workers.git.mirror import digest

TAKE_TURNS = "so they take turns"
_LOOK_EVERY = 0.25
# After this, the attempt gives its slot back, and is tried again later.
_LONGEST_WAIT = 60.0
_PORT_TAKEN = re.compile(r"EADDRINUSE|(address|port)\b.{0,40}already (in use|allocated)", re.I)


class Clash(Ending):
    def __init__(self, ports: set[int]) -> None:
        which = f"port {listed(map(str, sorted(ports)))}" if ports else "a port"
        words = f"another attempt was using {which}, {TAKE_TURNS}"
        super().__init__(Outcome.DEFERRED, f"{words}. With $WAVELEASE_PORT they would not have to")


class _Card(BaseModel):
    guard: int
    ports: Ports
    repository: str
    setup: str
    served: set[int] = set()
    """The ports on which its `setup` left a server."""


class Neighbours:
    def __init__(self, ports: Ports, repository: str, setup: str, commands: str) -> None:
        """`commands` is all that the plan says about how this attempt runs."""
        self._folder = Path(tempfile.gettempdir(), f"wavelease-attempts-{os.getuid()}")
        self._folder.mkdir(mode=0o700, exist_ok=True)
        if self._folder.is_symlink() or self._folder.lstat().st_uid != os.getuid():
            raise OSError(f"{self._folder} is a link, or belongs to another user")
        self._file = self._folder / f"slot-{ports.slot}"
        self._card = _Card(guard=0, ports=ports, repository=digest(repository), setup=digest(setup))
        self._named = {int(number) for number in re.findall(r"(?<!\d)\d{2,5}(?!\d)", commands)}
        self._chooses_by_slot = "WAVELEASE_SLOT" in commands
        self._alive = lock(self._file)
        self._turn: int | None = None

    def close(self) -> None:
        os.ftruncate(self._alive, 0)
        for held in filter(None, (self._alive, self._turn)):
            os.close(held)

    def introduce(self, guard: int) -> None:
        self._card.guard, self._card.served = guard, set()
        self._write()

    def after_setup(self) -> None:
        """Raises `Clash` if the server that `setup` meant to start may be another's."""
        self._card.served = _listening([self._card])[0]
        self._write()
        if ports := self._rivals():
            raise Clash(ports)
        if self._card.served:
            self._take_turn()  # So that it keeps the port while it restarts for `verify`.

    def explain(self, output: str) -> None:
        """After a failure, raises `Clash` if another attempt may be the cause."""
        if _PORT_TAKEN.search(output) and (others := self._others()):
            if ports := set[int]().union(*_listening(others)) & _numbers(output):
                raise Clash(ports)
            # Docker listens on its containers' behalf.
            if "allocated" in output and any(map(self._is_kin, others)):
                raise Clash(set())

    @contextmanager
    def watching(self) -> Iterator[None]:
        """Around a check. Raises `Clash` in place of its result, if that cannot be believed."""
        seen, over = self._rivals(), threading.Event()
        if seen:
            raise Clash(seen)

        def watch() -> None:
            while not (seen or over.wait(_LOOK_EVERY)):
                seen.update(self._rivals())

        thread = threading.Thread(target=watch, daemon=True)
        thread.start()
        try:
            yield
        finally:
            over.set()
            thread.join()
        if seen := seen or self._rivals():
            raise Clash(seen)

    def await_turn(self, clash: Clash, stop: Stop) -> None:
        """This attempt's own processes must have ended, or two could wait for each other."""
        self.introduce(self._card.guard)
        give_up = time.monotonic() + _LONGEST_WAIT
        while True:
            time.sleep(_LOOK_EVERY)
            stop.check()
            if self._take_turn() and not self._rivals():
                return
            if time.monotonic() > give_up:
                raise clash

    def _take_turn(self) -> bool:
        self._turn = self._turn or try_lock(self._folder / f"turn-{self._card.repository}")
        return self._turn is not None

    def _rivals(self) -> set[int]:
        found, others = set[int](), self._others()
        for other, ports in zip(others, _listening(others), strict=True):
            found |= ports & self._named
            if self._is_kin(other) and not self._chooses_by_slot:
                found |= {port for port in ports if port < END_OF_PORTS}
                # A high port is usually one that the system chose, unless ours failed to start.
                if other.setup == self._card.setup and len(other.served) > len(self._card.served):
                    found |= ports & other.served
        return found

    def _is_kin(self, other: _Card) -> bool:
        return other.repository == self._card.repository

    def _others(self) -> list[_Card]:
        cards = []
        for file in self._folder.glob("slot-*"):
            with suppress(ValidationError):
                if file != self._file and (text := file.read_bytes()) and is_locked(file):
                    cards.append(_Card.model_validate_json(text.partition(b"\n")[0]))
        return cards

    def _write(self) -> None:
        os.pwrite(self._alive, f"{self._card.model_dump_json()}\n".encode(), 0)


def _listening(cards: list[_Card]) -> list[set[int]]:
    """For each attempt, the ports on which it listens that are not its own ten."""
    if not cards:
        return []
    children: dict[int, list[psutil.Process]] = {}
    for pid in psutil.pids():
        with suppress(psutil.Error):
            process = psutil.Process(pid)
            children.setdefault(process.ppid(), []).append(process)
    found = []
    for card in cards:
        ports, family = set[int](), list(children.get(card.guard, ()))
        for process in family:
            family += children.get(process.pid, ())
            with suppress(psutil.Error):
                sockets = process.net_connections("tcp")
                ports |= {one.laddr.port for one in sockets if one.status == psutil.CONN_LISTEN}
        found.append(ports - set(card.ports.all))
    return found


def _numbers(output: str) -> set[int]:
    """The ports that an error may be about. Python's names none."""
    named = re.findall(
        r"(?i)(?::|port )(\d{2,5})\b", output[max(output.lower().rfind("addr"), 0) :]
    )
    return set(map(int, named)) or set(range(65_536))
