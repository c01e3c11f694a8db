"""Bare Celery, with each task publishing those that follow: REDIS_URL FIFO. Nothing is durable."""

import sys
import threading

from celery import Celery
from redis import Redis

from benchmarks.peers import work

SLOTS = 8


def main(redis_url: str, fifo: str) -> None:
    app = Celery(broker=redis_url.replace("unix://", "redis+socket://"))
    redis = Redis.from_url(redis_url)

    @app.task(name="task", ignore_result=True)
    def task(file: str, name: str) -> None:
        work.task(file, name)
        for follower in work.followers(file)[name]:
            needs = len(work.graph(file)[follower])
            if needs == 1 or redis.hincrby(file, follower) == needs:
                task.delay(file, follower)

    def take_orders() -> None:
        for file in work.orders(fifo):
            for first in work.followers(file)[None]:
                task.delay(file, first)

    threading.Thread(target=take_orders, daemon=True).start()
    quiet = {"without_gossip": True, "without_mingle": True, "quiet": True}
    app.Worker(pool_cls="threads", concurrency=SLOTS, prefetch_multiplier=0, **quiet).start()


if __name__ == "__main__":
    main(*sys.argv[1:])
