"""Triggers with `cron`, and what all kinds have in common."""

from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from unittest.mock import patch
from zoneinfo import ZoneInfo

import pytest
from sqlalchemy import select

from coordinator.features.runs import control as runs
from coordinator.features.runs import submit
from coordinator.features.triggers import control, firing, job
from coordinator.features.triggers.schedule import next_time
from coordinator.store.tables import Job, JobKind, Run
from tests.coordinator.features.triggers.keeper import DAY
from tests.support.desk import task
from wavelease import WaveleaseError

YEARLY = {"cron": "0 0 1 1 *"}
LONG = 400 * DAY


@pytest.mark.parametrize("zone", ["Europe/Berlin", "America/New_York", "Australia/Lord_Howe"])
@pytest.mark.parametrize("time", ["30 2", "30 1", "0 2", "0 3"])
@pytest.mark.parametrize("late", [1, 3_000])
def test_a_change_of_clocks_neither_doubles_nor_skips_a_daily_run(zone, time, late):
    now, last, days = datetime(2026, 12, 31, 18, tzinfo=ZoneInfo(zone)).astimezone(UTC), None, []
    for _ in range(365):
        last = next_time(f"{time} * * *", zone, now, last)
        now = last + timedelta(seconds=late)
        days.append(last.astimezone(ZoneInfo(zone)).timetuple().tm_yday)
    assert days == list(range(1, 366))


@pytest.mark.parametrize(
    ("expression", "zone"),
    [
        *((one, "UTC") for one in ("nightly", "* * * * * *", "61 * * * *", "0 0 30 2 *")),
        *(("0 2 * * *", one) for one in ("Berlin", "../../etc/passwd", "Europe")),
    ],
)
def test_a_bad_schedule_is_refused(expression, zone):
    with pytest.raises(WaveleaseError, match=r"is no schedule like|no time zone"):
        next_time(expression, zone, datetime.now(UTC))


def test_it_fires_at_its_time_and_an_outage_fires_once(keeper, desk):
    keeper.add(**YEARLY)
    assert keeper.after(0) == []
    assert keeper.after(5 * LONG) == ["running"]
    assert desk.report(keeper.run).labels == {"trigger": "t"}
    keeper.end_run()
    assert (keeper.after(0), keeper.shown.next_at > datetime.now(UTC)) == (["completed"], True)


def test_a_paused_run_counts_as_open(keeper, desk):
    keeper.add(**YEARLY)
    desk.do(runs.pause, run := keeper.fire())
    assert keeper.after(LONG) == ["paused", "skipped"]
    assert keeper.shown.firings[0].why == f"run {run} is still open"
    with pytest.raises(WaveleaseError, match="is still open"):
        keeper.fire()


@pytest.mark.every_variant
def test_several_workers_and_people_at_once_start_one_run(keeper, desk):
    keeper.add(**YEARLY)
    desk.age(LONG)
    taken = keeper.job_of_a_dead_worker()
    with ThreadPoolExecutor(6) as pool:
        looks = [pool.submit(keeper.watcher.watch, taken) for _ in range(4)]
        by_hand = [pool.submit(keeper.fire) for _ in range(2)]
    assert [look.exception() for look in looks] == [None] * 4
    assert all(isinstance(one.exception(), WaveleaseError | None) for one in by_hand)
    assert len(desk.rows(select(Run))) == len(desk.rows(select(Job).filter_by(kind="trigger"))) == 1


@pytest.mark.parametrize("step", [(submit, "submit"), (firing, "start"), (job, "end")])
def test_a_crash_at_any_step_starts_the_run_once(keeper, desk, step):
    keeper.add(**YEARLY)
    real = getattr(*step)

    def dies(*args):
        if step[0] is submit:
            real(*args)
        raise SystemExit

    with patch.object(*step, dies), pytest.raises(SystemExit):
        keeper.after(LONG)
    keeper.watcher.watch(keeper.job_of_a_dead_worker())
    assert (keeper.after(0), len(desk.rows(select(Run)))) == (["running"], 1)


def test_times_that_pass_while_it_is_paused_never_fire(keeper):
    keeper.add(**YEARLY)
    keeper.do(control.pause)
    assert keeper.after(LONG) == []
    with pytest.raises(WaveleaseError, match="paused"):
        keeper.fire()
    keeper.do(control.resume)
    assert (keeper.after(0), keeper.after(LONG)) == ([], ["running"])


def test_a_removed_trigger_leaves_its_run_and_no_job(keeper, desk):
    keeper.add(**YEARLY)
    run = keeper.fire()
    keeper.do(control.remove)
    desk.settle()
    assert desk.rows(select(Job).filter_by(kind=JobKind.TRIGGER)) == []
    assert desk.report(run).status == "running"


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({**YEARLY, "plan": {"inputs": {"what": None}}}, "'what' is required"),
        ({**YEARLY, "plan": {"run_id": "x"}}, "no `run_id`"),
        ({**YEARLY, "plan": {"notify": ["nobody"]}}, "nobody"),
        ({**YEARLY, "plan": {"repo": "/", "deliver": "pr"}}, "must be its URL"),
        ({"issue_label": "agent"}, "must be its URL"),
    ],
)
@pytest.mark.one_database
def test_what_would_fail_at_each_firing_is_refused_at_once(keeper, fields, words):
    with pytest.raises(WaveleaseError, match=words):
        keeper.add(task("a"), **fields)


@pytest.mark.one_database
def test_a_remote_coordinator_takes_no_local_path(keeper, desk, repo):
    desk.backend.settings = desk.backend.settings.model_copy(update={"local_repos": False})
    with pytest.raises(WaveleaseError, match="is a local path"):
        keeper.add(**YEARLY, plan={"repo": repo})
