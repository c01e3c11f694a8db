import gc
import os
import re
import subprocess
import zlib
from collections import defaultdict
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest
from hypothesis import HealthCheck, settings

from coordinator.app import create_backend
from tests.coordinator.features.delivery.forges.shop import ShopOnForge
from tests.support.databases import PostgresCopy, SqliteCopy
from tests.support.desk import Desk
from tests.support.fleet import NO_HARNESSES, Fleet, kill
from tests.support.forges.gitea import Gitea, GiteaServer
from tests.support.forges.github.server import GitHub
from tests.support.guarantees import check_guarantees
from tests.support.repos import ENV, Repo
from tests.support.served import Served
from tests.support.servers import CACHE, PostgresServer, RedisServer, fast_folder, or_skip
from tests.support.shell import InProcess, Shell
from tests.support.waiting import Gates, until
from wavelease import WaveleaseError
from wavelease.git.credentials import as_variables
from wavelease.local import programs
from wavelease.local.ports import free_port, listening
from wavelease.settings import Settings

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")

for name in [name for name in os.environ if name.startswith("WAVELEASE_")]:
    if name != "WAVELEASE_CACHE":
        del os.environ[name]
os.environ["WAVELEASE_HARNESSES"] = NO_HARNESSES
os.environ.setdefault("PYTEST_DEBUG_TEMPROOT", str(fast_folder()))  # Where `tmp_path` is.

DATABASES = ["sqlite", pytest.param("postgresql", marks=pytest.mark.twin)]


def pytest_addoption(parser):
    parser.addoption("--every-variant", action="store_true", help="See docs/development.md.")


def _one_of_each(items):
    """Of those that differ only in their database, CLI or forge. Their name decides which."""
    alike = defaultdict(list)
    for item in items:
        name, _, variant = item.nodeid.partition("[")
        databases = "|sqlite|postgresql" * ("desk" in item.fixturenames)
        if not item.get_closest_marker("every_variant"):
            variant = re.sub(rf"\b(claude|codex|opencode|gitea|github{databases})\b", "", variant)
        alike[name + variant].append(item)
    return [found[zlib.crc32(key.encode()) % len(found)] for key, found in alike.items()]


def pytest_collection_modifyitems(config, items):
    """Even idle, the shared fleet takes a tenth of a core, so it is started as late as can be.

    The drills are the longest, and at the end they would run with the other processes idle.
    """
    items[:] = [
        item
        for item in items
        if not (item.get_closest_marker("one_database") and item.get_closest_marker("twin"))
    ]
    if not (config.option.every_variant or config.option.markexpr or config.option.keyword):
        items[:] = _one_of_each(i for i in items if not i.get_closest_marker("another_variant"))
    items.sort(
        key=lambda item: ("_shared_fleet" in item.fixturenames, "drill" not in item.fixturenames)
    )


def pytest_collection_finish():
    gc.freeze()  # Or each full collection would go through all that the tests import.
    gc.set_threshold(50_000)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome, report.longrepr = "failed", f"in CI a skip is a failure: {report.longrepr}"
    return report


@pytest.fixture(scope="session")
def postgres():
    server = PostgresServer()
    yield server
    server.close()


@pytest.fixture(scope="session")
def _redis_server():
    server = RedisServer()
    yield server
    server.close()


@pytest.fixture
def redis(_redis_server):
    _redis_server.client.flushall()
    return _redis_server


@pytest.fixture(params=DATABASES)
def database_url(request, tmp_path):
    if request.param == "sqlite":
        return f"sqlite:///{tmp_path}/wavelease.db"
    return request.getfixturevalue("postgres").new_database()


@pytest.fixture(scope="session")
def _sqlite():
    with TemporaryDirectory(prefix="wl-sqlite-", dir=fast_folder()) as folder:
        yield SqliteCopy(Path(folder))


@pytest.fixture(scope="session")
def _postgresql(postgres):
    return PostgresCopy(postgres)


@pytest.fixture(params=DATABASES)
def desk(request, redis, tmp_path):
    copy = request.getfixturevalue(f"_{request.param}")
    settings = {"redis_url": redis.url, "local_repos": True, "home": tmp_path / "home"}
    backend = create_backend(Settings(database_url=copy.url, **settings))
    backend.database = copy.afresh()
    yield Desk(backend, redis)
    try:
        check_guarantees(backend.database)
    finally:
        backend.close()


@pytest.fixture
def served(desk, tmp_path):
    served = Served(desk, tmp_path)
    yield served
    served.close()


@pytest.fixture
def repo(tmp_path):
    return Repo.create(tmp_path / "repo")


@pytest.fixture
def tallies(tmp_path):
    """A folder in which agents can write, as it is a temporary one with nothing hidden in it."""
    (folder := tmp_path / "tallies").mkdir()
    return folder


@pytest.fixture
def gates(tmp_path):
    return Gates(tmp_path / "gates")


@pytest.fixture
def new_fleet(tmp_path, request):
    """Makes a fleet for this test alone, to break as it likes."""
    fleets = []

    def make(database_url=None, **options):
        database_url = database_url or request.getfixturevalue("_postgresql").another()
        fleets.append(Fleet(tmp_path, database_url, **options))
        return fleets[-1]

    yield make
    for fleet in fleets:
        fleet.close()
        fleet.print_logs()
        fleet.check()


@pytest.fixture(scope="session")
def _shared_fleet(tmp_path_factory, postgres):
    fleet = Fleet(tmp_path_factory.mktemp("fleet"), postgres.new_database(), secrets="API_KEY")
    fleet.env |= {"API_KEY": "s3cret-value", "UNLISTED": "private"}
    try:
        yield fleet.start(slots=6)
    finally:
        fleet.close()


@pytest.fixture
def fleet(_shared_fleet):
    """A healthy fleet on PostgreSQL, which tests share."""
    yield _shared_fleet
    for run in _shared_fleet.client.runs(status=["running", "paused"]).items:
        with suppress(WaveleaseError):  # It may just have ended.
            _shared_fleet.client.cancel(run.run_id)
        _shared_fleet.settle(run.run_id)
    _shared_fleet.print_logs()
    _shared_fleet.check()


@pytest.fixture
def git_daemon():
    """Serves a repository over git's own protocol, on loopback. Returns its URL."""
    daemons = []

    def serve(repo):
        port = free_port()
        repo.git("config", "uploadpack.allowFilter", "true")
        options = ["--reuseaddr", "--listen=127.0.0.1", f"--port={port}"]
        options += ["--export-all", f"--base-path={repo}"]
        program = Path(repo.git("--exec-path"), "git-daemon")
        daemons.append(subprocess.Popen([program, *options], env=ENV, stderr=subprocess.DEVNULL))
        until(lambda: listening(port))
        return f"git://127.0.0.1:{port}/.git"

    yield serve
    for daemon in daemons:
        kill(daemon)


@pytest.fixture
def shell(tmp_path):
    or_skip(lambda: programs.redis_server(CACHE))
    shell = Shell(tmp_path)
    yield shell
    shell.close()
    for log in tmp_path.glob("home/logs/*.log"):
        print(f"--- {log.name}\n{log.read_text()[-2000:]}")


@pytest.fixture
def cli(tmp_path, capsys):
    return InProcess(tmp_path, capsys)


@pytest.fixture(scope="session")
def gitea_server(tmp_path_factory):
    server = GiteaServer(tmp_path_factory.mktemp("gitea"))
    yield server
    server.close()


@pytest.fixture
def gitea(gitea_server, repo):
    return Gitea(gitea_server, repo)


@pytest.fixture
def github(repo, tmp_path):
    server = GitHub(tmp_path / "github", repo)
    yield server
    server.close()


@pytest.fixture(params=["gitea", "github"])
def forge(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def shop_on(desk, repo, tmp_path, monkeypatch):
    def make(forge):
        for name, value in as_variables(forge.logins, os.environ).items():
            monkeypatch.setenv(name, value)
        return ShopOnForge(desk, forge, repo, tmp_path / "mirrors")

    return make
