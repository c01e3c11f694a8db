"""Real Redis and PostgreSQL servers, started for the tests and fetched if need be."""

import shutil
import subprocess
import tempfile
import uuid
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from urllib.parse import urlsplit

import psycopg
import pytest
from redis import Redis

from tests.support.waiting import until
from wavelease.errors import WaveleaseError
from wavelease.local import parts, programs
from wavelease.local.postgres import Postgres
from wavelease.settings import Settings

CACHE = Settings().cache


def or_skip(fetch):
    try:
        return fetch()
    except WaveleaseError as error:
        pytest.skip(str(error))


def fast_folder():
    """Memory, where there is plenty of it: most tests make a database and repositories."""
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
        self._folder = Path(tempfile.mkdtemp(prefix="wl-postgres-", dir=fast_folder()))
        server = or_skip(lambda: Postgres(self._folder, CACHE))
        quietly = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        self._process = subprocess.Popen(server.command, **quietly, **server.as_its_user)
        until(server.answers)
        self._url = server.url
        self._admin = psycopg.connect(server.url(), autocommit=True)

    def new_database(self, like="/template1", replacing=None):
        """Empty, or a copy of the one at the URL `like`."""
        template = urlsplit(like).path.lstrip("/")
        name = urlsplit(replacing).path.lstrip("/") if replacing else f"test_{uuid.uuid4().hex}"
        if replacing:
            self._admin.execute(f"DROP DATABASE {name} WITH (FORCE)")
        self._admin.execute(f"CREATE DATABASE {name} TEMPLATE {template} STRATEGY file_copy")
        return self._url(name)

    def close(self):
        self._admin.close()
        self._process.send_signal(3)  # SIGQUIT: an immediate shutdown.
        self._process.wait()
        shutil.rmtree(self._folder)


def tool(package):
    """The folder of a package's programs. Playwright may have this thread's event loop."""
    with ThreadPoolExecutor(1) as apart:
        return or_skip(apart.submit(programs.fetch, package, CACHE / package).result)


def bubblewrap():
    folder = tool("bubblewrap")
    probe = [folder / "bwrap", "--unshare-user", "--unshare-pid", "--ro-bind", "/", "/", "true"]
    if (tried := subprocess.run(probe, capture_output=True, text=True)).returncode:
        pytest.skip(f"this system does not allow bubblewrap: {tried.stderr}")
    return folder
