"""A Celery worker on our pool, in a process of its own."""

import subprocess
import sys

from broker.queues import Message, Queues
from tests.support.fleet import kill
from tests.support.waiting import until

WORKER = """
import functools, pathlib, sys
from kombu.asynchronous import get_event_loop
from broker.app import create_app
from broker.pool import run_worker

def break_the_consumer(file):
    pathlib.Path(file).touch()
    raise RuntimeError("a fault in the broker's client")

app = create_app(sys.argv[1])

hub = functools.cache(get_event_loop)

@app.task(name="break")
def handle(file):
    hub().call_soon(break_the_consumer, file)

sys.exit(run_worker(app, "worker", lambda: ["policy"], 1))
"""


def test_an_unforeseen_error_in_the_consumer_does_not_end_the_worker(redis, tmp_path):
    worker = subprocess.Popen([sys.executable, "-c", WORKER, redis.url])
    queues = Queues(redis.client, redis.url)

    def handles(file):
        assert worker.poll() is None
        if not redis.client.llen("policy"):  # A consumer that starts afresh may drop a message.
            queues.publish(Message(file.name, "policy", "break", str(file), ""))
        return file.exists()

    try:
        until(lambda: handles(tmp_path / "first"))
        until(lambda: handles(tmp_path / "second"))
    finally:
        queues.close()
        kill(worker)
