"""Submit, dispatch, claim, finish, and what follows each outcome."""

from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import pytest
from sqlalchemy import select

from coordinator.engine.attempts import heartbeat
from coordinator.engine.rules import endings
from coordinator.store.tables import Run
from coordinator.views import logs
from tests.support.desk import WORKER, task
from tests.support.waiting import until
from wavelease import WaveleaseError
from wavelease.api.report import Outcome
from wavelease.api.wire import Heartbeat


@pytest.mark.every_variant
def test_the_same_key_starts_one_run_even_when_sent_at_once(desk):
    with ThreadPoolExecutor(8) as pool:
        run_ids = set(pool.map(lambda _: desk.submit(task("a"), key="ticket-42"), range(8)))
    assert run_ids == set(desk.rows(select(Run.run_id)))
    assert len(run_ids) == 1
    with pytest.raises(WaveleaseError) as error:
        desk.submit(task("b"), key="ticket-42")
    assert error.value.code == "idempotency_conflict"


def test_a_run_id_is_unique(desk):
    desk.submit(task("a"), run_id="x")
    with pytest.raises(WaveleaseError, match="A run 'x' exists"):
        desk.submit(task("b"), run_id="x")


def test_a_local_path_is_refused_by_a_remote_coordinator(desk, repo):
    desk.backend.settings = desk.backend.settings.model_copy(update={"local_repos": False})
    with pytest.raises(WaveleaseError, match="give its URL"):
        desk.submit(task("a"), repo=repo)
    assert desk.rows(select(Run.key)) == []


def test_a_task_does_not_wait_for_the_rest_of_its_wave(desk):
    run = desk.submit(task("slow"), task("quick"), task("next", after=["quick"]))
    desk.claim("slow")
    assert desk.task("next").waiting_on == "waits for quick"
    desk.complete("quick", result="42")
    assert desk.claim("next").context.predecessor_outputs[0].result == "42"
    assert desk.statuses(run) == {"slow": "running", "quick": "done", "next": "running"}


def test_the_longest_remaining_chain_goes_first(desk):
    desk.submit(task("short"), task("long"), task("then", after=["long"]))
    assert desk.published() == ["long", "short"]


def test_a_large_run_does_not_keep_a_later_small_one_waiting(desk):
    desk.announce(slots=1)
    desk.submit(*(task(f"big{n}") for n in range(200)))
    desk.submit(task("small"))
    order = []
    while "small" not in order:
        assert len(desk.published()) <= 3
        order.append(desk.pop())
        desk.complete(order[-1])
    assert len(order) == 4


def test_a_task_says_when_no_worker_serves_its_queue(desk):
    desk.submit(task("a", queue="gpu"))
    assert desk.task("a").waiting_on == "no worker serves queue gpu"
    desk.announce(name="g", queues=["gpu"])
    assert desk.published("agents.default.gpu") == ["a"]
    assert desk.task("a").waiting_on == "waits for a free slot on queue gpu"


def test_a_repeated_claim_gets_the_same_attempt_and_any_other_is_refused(desk):
    desk.submit(task("a"))
    first = desk.claim("a", "x" * 40)
    assert desk.claim("a", "x" * 40) == first
    assert desk.claim("a") is None
    assert desk.finish(first).outcome == "succeeded"
    assert desk.claim("a", "x" * 40) is None


@pytest.mark.every_variant
def test_of_many_claims_at_once_one_wins(desk):
    desk.submit(task("a"))
    with ThreadPoolExecutor(12) as pool:
        assert sum(map(bool, pool.map(desk.claim, ["a"] * 12))) == 1


def test_finish_is_safe_to_repeat(desk):
    run = desk.submit(task("a"))
    attempt = desk.claim("a")
    desk.finish(attempt, result="first")
    history = desk.history(run)
    assert desk.finish(attempt, "failed", result="second").outcome == "succeeded"
    assert (desk.task("a").result, desk.history(run)) == ("first", history)


def test_a_retry_is_told_why_the_last_attempt_failed(desk):
    desk.submit(task("a"))
    desk.complete("a", outcome="failed", error="exit 3")
    last = desk.claim("a").context.previous_attempt
    assert (last.number, last.outcome, last.error) == (1, "failed", "exit 3")


def test_a_deferred_attempt_is_not_charged_and_backs_off(desk):
    desk.submit(task("a", max_attempts=1))
    desk.complete("a", outcome="deferred")
    assert "tries again in" in desk.task("a").waiting_on
    assert desk.claim("a") is None
    desk.age(2)
    assert desk.claim("a").number == 2


def test_a_silent_attempt_is_lost_and_its_late_result_refused(desk, repo):
    desk.submit(task("a", max_attempts=1), task("b", ["a"]), repo=repo)
    stale = desk.claim("a")
    desk.claim("b")
    desk.age(16)
    assert desk.claim("b") is not None
    assert desk.do(heartbeat.heartbeat, stale.attempt_id, Heartbeat(), who=WORKER).stop
    assert desk.finish(stale, changed=["a"], result="late").outcome == "lost"
    assert (desk.task("a").status, desk.task("a").result) == ("queued", None)
    assert desk.task("a").attempts[0].saved_ref.endswith(stale.attempt_id)


def test_our_own_downtime_loses_nobody(desk):
    desk.submit(task("a"))
    desk.claim("a")
    desk.age(3600, coordinator_was_up=False)
    assert desk.task("a").status == "running"


def test_after_our_own_downtime_an_attempt_has_all_its_time_again(desk):
    desk.submit(task("a"))
    desk.claim("a")
    almost = desk.backend.settings.lost_after - 5
    desk.age(almost)
    desk.age(3600, coordinator_was_up=False)
    desk.age(almost)
    assert desk.task("a").status == "running"
    desk.age(almost)
    assert [one.text for one in desk.report(desk._runs["a"]).caveats] == [
        "the run lost 1 attempt to a silent worker: a"
    ]


def test_an_accepted_finish_has_no_deadline(desk, repo):
    desk.submit(task("a"), repo=repo)
    desk.complete("a", changed=["a"])
    desk.age(3600)
    assert desk.task("a").status == "landing"


def test_a_vanished_message_is_published_again_and_a_waiting_one_is_not(desk):
    desk.submit(task("swallowed"), task("waiting"))
    assert desk.pop() == "swallowed"
    until(lambda: desk.reconciler.tick() or len(desk.published()) > 1)
    assert desk.published() == ["waiting", "swallowed"]


def test_log_text_that_is_sent_twice_is_stored_once(desk):
    run = desk.submit(task("a"))
    attempt = desk.claim("a")
    for offset, text in [(0, "né"), (0, "né e"), (4, "\0nd"), (0, "né")]:
        beat = Heartbeat(log_offset=offset, log=text)
        desk.do(heartbeat.heartbeat, attempt.attempt_id, beat, who=WORKER)
    assert desk.do(logs.read, run, "a", None, 0).text == "né e\ufffdnd"
    assert desk.do(logs.read, run, "a", None, 3).text == "e\ufffdnd"


@pytest.mark.parametrize(
    ("history", "reason"),
    [
        ("failed", None),
        ("failed lost stopped deferred failed", "2 attempts failed"),
        ("lost lost lost lost stopped lost", None),
        ("lost lost lost lost lost", "5 attempts in a row lost their worker"),
        ("conflict conflict", None),
        ("conflict conflict lost conflict", "3 attempts ended in a merge conflict"),
        ("deferred " * 24, None),
        ("deferred " * 25, "it has been deferred for a day"),
    ],
)
def test_what_counts_toward_a_cap(history, reason):
    start = datetime(2026, 1, 1, tzinfo=UTC)
    ended = [
        SimpleNamespace(
            outcome=Outcome(word.replace("conflict", "deferred")),
            ended_at=start + timedelta(hours=hour),
            conflicted=word == "conflict",
        )
        for hour, word in enumerate(history.split())
    ]
    assert endings.cap_reached(ended, max_attempts=2) == reason
