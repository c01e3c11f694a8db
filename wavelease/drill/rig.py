"""The drill's private fleet. It listens on loopback, and has settings of its own."""

import os
import secrets
import shutil
import signal
import tempfile
from functools import partial
from pathlib import Path
from typing import Any

from redis import Redis

from wavelease.client import Client
from wavelease.drill.agent import LOGINS, SECRET
from wavelease.drill.balancer import Balancer
from wavelease.drill.bystanders import Bystanders
from wavelease.drill.deliveries import Deliveries
from wavelease.drill.part import Part
from wavelease.drill.provider import Provider
from wavelease.drill.small_disk import SmallDisk
from wavelease.drill.workload import FILES
from wavelease.git.git import Git
from wavelease.local import parts
from wavelease.local.ports import free_port, listening
from wavelease.local.postgres import Postgres
from wavelease.local.programs import python
from wavelease.settings import Settings

LOST_AFTER = 6.0
_SETTINGS = {
    "lost_after": LOST_AFTER,
    "save_every": "0.5s",
    "drain_grace": "1s",
    "min_free_mb": 0,
    "adaptive": False,  # The drill itself is what loads the machine.
    "delivery_poll": "5s",
    "harnesses": '{"claude": null, "codex": null}',
}
_COORDINATORS, _POLICY_WORKERS, _WORKERS, _SLOTS = 2, 2, 3, 3

# Once the drill has set its trap, this holds the next landing's push between commit and reply.
_HOOK = """#!/bin/sh
[ "$1" = committed ] && [ -e trap ] && grep -v '^00000000' | grep -q ' refs/heads/' || exit 0
mv trap springing 2>/dev/null || exit 0
echo $PPID > springing && mv springing sprung
while [ -e sprung ]; do sleep 0.05; done
"""
_SPOILER = """#!/bin/sh
if [ -e refuse ] && grep -q wavelease/landed/; then touch met; exit 1; fi
while [ -e hang ]; do touch met; sleep 0.2; done
"""


class Rig:
    def __init__(
        self, folder: Path, own: Settings, postgresql: bool, seed: int, small_disk: bool
    ) -> None:
        self.folder = folder
        self.repository = folder / "remote.git"
        self.records = folder / "records"
        self.token, self._worker_token = secrets.token_hex(20), secrets.token_hex(20)
        self.agents_secret = f"drill-{secrets.token_hex(16)}"
        # Apart from the rest, as a socket's path must be short.
        self.redis_folder = Path(tempfile.mkdtemp(prefix="wavelease-", dir="/tmp"))
        self._postgres_folder = Path(tempfile.mkdtemp(prefix="wavelease-", dir="/tmp"))
        self._own = own
        self._postgresql = postgresql
        self._with_small_disk = small_disk
        self._ports = [free_port() for _ in range(_COORDINATORS)]
        self._git_port = free_port()
        self._redis_url = f"unix://{self.redis_folder}/redis.sock"
        self._database_url = f"sqlite:///{folder}/wavelease.db"
        self.remote_url = f"git://127.0.0.1:{self._git_port}/remote.git"
        self.redis = Redis.from_url(self._redis_url, socket_timeout=30)
        self.balancer = Balancer(self._ports)
        self.provider = Provider(seed)
        self.small_disk: SmallDisk | None = None
        self._second = folder / "second.git"
        second_url = self.remote_url.replace(self.repository.name, self._second.name)
        self.client = Client(self.balancer.url, self.token)
        self.bystanders = Bystanders(self.client, second_url, self._second)
        self._third = folder / "third.git"
        third_url = self.remote_url.replace(self.repository.name, self._third.name)
        self.deliveries = Deliveries(self.client, third_url, self._third, folder / "passed")
        self.parts: dict[str, list[Part]] = {}

    @property
    def all_parts(self) -> list[Part]:
        return [part for kind in self.parts.values() for part in kind]

    @property
    def secrets(self) -> list[str]:
        """What no agent may be handed."""
        return [
            self.token,
            self._worker_token,
            self._redis_url,
            self._database_url,
            self.provider.key,
        ]

    def start(self) -> None:
        for name in ("logs", "records"):
            (self.folder / name).mkdir()
        for login in (self.folder / "user" / name for name in LOGINS):
            login.parent.mkdir(parents=True, exist_ok=True)
            login.write_text(self.token)
        self._make_repository()
        for add in (self._add_servers, self._add_fleet):
            started = len(self.all_parts)
            add()
            for part in self.all_parts[started:]:
                part.launch()
            for part in self.all_parts[started:]:
                part.start()

    def close(self) -> None:
        for part in reversed(self.all_parts):
            part.stop(signal.SIGQUIT if part.name.startswith("postgres") else signal.SIGKILL)
        if self.small_disk:
            self.small_disk.close()
        self.client.close()
        self.balancer.close()
        self.provider.close()
        self.redis.close()
        for folder in (self.redis_folder, self._postgres_folder):
            shutil.rmtree(folder, ignore_errors=True)

    def _make_repository(self) -> None:
        seed = self.folder / "seed"
        for name in FILES:
            (seed / name).parent.mkdir(parents=True)
            (seed / name).touch()
        plain = {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
        git = Git(seed, {**plain, **self._own.git_identity})
        git("init", "--quiet", "--initial-branch=main")
        git("add", "--all")
        git("commit", "--quiet", "--message=Empty logs")
        for repository in (self.repository, self._second, self._third):
            git("clone", "--quiet", "--bare", "--config=receive.autoGC=false", ".", repository)
        Git(self._third)("config", "core.logAllRefUpdates", "true")
        for name, script in (("reference-transaction", _HOOK), ("pre-receive", _SPOILER)):
            (hook := self.repository / "hooks" / name).write_text(script)
            hook.chmod(0o755)

    def _add_servers(self) -> None:
        socket = self.redis_folder / "redis.sock"
        redis = parts.redis_command(self._own.cache, socket)
        self._add("redis", redis, ready=partial(parts.accepts, socket))
        daemon = [f"{Git()('--exec-path')}/git-daemon", "--export-all", "--enable=receive-pack"]
        daemon += ["--reuseaddr", "--listen=127.0.0.1", f"--port={self._git_port}"]
        daemon += [f"--base-path={self.folder}", "--strict-paths"]
        daemon += [str(self.repository), str(self._second), str(self._third)]
        self._add("remote", daemon, ready=partial(listening, self._git_port))
        if self._postgresql:
            server = Postgres(self._postgres_folder, self._own.cache)
            self._database_url = server.url()
            self._add("postgres", server.command, ready=server.answers, **server.as_its_user)

    def _add_fleet(self) -> None:
        inside = {"database_url": self._database_url, "redis_url": self._redis_url}
        tokens = {"admin_token": self.token, "worker_token": self._worker_token}
        outside = {
            "url": self.balancer.url,
            "token": self._worker_token,
            "secrets": SECRET,
            "writable": f"{self.records},{self.folder / 'passed'}",
            "confine": self._own.confine,
            "redis_url": self._redis_url,
        }
        for port in self._ports:
            serve, healthy = ("serve", f"--port={port}"), partial(parts.answers, port, "/healthz")
            self._add("coordinator", python("wavelease", *serve), inside | tokens, ready=healthy)
        for _ in range(_POLICY_WORKERS):
            self._add("policy", python("wavelease", "policy"), inside)
        for _ in range(_WORKERS):
            self._add("worker", python("wavelease", "worker", f"--slots={_SLOTS}"), outside)

    def _add(
        self, kind: str, argv: list[str], settings: dict[str, str] | None = None, **options: Any
    ) -> None:
        name = f"{kind}-{len(self.parts.setdefault(kind, [])) + 1}"
        (home := self.folder / "homes" / name).mkdir(parents=True)
        ours = {**_SETTINGS, **(settings or {}), "home": home}
        if name == f"worker-{_WORKERS}" and self._with_small_disk:
            self.small_disk = SmallDisk(home)
            argv, ours["min_free_mb"] = [*self.small_disk.enter, *argv], 16
        env = {key: os.environ[key] for key in ("PATH", "PYTHONPATH") if key in os.environ}
        env |= {"HOME": str(self.folder / "user"), SECRET: self.agents_secret}
        env |= {"ANTHROPIC_BASE_URL": self.provider.url, "ANTHROPIC_API_KEY": self.provider.key}
        env |= {f"WAVELEASE_{name.upper()}": str(value) for name, value in ours.items()}
        self.parts[kind].append(Part(self.folder / "logs" / f"{name}.log", argv, env, **options))
