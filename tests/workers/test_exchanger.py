"""How a worker's slots share their calls to the coordinator."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.waiting import until
from wavelease.api.exchange import Exchanged, Refusal
from wavelease.errors import Code, WaveleaseError
from workers.agent.link.exchanger import Exchanger


class Coordinator:
    """It answers each heartbeat with itself."""

    def __init__(self):
        self.calls, self.thawed = [], threading.Event()

    def __call__(self, sent):
        self.calls.append(sent.heartbeats)
        if "slow" in sent.heartbeats:
            self.thawed.wait()
        if "malformed" in sent.heartbeats:
            raise WaveleaseError(Code.INVALID_REQUEST, "malformed")
        unknown = Refusal(code=Code.NOT_FOUND, message="unknown")
        replies = [unknown if one == "unknown" else one for one in sent.heartbeats]
        return Exchanged.model_construct(claims=[], heartbeats=replies, finishes=[])


def in_one_call(exchanger, *bodies):
    """The others linger until the last is sent."""
    with ThreadPoolExecutor(len(bodies)) as pool:
        sent = [pool.submit(exchanger.send, "heartbeats", one, linger=60) for one in bodies[:-1]]
        until(lambda: len(exchanger._waiting) == len(sent))
        sent.append(pool.submit(exchanger.send, "heartbeats", bodies[-1]))
    return [str(one.exception() or one.result()) for one in sent]


def test_requests_that_wait_together_share_a_call_and_each_gets_its_own_reply():
    bodies = [f"beat {n}" for n in range(20)]

    assert in_one_call(Exchanger(coordinator := Coordinator()), *bodies) == bodies
    assert len(coordinator.calls) == 1


@pytest.mark.parametrize("bad", ["malformed", "unknown"])
def test_a_bad_request_fails_alone(bad):
    assert in_one_call(Exchanger(Coordinator()), "one", bad, "two") == ["one", bad, "two"]


def test_a_slow_call_holds_up_no_later_request():
    exchanger = Exchanger(coordinator := Coordinator())
    with ThreadPoolExecutor() as pool:
        slow = pool.submit(exchanger.send, "heartbeats", "slow")
        until(lambda: coordinator.calls)

        assert exchanger.send("heartbeats", "quick") == "quick"
        coordinator.thawed.set()
    assert slow.result() == "slow"
