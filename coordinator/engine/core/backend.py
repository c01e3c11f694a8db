"""The connections and the features that every operation works with."""

from collections.abc import Iterable

from broker.connection import BrokerError, connect, reaching_redis
from broker.leases import Leases
from broker.queues import Queues
from coordinator.batches import Batches
from coordinator.engine.core.hooks import Feature
from coordinator.store.connections import Connections
from coordinator.store.database import clock
from coordinator.store.storage import Storage
from wavelease.errors import Code, WaveleaseError
from wavelease.settings import Settings


class Backend(Connections):
    def __init__(self, settings: Settings, features: Iterable[type[Feature]]) -> None:
        super().__init__(settings)
        self.features = [make(self) for make in features]
        self.kinds = {kind.name: kind for feature in self.features for kind in feature.kinds}
        try:
            self._redis = connect(settings.redis)
        except ValueError as error:
            raise WaveleaseError(Code.INVALID_SETTINGS, f"WAVELEASE_REDIS_URL: {error}") from None
        self.leases = Leases(self._redis)
        self.queues = Queues(self._redis, settings.redis)
        self.storage = Storage(settings)
        self.changes = Batches(threads=8)
        # Apart, as a change may wait for a lock or for Redis, and a heartbeat must not.
        self.heartbeats = Batches(threads=1, pause=0.02)

    def check(self) -> None:
        """Raises unless both the database and Redis answer."""
        with self.database.read() as session:
            session.connection()
            clock(session)
        try:
            with reaching_redis():
                self._redis.ping()
        except BrokerError as error:
            raise redis_unavailable(error) from error

    def close(self) -> None:
        self.changes.close()
        self.heartbeats.close()
        self.queues.close()
        self._redis.close()
        self.database.close()


def redis_unavailable(error: BrokerError) -> WaveleaseError:
    return WaveleaseError(Code.UNAVAILABLE, f"Redis is not available: {error}")
