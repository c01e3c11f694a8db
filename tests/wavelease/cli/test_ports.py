"""Servers of the drill and of the tests start some time after their ports were chosen."""

import sys

import pytest

from wavelease.local.ports import free_port, listen, listening


@pytest.mark.skipif(sys.platform != "linux", reason="other systems make no such promise")
def test_a_free_port_is_not_given_out_again_before_its_server_starts():
    ports = [free_port() for _ in range(500)]
    assert len(set(ports)) == len(ports)


def test_a_server_can_take_a_free_port():
    port = free_port()
    assert not listening(port)
    with listen("127.0.0.1", port):
        assert listening(port)
