"""Requests that arrive together share a transaction, and each still gets its own answer."""

import asyncio
import secrets
import threading
from contextlib import contextmanager
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from functools import cache

import pytest
from fastapi.testclient import TestClient
from sqlalchemy import event, select

from broker.connection import BrokerError
from coordinator import batches
from coordinator.access import tokens
from coordinator.batches import Batches
from coordinator.doors import create_app
from coordinator.engine.attempts import claim, finish, heartbeat
from coordinator.features import limits
from coordinator.store.tables import Attempt, Scope, Task, Tenant
from tests.support.desk import WORKER, exchange, task, usage
from tests.support.waiting import until
from wavelease import WaveleaseError
from wavelease.api import wire
from wavelease.api.spending import Amount, NextCall
from wavelease.errors import Code


def together(pool, *calls):
    """The calls' results or errors. The pool's one thread is kept busy until all have arrived."""
    arrived = threading.Event()

    async def main():
        busy = pool.do("busy", lambda items: [arrived.wait()], None)
        results = asyncio.gather(busy, *calls, return_exceptions=True)
        for _ in range(3):  # A heartbeat makes its request in a task of its own.
            await asyncio.sleep(0)
        arrived.set()
        return (await results)[1:]

    return asyncio.run(main())


@pytest.fixture
def at_once(desk):
    desk.backend.changes.close()
    desk.backend.changes = Batches(threads=1)
    return lambda *calls: together(desk.backend.changes, *calls)


def claiming(desk, alias):
    task_id = desk.task(alias).task_id
    request = wire.Claim(task_id=task_id, claim_id=secrets.token_hex(20), worker="w")
    return claim.claim(desk.backend, remembered(desk), request)


def finishing(desk, attempt_id, **report):
    report = wire.Finish(outcome="succeeded", **report)
    return finish.finish(desk.backend, remembered(desk), attempt_id, report)


def test_one_bad_item_fails_alone_but_an_outage_is_not_tried_again_for_each():
    pool, seen = Batches(threads=1), []

    def invert(numbers):
        seen.append(numbers)
        if None in numbers:
            raise WaveleaseError(Code.UNAVAILABLE, "down")
        return [1 / number for number in numbers]

    half, broken, quarter = together(pool, *(pool.do("k", invert, n) for n in (2, 0, 4)))
    assert (half, type(broken), quarter) == (0.5, ZeroDivisionError, 0.25)
    seen.clear()
    results = together(pool, *(pool.do("k", invert, n) for n in (2, None)))
    assert ([str(error) for error in results], seen) == (["down", "down"], [[2, None]])


def test_work_whose_caller_has_given_up_is_not_done(monkeypatch):
    monkeypatch.setattr(batches, "_PATIENCE", -1)
    done = []
    with pytest.raises(WaveleaseError, match="busy"):
        asyncio.run(Batches(threads=1).do("k", done.extend, "late"))
    assert done == []


@pytest.mark.every_variant
def test_claims_in_one_batch_exclude_each_other(desk, at_once):
    desk.submit(task("a", ["src"]), task("b", ["src/b"]), task("c"), task("d"), max_parallel=2)
    replies = at_once(*(claiming(desk, alias) for alias in "aabcd"))
    assert [bool(reply.assignment) for reply in replies] == [True, False, False, True, False]
    assert [desk.task(alias).blocked_by for alias in "bd"] == ["lease", "room"]


@pytest.mark.every_variant
def test_claims_in_one_batch_are_not_allowed_more_than_the_budget(desk, at_once):
    desk.submit(*(task(alias) for alias in "abc"), budget={"tokens": 2})
    replies = at_once(*(claiming(desk, alias) for alias in "abc"))
    assert [r.assignment and r.assignment.allowance.tokens for r in replies] == [1, 1, None]


@pytest.mark.every_variant
def test_a_claim_does_not_pass_an_older_one_that_joined_the_line_in_its_batch(desk, at_once):
    desk.submit(*map(task, ("holder", "first", "old", "new")), budget={"tokens": 100})
    with desk.backend.database.write() as session:
        tasks = {one.alias: one for one in session.scalars(select(Task))}
        tasks["holder"].next_call = NextCall(worst_case=Amount(0, 98))
        tasks["old"].next_call = NextCall(worst_case=Amount(0, 50))
        tasks["old"].waiting_since = datetime.now(UTC) - timedelta(minutes=5)
    desk.claim("holder")
    replies = at_once(*(claiming(desk, alias) for alias in ("first", "old", "new")))
    assert [bool(reply.assignment) for reply in replies] == [True, False, False]


@pytest.mark.every_variant
def test_finishes_in_one_batch_release_what_they_share_once(desk, at_once):
    run = desk.submit(task("a"), task("b"), task("c", after="ab"))
    a, b = (desk.claim(alias).attempt_id for alias in "ab")
    unknown = a[:-4] + "zzzz"
    *replies, refusal = at_once(*(finishing(desk, one) for one in (a, b, a, unknown)))
    assert [reply.outcome for reply in replies] == ["succeeded"] * 3
    assert refusal.code == Code.NOT_FOUND
    assert desk.history(run).count(("c", "task.queued")) == 1


@pytest.mark.every_variant
def test_spend_is_metered_beside_a_finish_that_cannot_reach_redis(desk, at_once, monkeypatch):
    def down(*_):
        raise BrokerError("down")

    desk.submit(task("a"), task("b"), budget={"usd": 10})
    ending, running = (desk.claim(alias).attempt_id for alias in "ab")
    monkeypatch.setattr(desk.backend.leases, "drop", down)
    beat = heartbeat.heartbeat(desk.backend, WORKER, running, wire.Heartbeat(usage=usage(1)))
    refusal, reply = at_once(finishing(desk, ending), beat)
    assert refusal.code == Code.UNAVAILABLE
    assert reply.allowance.micro_usd > 1_000_000


@contextmanager
def statements_of(desk):
    sent = []

    def note(_connection, _cursor, statement, *_):
        sent.append(statement)

    event.listen(desk.backend.database.engine, "before_cursor_execute", note)
    yield sent
    event.remove(desk.backend.database.engine, "before_cursor_execute", note)


@cache
def remembered(desk):
    """A worker as a real one arrives: its token is confirmed in each transaction."""
    token = desk.do(tokens.create, wire.TokenRequest(name="w", kind="worker")).token
    return replace(WORKER, to_confirm=tokens.digest(token))


def leased_and_budgeted(desk, name, size):
    aliases = [f"{name}{number}" for number in range(size)]
    tasks = (task(alias, [f"src/{alias}"], budget={"tokens": 10_000}) for alias in aliases)
    desk.submit(*tasks, task(f"after-{name}", [], aliases), budget={"usd": 10})
    return [claiming(desk, alias) for alias in aliases]


@pytest.mark.every_variant
def test_a_leased_and_budgeted_task_costs_four_statements_in_a_batch_of_eight(desk, at_once):
    def statements(name, size):
        claims = leased_and_budgeted(desk, name, size)
        with statements_of(desk) as sent:
            attempts = [reply.assignment.attempt_id for reply in at_once(*claims)]
            replies = at_once(*(finishing(desk, one, usage=usage(0.01)) for one in attempts))
        assert {reply.outcome for reply in replies} == {"succeeded"}
        return len(sent)

    statements("first", 1)  # It loads the scope's leases into Redis.
    assert statements("few", 8) <= 8 * 4
    assert statements("many", 30) <= 8 * 4


@pytest.mark.every_variant
def test_a_usage_report_costs_one_statement_in_a_batch_of_eight(desk, at_once):
    attempts = [r.assignment.attempt_id for r in at_once(*leased_and_budgeted(desk, "t", 8))]
    desk.backend.settings = desk.backend.settings.model_copy(update={"lost_after": 3_600})
    news = wire.Heartbeat(usage=usage(0.1))
    with statements_of(desk) as sent:
        replies = at_once(
            *(heartbeat.heartbeat(desk.backend, remembered(desk), a, news) for a in attempts)
        )
    assert len(sent) <= 8
    assert {reply.allowance.micro_usd for reply in replies} == {100_000 + 10_000_000 // 64}
    assert desk.do(limits.get, None).spent_usd == 0.8


@pytest.mark.parametrize("desk", ["postgresql"], indirect=True)
def test_a_heartbeat_whose_row_is_locked_holds_up_no_other(desk):
    desk.submit(task("a"), task("b"))
    locked, free = desk.claim("a"), desk.claim("b")
    beat = heartbeat.heartbeat, locked.attempt_id, wire.Heartbeat()
    waiting = threading.Thread(target=desk.do, args=beat, kwargs={"who": WORKER})
    with desk.backend.database.write() as session:
        session.execute(select(Attempt).filter_by(id=locked.attempt_id).with_for_update())
        waiting.start()
        blocked = "SELECT count(*) FROM pg_locks WHERE NOT granted"
        until(lambda: session.connection().exec_driver_sql(blocked).scalar())
        reply = desk.do(heartbeat.heartbeat, free.attempt_id, wire.Heartbeat(), who=WORKER)
        assert (reply.stop, waiting.is_alive()) == (None, True)
    waiting.join()


@pytest.mark.parametrize("desk", ["postgresql"], indirect=True)
@pytest.mark.parametrize("locked", [Scope, Tenant], ids=["scope", "tenant"])
def test_an_attempt_that_reports_usage_stays_alive_and_is_heard_in_order_behind_a_lock(
    desk, locked
):
    desk.limit(monthly_usd=100)
    desk.submit(task("a"))
    attempt_id = desk.claim("a").attempt_id

    def beat(**news):
        desk.do(heartbeat.heartbeat, attempt_id, wire.Heartbeat(**news), who=WORKER)

    reporting = threading.Thread(target=beat, kwargs={"saved": "a" * 40, "usage": usage(0.5)})
    with desk.backend.database.write() as session:
        session.execute(select(locked).with_for_update(key_share=True))
        before = desk.rows(select(Attempt.deadline))
        reporting.start()
        until(lambda: desk.rows(select(Attempt.deadline)) > before)
        beat(saved="b" * 40)
    reporting.join()

    assert desk.task("a").spend.usd == 0.5
    assert desk.rows(select(Attempt.commit)) == ["b" * 40]


@pytest.mark.parametrize("kind", ["heartbeats", "finishes"])
def test_a_workers_token_is_refused_as_soon_as_it_is_revoked(desk, kind):
    desk.submit(task("a"))
    token = desk.do(tokens.create, wire.TokenRequest(name="w", kind="worker")).token
    attempt_id, headers = desk.claim("a").attempt_id, {"authorization": f"Bearer {token}"}
    worker = TestClient(create_app(desk.backend), "http://test/api/v1", headers=headers)
    assert exchange(worker, "heartbeats", (attempt_id, {}))["stop"] is None

    desk.do(tokens.revoke, "w", None)

    report = {"outcome": "succeeded"} if kind == "finishes" else {}
    assert exchange(worker, kind, (attempt_id, report))["code"] == "unauthenticated"
    assert desk.task("a").status == "running"
