"""Real Redis and PostgreSQL servers, started for the tests and fetched if need be."""

import os
import shutil
import subprocess
import tempfile
import uuid
from pathlib import Path
from urllib.parse import urlsplit

import psycopg
import pytest
from redis import Redis

from tests.support.waiting import until
from wavelease.errors import WaveleaseError
from wavelease.local import parts, programs
from wavelease.settings import Settings

CACHE = Settings().cache
# PostgreSQL refuses to run as root, and the user that it runs as cannot see into root's home.
AS_ROOT = os.geteuid() == 0
POSTGRES_USER = {"user": 65534, "group": 65534, "extra_groups": []} if AS_ROOT else {}
POSTGRES_PREFIX = (Path("/var/tmp/wavelease-tests") if AS_ROOT else CACHE) / "postgresql"


def or_skip(fetch):
    try:
        return fetch()
    except WaveleaseError as error:
        pytest.skip(str(error))


def _fast_folder():
    """Memory, where there is plenty of it: each test makes a database."""
    memory = Path("/dev/shm")
    return memory if memory.is_dir() and shutil.disk_usage(memory).free > 8 * 2**30 else "/tmp"


class RedisServer:
    def __init__(self):
        self._folder = Path(tempfile.mkdtemp(prefix="wl-redis-", dir="/tmp"))
        self._socket = self._folder / "redis.sock"
        self.url = f"unix://{self._socket}"
        self.client = Redis.from_url(self.url)
        self.start()

    def start(self):
        command = or_skip(lambda: parts.redis_command(CACHE, self._socket))
        self.process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
        until(lambda: parts.accepts(self._socket))

    def kill(self):
        self.process.kill()
        self.process.wait()

    def close(self):
        self.kill()
        shutil.rmtree(self._folder)


class PostgresServer:
    def __init__(self):
        programs_folder = or_skip(lambda: programs.fetch("postgresql>=15", POSTGRES_PREFIX))
        self._folder = Path(tempfile.mkdtemp(prefix="wl-postgres-", dir=_fast_folder()))
        if AS_ROOT:
            os.chown(self._folder, 65534, 65534)
        data = self._folder / "data"
        quietly = {"stdout": subprocess.DEVNULL, "cwd": self._folder, **POSTGRES_USER}
        init = ["--no-sync", "--auth=trust", "--username=test", "--encoding=UTF8", "--no-locale"]
        subprocess.run([programs_folder / "initdb", *init, data], check=True, **quietly)
        options = ["-D", data, "-k", self._folder, "-h", "", "-F", "-c", "max_connections=200"]
        self._process = subprocess.Popen(
            [programs_folder / "postgres", *options], stderr=subprocess.DEVNULL, **quietly
        )
        self._admin = until(self._connect)

    def _connect(self):
        try:
            return psycopg.connect(self._url("postgres"), autocommit=True)
        except psycopg.OperationalError:
            return None

    def _url(self, name):
        return f"postgresql://test@/{name}?host={self._folder}"

    def new_database(self, like=None):
        """Empty, or a copy of the one at the URL `like`."""
        name = f"test_{uuid.uuid4().hex}"
        template = urlsplit(like).path.lstrip("/") if like else "template1"
        self._admin.execute(f"CREATE DATABASE {name} TEMPLATE {template} STRATEGY file_copy")
        return self._url(name)

    def close(self):
        self._admin.close()
        self._process.send_signal(3)  # SIGQUIT: an immediate shutdown.
        self._process.wait()
        shutil.rmtree(self._folder)
