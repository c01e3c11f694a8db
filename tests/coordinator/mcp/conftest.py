import pytest

from tests.support.fleet import kill
from tests.support.mcp import Door, over_http, over_stdio
from wavelease.local.ports import free_port


class Replica:
    """A second coordinator beside the shared fleet's own."""

    def __init__(self, fleet):
        self._fleet = fleet
        self.port = free_port()
        self.process = fleet.start_coordinator(self.port)

    def restart(self):
        kill(self.process)
        self.process = self._fleet.start_coordinator(self.port)


@pytest.fixture(scope="package")
def replica(_shared_fleet):
    replica = Replica(_shared_fleet)
    yield replica
    kill(replica.process)


@pytest.fixture
def transport():
    return "http"


@pytest.fixture
def connect(fleet, replica, repo, transport):
    """Opens a door from `repo`. The same `user` is the same caller each time."""
    doors, tokens = [], {}

    def connect(role="coordinator", user="first", kind=None, folder=repo):
        for_role = "director" if role == "director" else "service"
        kind = kind or ("human" if transport == "stdio" else for_role)
        token = tokens[user, kind] = tokens.get((user, kind)) or fleet.new_token(kind)
        if transport == "stdio":
            own = {"WAVELEASE_URL": f"http://127.0.0.1:{replica.port}", "WAVELEASE_TOKEN": token}
            doors.append(Door(over_stdio(role, fleet.env | own, folder)))
        else:
            ports = [replica.port, fleet.port] if transport == "alternating" else [replica.port]
            doors.append(Door(over_http(role, token, ports, folder)))
        return doors[-1]

    yield connect
    for door in doors:
        door.close()
