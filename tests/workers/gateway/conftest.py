import pytest

from tests.support.scripted_model import ScriptedModel
from tests.workers.gateway.caller import Caller
from workers.agent.gateway.server import Gateway


@pytest.fixture(scope="session")
def gateway():
    return Gateway()


@pytest.fixture
def model():
    model = ScriptedModel()
    yield model
    model.close()


@pytest.fixture(params=["messages", "responses", "chat/completions"])
def api(request):
    return request.param


@pytest.fixture(params=[True, False], ids=["streamed", "whole"])
def stream(request):
    return request.param


@pytest.fixture
def caller(gateway, model):
    """Makes an attempt that has the whole of a budget to itself."""
    made = []

    def make(**options):
        made.append(Caller(gateway, model, **options))
        return made[-1]

    yield make
    for one in made:
        one.close()
