"""A worker takes only the weights that its machine has room for."""

import pytest

from tests.support.desk import task
from tests.support.fleet import kill
from wavelease.settings import Settings
from workers.agent import room


def lacks(monkeypatch, reading, is_idle=False, **settings):
    monkeypatch.setattr(room, "measure", lambda: room.Reading(*reading))
    with room.Room(Settings(**settings)).claiming(is_idle) as offer:
        return list(offer.lacks)


@pytest.mark.parametrize(
    ("reading", "is_idle", "lacking"),
    [
        ((16_000, 8_000, 0.5), False, []),
        ((16_000, 1_000, 0.5), True, ["heavy"]),
        ((16_000, 200, 0.5), False, ["medium", "heavy"]),
        ((16_000, 8_000, 3), False, ["heavy"]),
        ((16_000, 8_000, 30), True, []),
        ((2_000, 1_200, 0), True, []),
    ],
)
def test_memory_and_load_decide(monkeypatch, reading, is_idle, lacking):
    assert lacks(monkeypatch, reading, is_idle) == lacking
    assert lacks(monkeypatch, reading, is_idle, adaptive=False) == []


def test_a_heavy_task_counts_before_it_has_grown(monkeypatch):
    monkeypatch.setattr(room, "measure", lambda: room.Reading(16_000, 3_000, 0))
    own, found = room.Room(Settings()), []
    for weight in ("light", "heavy", "light"):
        with own.claiming(is_idle=False) as offer:
            offer.taken.append(weight)
            found.append(list(offer.lacks))
    assert found == [[], [], ["heavy"]]


@pytest.mark.slow
def test_a_task_says_why_it_waits_until_a_worker_has_room(fleet):
    needs = {
        "WAVELEASE_ADAPTIVE": "true",
        "WAVELEASE_WEIGHTS": '{"heavy": {"memory_mb": 99999999}}',
    }
    small = fleet.start_worker(1, "weighed", **needs)
    heavy, light = (task(w, weight=w, queue="weighed") for w in ("heavy", "light"))
    run = fleet.submit(heavy, light)
    fleet.reaches(run, "heavy", "waiting", saying="MB of memory to spare, and needs 99,999,999")
    fleet.reaches(run, "light", "done")
    kill(small)
    large = fleet.start_worker(1, "weighed")
    assert fleet.settle(run).status == "completed"
    kill(large)
