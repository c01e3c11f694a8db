"""Connects to Redis so that no call can hang."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from kombu.exceptions import KombuError
from redis import Redis, RedisError, Sentinel
from redis.backoff import NoBackoff
from redis.retry import Retry

from broker.address import Address

TIMEOUTS = {"socket_timeout": 3.0, "socket_connect_timeout": 3.0}


class BrokerError(Exception):
    """Redis did not answer, or refused. The command may have taken effect all the same."""


def connect(url: str) -> Redis:
    address = Address.parse(url)
    options = _reaching(address)
    options.update(username=address.username, password=address.password, db=address.db)
    if address.service:
        sentinels = Sentinel(address.hosts, sentinel_kwargs=to_sentinels(address), **options)
        master: Redis = sentinels.master_for(address.service)
        return master
    return Redis(*address.hosts[0], unix_socket_path=address.socket, **options)


def to_sentinels(address: Address) -> dict[str, Any]:
    return _reaching(address) | {"password": address.sentinel_password}


def _reaching(address: Address) -> dict[str, Any]:
    return {
        **TIMEOUTS,
        # One more try gets past a pooled connection that a restart has closed.
        "retry": Retry(NoBackoff(), 1),
        **({"ssl": True, **address.tls} if address.tls else {}),
    }


@contextmanager
def reaching_redis() -> Iterator[None]:
    try:
        yield
    except (RedisError, KombuError, OSError) as error:
        raise BrokerError(str(error)) from error
