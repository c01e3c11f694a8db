import pytest

from tests.coordinator.features.triggers.keeper import Keeper
from workers.policy.forges import Forges


@pytest.fixture
def keeper(desk):
    return Keeper(desk, Forges([]))


@pytest.fixture
def watched(desk, forge, shop_on):
    """A keeper whose triggers watch the forge, and whose runs are delivered there."""
    forge.token = forge.issues_token
    shop = shop_on(forge)
    return Keeper(desk, Forges(desk.backend.settings.forges), shop)
