"""A queued workflow for each task, which enqueues those that follow: DATABASE_URL POLL FIFO.

Dependencies are counted off in memory. That spares DBOS a durable join, and a second poll.
"""

import sys
import threading
from collections import Counter

from dbos import DBOS

from benchmarks.peers import work

SLOTS = 8
_met, _counting = Counter[tuple[str, str]](), threading.Lock()


@DBOS.step()
def do(file: str, name: str) -> list[str]:
    work.task(file, name)
    followers = work.followers(file)[name]
    with _counting:
        _met.update((file, follower) for follower in followers)
        return [one for one in followers if _met[file, one] == len(work.graph(file)[one])]


@DBOS.workflow()
def task(file: str, name: str) -> None:
    for ready in do(file, name):
        DBOS.enqueue_workflow("tasks", task, file, ready)


def main(database_url: str, poll: str, fifo: str) -> None:
    DBOS(config={"name": "bench", "system_database_url": database_url, "log_level": "WARNING"})
    DBOS.launch()
    DBOS.register_queue("tasks", worker_concurrency=SLOTS, polling_interval_sec=float(poll))
    for file in work.orders(fifo):
        for first in work.followers(file)[None]:
            DBOS.enqueue_workflow("tasks", task, file, first)


if __name__ == "__main__":
    main(*sys.argv[1:])
