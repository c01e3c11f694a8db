import pytest


@pytest.fixture
def shop(shop_on, forge):
    return shop_on(forge)
