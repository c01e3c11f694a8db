"""A Celery worker on our pool, in a process of its own."""

import subprocess
import sys
from contextlib import closing

import pytest

from broker.queues import Message, Queues
from tests.support.fleet import kill
from tests.support.servers import RedisServer
from tests.support.waiting import until

WORKER = """
import functools, os, pathlib, signal, sys, time
from kombu.asynchronous import get_event_loop
from broker.app import create_app
from broker.pool import run_worker

def fail(redis_pid):
    if redis_pid:
        os.kill(redis_pid, signal.SIGKILL)
        time.sleep(0.1)
    raise AssertionError("a fault in the broker's client")  # A timer would swallow any other.

app, hub = create_app(sys.argv[1]), functools.cache(get_event_loop)

@app.task(name="touch")
def touch(file):
    if file.endswith("first"):
        hub().call_later(0.1, fail, int(sys.argv[2]))
    pathlib.Path(file).touch()

# Celery holds this one unacknowledged, as it holds each message for a moment.
touch.apply_async(["never"], queue="policy", countdown=3600)
sys.exit(run_worker(app, "worker", lambda: ["policy"], 1))
"""


@pytest.mark.parametrize("loses_redis", [False, True])
def test_trouble_in_the_consumer_does_not_end_the_worker(tmp_path, loses_redis):
    def handles(file):
        assert worker.poll() is None
        if not redis.client.llen("policy"):  # A consumer that starts afresh may drop a message.
            queues.publish(Message(file.name, "policy", "touch", str(file), ""))
        return file.exists()

    with closing(RedisServer()) as redis, closing(Queues(redis.client, redis.url)) as queues:
        pid = str(redis.client.info()["process_id"] * loses_redis)
        worker = subprocess.Popen(
            [sys.executable, "-c", WORKER, redis.url, pid], stderr=subprocess.PIPE
        )
        try:
            until(lambda: redis.client.hlen("unacked"))
            queues.publish(Message("first", "policy", "touch", str(tmp_path / "first"), ""))
            assert any(b"Connection to broker lost" in line for line in worker.stderr)
            if loses_redis:
                assert any(b"Cannot connect" in line for line in worker.stderr)
                redis.kill()
                redis.start()
            until(lambda: handles(tmp_path / "second"))
        finally:
            kill(worker)
