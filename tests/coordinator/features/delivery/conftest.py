import pytest

from tests.coordinator.features.delivery.shop import Shop


@pytest.fixture
def remote(repo, tmp_path):
    return repo.clone(tmp_path / "shop.git", "--bare")


@pytest.fixture
def shop(desk, remote, tmp_path):
    return Shop(desk, remote, tmp_path / "mirrors")
