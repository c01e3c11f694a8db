"""Which of the policy worker's jobs get a thread."""

import threading
from types import SimpleNamespace

import pytest

from tests.support.waiting import until
from workers.policy.lanes import Lanes, Turn


@pytest.fixture
def lanes():
    """All work hangs until the test ends, or sets `thawed`."""
    started, thawed = [], threading.Event()

    def work(turns):
        started.append([turn.message_id for turn in turns])
        thawed.wait()

    def add(name, host, line=None, tenant="t", run="r"):
        real.add(Turn(SimpleNamespace(tenant=tenant, run_key=run), name, host, line or name))

    real = Lanes(work, threads=8, each_host=2)
    yield SimpleNamespace(add=add, slow=real.slow, started=started, thawed=thawed)
    thawed.set()


def test_no_host_and_no_tenant_gets_all_threads(lanes):
    for number in range(50):
        lanes.add(f"a{number}", "first")
    for number in range(50):
        lanes.add(f"b{number}", f"host {number}")
    lanes.add("theirs", "first", tenant="other")

    until(lambda: len(lanes.started) >= 5)
    assert sorted(lanes.started) == [["a0"], ["a1"], ["b0"], ["b1"], ["theirs"]]
    lanes.thawed.set()
    until(lambda: len(lanes.started) == 101)


def test_a_runs_jobs_that_wait_for_one_branch_then_go_together(lanes):
    for name, run in (("a", "r"), ("b", "r"), ("x", "another"), ("c", "r")):
        lanes.add(name, "host", "branch", run=run)

    lanes.thawed.set()

    until(lambda: len(lanes.started) == 3)
    assert lanes.started == [["a"], ["b", "c"], ["x"]]


def test_one_servers_repositories_leave_room_for_anothers_and_all_that_waits_is_slow(lanes):
    for number, address in enumerate(
        ["https://down.test/", "git@down.test:", "ssh://down.test:22/"]
    ):
        lanes.add(f"a{number}", f"{address}repository-{number}")
    lanes.add("b", "https://up.test/repository")
    until(lambda: len(lanes.started) >= 3)
    assert sorted(lanes.started) == [["a0"], ["a1"], ["b"]]
    assert "a2" in [turn.message_id for turn in lanes.slow(0)]
