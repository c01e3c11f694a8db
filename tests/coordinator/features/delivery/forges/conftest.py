import os

import pytest

from tests.coordinator.features.delivery.forges.shop import ShopOnForge
from wavelease.git.credentials import as_variables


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


@pytest.fixture
def shop(shop_on, forge):
    return shop_on(forge)
