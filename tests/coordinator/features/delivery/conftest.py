import pytest

from tests.coordinator.features.delivery.gitea import Gitea, GiteaServer
from tests.coordinator.features.delivery.shop import Shop
from tests.coordinator.features.delivery.stand_in.server import GitHub


@pytest.fixture
def remote(repo, tmp_path):
    return repo.clone(tmp_path / "shop.git", "--bare")


@pytest.fixture
def shop(desk, remote, tmp_path):
    return Shop(desk, remote, tmp_path / "mirrors")


@pytest.fixture(scope="session")
def _gitea_server(tmp_path_factory):
    server = GiteaServer(tmp_path_factory.mktemp("gitea"))
    yield server
    server.close()


@pytest.fixture
def gitea(_gitea_server, repo):
    return Gitea(_gitea_server, repo)


@pytest.fixture
def github(repo, tmp_path):
    server = GitHub(tmp_path / "github", repo)
    yield server
    server.close()
