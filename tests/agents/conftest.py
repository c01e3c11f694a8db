import os

import pytest

from tests.support import agent_clis
from tests.support.agents import Agents
from tests.support.fleet import Fleet
from tests.support.scripted_model import ScriptedModel
from tests.support.servers import bubblewrap


@pytest.fixture(scope="session")
def programs():
    return agent_clis.install()


@pytest.fixture(scope="package")
def _fleet_without_workers(tmp_path_factory, postgres):
    fleet = Fleet(tmp_path_factory.mktemp("agents"), postgres.new_database(), lost_after=60)
    try:
        yield fleet.start(slots=0)
    finally:
        fleet.close()


@pytest.fixture
def model():
    model = ScriptedModel()
    yield model
    model.close()


@pytest.fixture
def agents(programs, _fleet_without_workers, model, tmp_path):
    agents = Agents(_fleet_without_workers, programs, model, tmp_path)
    yield agents
    agents.close()
    agents.fleet.check()


@pytest.fixture(params=["claude", "codex"])
def cli(request):
    return request.param


@pytest.fixture(scope="session")
def path():
    """A PATH that has bubblewrap."""
    return f"{os.environ['PATH']}:{bubblewrap()}"
