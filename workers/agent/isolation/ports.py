"""Gives each attempt a number and ten ports that no other live attempt on its host has."""

import socket
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from wavelease.api.report import Outcome
from workers.agent.ending import Ending

PORTS_EACH = 10
# Below the range from which systems choose a port for whoever asks for any.
FIRST_PORT, END_OF_PORTS = 20_000, 32_768


@dataclass(frozen=True)
class Ports:
    slot: int
    first: int

    @property
    def all(self) -> range:
        return range(self.first, self.first + PORTS_EACH)


@contextmanager
def claim_ports() -> Iterator[Ports]:
    """The claim is a socket on the next port, so it binds every user and ends with the process."""
    starts = range(FIRST_PORT, END_OF_PORTS - PORTS_EACH, PORTS_EACH + 1)
    for ports in (Ports(slot, first) for slot, first in enumerate(starts, 1)):
        with socket.socket(type=socket.SOCK_DGRAM) as claim:
            if _binds(claim, ports.all.stop) and all(map(_is_free, ports.all)):
                yield ports
                return
    raise Ending(Outcome.DEFERRED, f"the worker's host has no free ports from {FIRST_PORT} up")


def _is_free(port: int) -> bool:
    with socket.socket() as probe:
        probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        return _binds(probe, port)


def _binds(one: socket.socket, port: int) -> bool:
    try:
        one.bind(("127.0.0.1", port))
    except OSError:
        return False
    return True
