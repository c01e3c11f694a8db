"""Redis behind TLS, a password and Sentinel: filling up, freezing and failing over."""

from contextlib import closing

import httpx2
import pytest

from broker.connection import BrokerError, connect
from broker.queues import Message, Queues
from tests.support.desk import task
from tests.support.fleet import freeze, outcomes
from tests.support.sentinel import WatchedRedis
from tests.support.waiting import until

pytestmark = pytest.mark.slow


def test_only_a_server_that_is_trusted_gets_a_message(tmp_path):
    def publish(url):
        with closing(Queues(connect(url), url)) as queues:
            queues.publish(Message("id", "queue", "task", "subject", "label"))
            return queues.message_ids(["queue"])

    with closing(WatchedRedis(tmp_path)) as redis:
        assert publish(redis.direct_url) == {"id"}
        with pytest.raises(BrokerError, match="certificate verify failed"):
            publish(redis.direct_url.partition("?")[0])


def test_a_run_goes_on_after_redis_fills_up_freezes_and_fails_over(
    new_fleet, repo, gates, tmp_path
):
    redis = WatchedRedis(tmp_path)
    fleet = new_fleet(redis=redis).start()
    chain = [
        task(name, ["n"], after=before, run=f"{gates.hold(name)}; echo {name} >> n")
        for name, before in (("full", []), ("frozen", ["full"]), ("moved", ["frozen"]))
    ]
    run = fleet.submit(*chain, repo=repo)

    gates.reached("full")
    redis.master.config_set("maxmemory", 1)
    gates.release("full")
    until(
        lambda: "could not publish" in "".join(f.read_text() for f in tmp_path.glob("serve*.log"))
    )
    redis.master.config_set("maxmemory", 0)

    gates.reached("frozen")
    freeze(redis.process)  # For good, as when its machine has vanished.
    gates.release("frozen", "moved")
    assert httpx2.get(f"{fleet.url}/readyz", timeout=60, trust_env=False).status_code == 503
    redis.allow_failover()

    report = fleet.settle(run)
    assert [outcomes(one) for one in report.tasks] == [["succeeded"]] * 3
    assert repo.read(report.branch, "n").split() == ["full", "frozen", "moved"]
    assert [part.poll() for part in (fleet.coordinator, fleet.policy, fleet.worker)] == [None] * 3
