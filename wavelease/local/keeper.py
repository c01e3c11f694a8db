"""The keeper: runs the parts that live commands need, restarts any that die, and ends with them."""

import os
import secrets
import shutil
import signal
import socket
import tempfile
import threading
from contextlib import suppress
from functools import reduce
from pathlib import Path

import psutil

from wavelease.errors import WaveleaseError
from wavelease.local import given, parts, programs
from wavelease.local.home import Home, Need, Part, State, write_private
from wavelease.local.locks import lock
from wavelease.local.parts import Child
from wavelease.local.ports import listen
from wavelease.plan.model import DEFAULT_QUEUE
from wavelease.settings import Settings

DEFAULT_SLOTS = 4
_POLL = 0.03


class Keeper:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._home = Home(settings.home)
        self._children: dict[Part, list[Child]] = {part: [] for part in Part}
        self._listener: socket.socket | None = None
        # Not in the home folder: a socket's path must be under 108 bytes.
        runtime = os.environ.get("XDG_RUNTIME_DIR", "")
        parent = runtime if runtime and os.access(runtime, os.W_OK) else "/tmp"
        self._socket = Path(tempfile.mkdtemp(prefix="wavelease-", dir=parent), "redis.sock")
        # Not every kernel can keep agents from a socket.
        self._password = secrets.token_hex(20)
        self._state = State(
            redis_url=settings.redis_url or f"unix://:{self._password}@{self._socket}",
            secrets=os.environ.keys() & settings.secrets,
        )
        self._written = State()

    def run(self) -> None:
        stopping = threading.Event()
        for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
            signal.signal(number, lambda *_: stopping.set())
        try:
            self._end_strays()
            given.forget(self._home)
            while not stopping.is_set():
                if needs := self._home.live_needs():
                    self._tend(needs)
                    stopping.wait(_POLL)
                    continue
                gate = lock(self._home.gate)
                if not self._home.live_needs():
                    break  # With the gate held until we have gone.
                os.close(gate)
        finally:
            self._stop_all_but(set())
            given.forget(self._home)
            shutil.rmtree(self._socket.parent, ignore_errors=True)

    def _tend(self, needs: dict[str, Need]) -> None:
        total = reduce(Need.__or__, needs.values(), Need(parts={Part.REDIS}))
        loading = {Part.WORKER} if total.worker_soon and not self._state.working else set()
        self._stop_all_but(total.parts | loading)
        self._state.working = Part.WORKER in total.parts
        failures: dict[Part, str] = {}
        for part in reversed(Part):
            try:
                if part in total.parts | loading and (child := self._missing(part, total)):
                    self._children[part].append(child)
                for child in self._children[part]:
                    child.tend()
                    failures |= {part: child.failure} if child.failure else {}
            except (WaveleaseError, OSError) as error:
                failures[part] = str(error)

        state = self._state
        state.served, state.refused = {}, {}
        state.flower_url = f"http://127.0.0.1:{total.flower_port}" if total.flower_port else ""
        for name, need in needs.items():
            wanted = [part for part in reversed(Part) if part in need.parts | {Part.REDIS}]
            if reason := next((failures[part] for part in wanted if part in failures), None):
                state.refused[name] = reason
            elif all(self._ready(part, total) for part in wanted):
                state.served[name] = need
        self._publish()

    def _ready(self, part: Part, total: Need) -> bool:
        children = self._children[part]
        unwanted = {Part.REDIS: self._settings.redis_url, Part.WORKER: total.slots == 0}
        return all(child.ready for child in children) if children else bool(unwanted.get(part))

    def _missing(self, part: Part, total: Need) -> Child | None:
        """The next process to start for this part, if it lacks one and can start now."""
        home, running = self._home, self._children[part]
        env = {**os.environ, "WAVELEASE_REDIS_URL": self._state.redis_url}
        if part != Part.POLICY and "WAVELEASE_FORGES" in env:  # An App is git's login too.
            apps = (one.model_dump_json() for one in self._settings.forges if one.app_id)
            env["WAVELEASE_FORGES"] = f"[{','.join(apps)}]"
        log = home.logs / f"{part}.log"
        if part == Part.WORKER:
            return self._worker(total, env, log)
        if running or (part != Part.REDIS and not self._ready(Part.REDIS, total)):
            return None
        if part == Part.REDIS and not self._settings.redis_url:
            write_private(home.redis_config, f"requirepass {self._password}\n")
            command = parts.redis_command(self._settings.cache, self._socket, home.redis_config)
            return Child(command, env, log, lambda: parts.accepts(self._socket))
        if part == Part.COORDINATOR:
            # We hold the socket, so its address outlives a restart and callers only wait.
            self._listener = self._listener or listen("127.0.0.1", total.port)
            port, fd = self._listener.getsockname()[1], self._listener.fileno()
            self._state.url = f"http://127.0.0.1:{port}"
            command = programs.python("coordinator", "--local-socket", fd)
            return Child(command, env, log, lambda: parts.answers(port, "/healthz"), fds=[fd])
        # Nothing needs it at first, and two that load at once are both slower.
        if part == Part.POLICY and all(one.ready for one in self._children[Part.COORDINATOR]):
            return Child(programs.python("workers.policy"), env, log)
        if part == Part.FLOWER:
            listen("127.0.0.1", total.flower_port).close()  # For a clear error if it is taken.
            env["FLOWER_BASIC_AUTH"] = parts.flower_login(self._settings)
            command = parts.flower_command(home.folder, "127.0.0.1", total.flower_port)
            return Child(
                command, env, log, lambda: parts.answers(total.flower_port, "/healthcheck")
            )
        return None

    def _worker(self, total: Need, env: dict[str, str], log: Path) -> Child | None:
        """Another worker joins when someone asks for more slots than there are."""
        running = sum(child.slots for child in self._children[Part.WORKER])
        wanted = total.slots if total.slots is not None else running or DEFAULT_SLOTS
        if wanted <= running or not self._children[Part.COORDINATOR]:
            return None
        env |= {
            "WAVELEASE_DRAIN_GRACE": "0",  # Someone at a terminal is waiting for it to stop.
            "WAVELEASE_URL": self._state.url,
        }
        command = programs.python("workers.agent", wanted - running, "--local", DEFAULT_QUEUE)
        return Child(command, env, log, slots=wanted - running)

    def _stop_all_but(self, wanted: set[Part]) -> None:
        """Workers go first and together, while the coordinator can still take their reports."""
        for group in ([Part.FLOWER, Part.WORKER, Part.POLICY], [Part.COORDINATOR], [Part.REDIS]):
            ending = [child for part in set(group) - wanted for child in self._children[part]]
            for child in ending:
                child.terminate()
            for child in ending:
                child.wait()
            self._children |= {part: [] for part in set(group) - wanted}

    def _publish(self) -> None:
        known = self._state.processes
        self._state.processes = {}
        for child in (child for children in self._children.values() for child in children):
            if child.process:
                with suppress(psutil.Error):
                    pid = child.process.pid
                    self._state.processes[pid] = known.get(pid) or psutil.Process(pid).create_time()
        self._state.workers = [c.process.pid for c in self._children[Part.WORKER] if c.process]
        self._state.ended = dict(c.ended for c in self._children[Part.WORKER] if c.ended)
        if self._state != self._written:
            self._home.write_state(self._state)
            self._written = self._state.model_copy(deep=True)

    def _end_strays(self) -> None:
        """End what a keeper that was killed has left. The start time tells a reused id apart."""
        for pid, started in self._home.read_state().processes.items():
            with suppress(psutil.Error):
                if (process := psutil.Process(pid)).create_time() == started:
                    process.kill()


if __name__ == "__main__":
    Keeper(Settings.load()).run()
