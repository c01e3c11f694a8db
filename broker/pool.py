"""Celery's thread pool, fitted to tasks that supervise long-lived processes."""

import os
import socket
import warnings
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any

from celery import Celery, bootsteps
from celery.concurrency.thread import TaskPool


def worker_name() -> str:
    return f"{socket.gethostname().partition('.')[0]}-{os.getpid()}"


def run_worker(
    app: Celery,
    name: str,
    queues: Callable[[], Sequence[str]],
    slots: int,
    capacity: Callable[[], int] | None = None,
) -> int:
    """Serve `queues`, which may change, until this process is told to stop. Returns its status.

    `capacity` says how many tasks it may run now, up to twice `slots`.
    """

    class Pool(TaskPool):
        def __init__(self, *args: Any, **kwargs: Any) -> None:
            super().__init__(*args, **kwargs)
            self.executor = ThreadPoolExecutor(2 * slots)

        @property
        def num_processes(self) -> int:
            # The consumer takes a message only while fewer tasks than this are running.
            return capacity() if capacity else slots

        def on_apply(self, *args: Any, **kwargs: Any) -> Any:
            super().on_apply(*args, **kwargs).f.add_done_callback(wake_consumer)

        def terminate_job(self, pid: int, signal: int | None = None) -> None:
            """A thread cannot be killed. Tasks stop themselves, on the `task_revoked` signal."""

    def wake_consumer(_: object) -> None:
        """Without this, a full worker notices a free slot only at its next poll, a second later."""
        hub: Any = worker.hub  # Not kombu's current one, which it forgets when it reconnects.
        hub.call_soon(lambda: None)

    served = set(queues())

    def follow_queues(consumer: Any) -> None:
        if (wanted := set(queues())) != served and consumer.task_consumer:
            for queue in wanted - served:
                consumer.add_task_queue(queue)
            for queue in served - wanted:
                consumer.cancel_task_queue(queue)
            served.symmetric_difference_update(wanted ^ served)

    class FollowQueues(bootsteps.StartStopStep):
        requires = ("celery.worker.consumer.tasks:Tasks",)
        timer: Any = None

        def start(self, consumer: Any) -> None:
            self.timer = consumer.timer.call_repeatedly(0.25, follow_queues, (consumer,))

        def stop(self, consumer: Any) -> None:
            if self.timer:
                self.timer.cancel()

    app.steps["consumer"].update([FollowQueues, _Reconnect])
    warnings.filterwarnings("ignore", message=".*superuser privileges")
    worker = app.Worker(
        hostname=name,
        queues=list(served),
        pool_cls=Pool,
        concurrency=slots,
        without_gossip=True,
        without_mingle=True,
        quiet=True,
    )
    worker.start()
    return int(worker.exitcode or 0)


class _Reconnect(bootsteps.Step):
    """Any error in the consumer starts it afresh. By default most end the worker, and its work."""

    def __init__(self, consumer: Any, **_: object) -> None:
        consumer.channel_errors += (Exception,)
        # It closes a lost connection twice, which fails if a message was not yet acknowledged.
        tidy_up = consumer.on_connection_error_after_connected

        def tidy_what_can_be(error: Exception) -> None:
            with suppress(AttributeError):
                tidy_up(error)

        consumer.on_connection_error_after_connected = tidy_what_can_be
