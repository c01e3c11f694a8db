"""The processes of one measurement, on a PostgreSQL and a Redis of their own."""

import os
import shutil
import signal
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from wavelease.drill.part import Part
from wavelease.local import parts
from wavelease.local.postgres import Postgres
from wavelease.settings import Settings

ROOT = Path(__file__).parents[1]
CACHE = Settings().cache


class Machine:
    def __init__(self, folder: Path, postgres_folder: Path) -> None:
        self.folder = folder
        self.parts: list[Part] = []
        self._postgres_folder = postgres_folder

    @cached_property
    def database_url(self) -> str:
        server = Postgres(self._postgres_folder, CACHE, durable=True)
        self.start("postgres", server.command, ready=server.answers, **server.as_its_user)
        return server.url()

    @cached_property
    def redis_url(self) -> str:
        socket = self.folder / "redis.sock"
        self.start(
            "redis", parts.redis_command(CACHE, socket), ready=partial(parts.accepts, socket)
        )
        return f"unix://{socket}"

    def environment(self, **settings: object) -> dict[str, str]:
        ours = {"home": self.folder / "home", "cache": CACHE, **settings}
        ours["harnesses"] = '{"claude": null, "codex": null}'
        named = {f"WAVELEASE_{name.upper()}": str(value) for name, value in ours.items()}
        return {"PATH": os.environ["PATH"], "HOME": str(self.folder), **named}

    def start(
        self, name: str, argv: list[str], env: dict[str, str] | None = None, **options: Any
    ) -> Part:
        part = Part(self.folder / f"{name}.log", argv, env or self.environment(), **options)
        self.parts.append(part)
        part.start()
        return part


@contextmanager
def fresh() -> Iterator[Machine]:
    folders = [Path(tempfile.mkdtemp(prefix="wavelease-bench-", dir="/var/tmp")) for _ in range(2)]
    machine = Machine(*folders)
    try:
        yield machine
    finally:
        for part in reversed(machine.parts):
            part.stop(signal.SIGQUIT if part.name == "postgres" else signal.SIGKILL)
        for folder in folders:
            shutil.rmtree(folder, ignore_errors=True)
