"""Connects to Redis so that no call can hang."""

from collections.abc import Iterator
from contextlib import contextmanager

from kombu.exceptions import KombuError
from redis import Redis, RedisError
from redis.backoff import NoBackoff
from redis.retry import Retry

TIMEOUT = 3.0


class BrokerError(Exception):
    """Redis did not answer, or refused. The command may have taken effect all the same."""


def connect(url: str) -> Redis:
    return Redis.from_url(
        url,
        socket_timeout=TIMEOUT,
        socket_connect_timeout=TIMEOUT,
        # One more try gets past a pooled connection that a restart has closed.
        retry=Retry(NoBackoff(), 1),
    )


@contextmanager
def reaching_redis() -> Iterator[None]:
    try:
        yield
    except (RedisError, KombuError, OSError) as error:
        raise BrokerError(str(error)) from error
