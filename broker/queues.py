"""Queue names, messages, and publishing them."""

import json
from collections.abc import Iterable
from dataclasses import dataclass

from redis import Redis

from broker.app import create_app
from broker.connection import reaching_redis

LANDING_QUEUE = "landing"
POLICY_QUEUE = "policy"


def agent_queue(tenant: str, name: str) -> str:
    return f"agents.{tenant}.{name}"


def attempt_task(role: str) -> str:
    """Celery task names are kept few, because Flower keeps metrics for each."""
    return f"attempt.{role}"


def job_task(kind: str) -> str:
    return f"job.{kind}"


@dataclass(frozen=True)
class Message:
    """A hint that a row in SQL wants attention."""

    id: str
    queue: str
    task: str
    subject: str
    """The row's id: all that the receiver is given."""
    label: str
    """What Flower shows, and searches."""


class Queues:
    def __init__(self, redis: Redis, redis_url: str) -> None:
        self._redis = redis
        self._app = create_app(redis_url)
        # A publisher holds up a request, so it gives up at once where a worker would keep trying.
        options = self._app.conf.broker_transport_options
        self._app.conf.broker_transport_options = {**options, "max_retries": 0}

    def publish(self, *messages: Message) -> None:
        with reaching_redis(), self._app.producer_or_acquire() as producer, producer.batch():
            for message in messages:
                self._app.send_task(
                    message.task,
                    (message.subject,),
                    task_id=message.id,
                    queue=message.queue,
                    argsrepr=message.label,
                    ignore_result=True,
                    retry=False,
                    producer=producer,
                )

    def message_ids(self, queues: Iterable[str]) -> set[str]:
        """The messages that are still waiting for a worker."""
        with reaching_redis():
            bodies = [body for queue in queues for body in self._redis.lrange(queue, 0, -1)]
        return {json.loads(body).get("headers", {}).get("id") for body in bodies}

    def show_failure(self, message_id: str, reason: str) -> None:
        """Tell Flower of a failure that the message's own worker could not know or report."""
        with reaching_redis(), self._app.events.default_dispatcher() as events:
            events.send("task-failed", uuid=message_id, exception=reason, traceback="")

    def show_success(self, message_id: str, result: str, seconds: float) -> None:
        with reaching_redis(), self._app.events.default_dispatcher() as events:
            events.send("task-succeeded", uuid=message_id, result=repr(result), runtime=seconds)

    def close(self) -> None:
        self._app.close()
