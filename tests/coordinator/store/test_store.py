from concurrent.futures import ThreadPoolExecutor

import pytest
from alembic.autogenerate import compare_metadata
from alembic.runtime.migration import MigrationContext
from sqlalchemy import CheckConstraint, inspect, select, text, update
from sqlalchemy.exc import IntegrityError

from coordinator.store import schema
from coordinator.store.database import Database
from coordinator.store.tables import SEARCH_INDEX, Attempt, Row
from tests.support.desk import task
from wavelease import WaveleaseError


def is_declared(name, *_):
    return not (name or "").startswith(SEARCH_INDEX)


@pytest.mark.every_variant
def test_the_migrations_build_exactly_the_tables_in_the_code(desk):
    with desk.backend.database.read() as session:
        context = MigrationContext.configure(
            session.connection(), opts={"include_name": is_declared}
        )
        assert compare_metadata(context, Row.metadata) == []
        for name, table in Row.metadata.tables.items():
            built = inspect(session.connection()).get_check_constraints(name)
            declared = (one for one in table.constraints if isinstance(one, CheckConstraint))
            assert {one["name"] for one in built} == {one.name for one in declared}


def test_replicas_that_start_together_migrate_once(database_url):
    replicas = [Database(database_url) for _ in range(4)]
    with ThreadPoolExecutor() as pool:
        list(pool.map(schema.upgrade, replicas))
    assert schema.current(replicas[0]) == schema.revisions()[0]


@pytest.mark.every_variant
def test_a_database_from_a_newer_release_is_refused(desk):
    with desk.backend.database.write() as session:
        session.execute(text("UPDATE alembic_version SET version_num = '9999'"))
    with pytest.raises(WaveleaseError, match="newer release"):
        schema.upgrade(desk.backend.database)


@pytest.mark.every_variant
def test_the_database_itself_allows_one_live_attempt_per_task(desk):
    desk.submit(task("a"))
    desk.complete("a", outcome="failed")
    desk.claim("a")
    with pytest.raises(IntegrityError), desk.backend.database.write() as session:
        session.execute(update(Attempt).values(outcome=None, ended_at=None))
    assert len(desk.rows(select(Attempt.id).filter_by(outcome=None))) == 1


@pytest.mark.every_variant
def test_impossible_states_cannot_be_stored(desk):
    desk.submit(task("a"), task("b", approval=True))
    desk.claim("a")
    desk.decisions()

    for constraint, change in {
        "runs_ended": "status = 'completed'",
        "runs_paused": "pause_reason = 'manual'",
        "runs_open": "status = 'failed', ended_at = created_at, cancelling = true",
        "runs_counts": "held_usd = -1",
        "tasks_wait": "wait = NULL",
        "tasks_attempted": "attempts = 0",
        "tasks_counts": "unmet = -1",
        "attempts_ended": "ended_at = started_at",
        "attempts_running": "outcome = 'failed', ended_at = started_at",
        "leases_owner": "task_id = NULL",
        "decisions_closed": "status = 'answered'",
        "decisions_applied": "applied = true",
        "decisions_task": "run_key = NULL",
    }.items():
        with (
            pytest.raises(IntegrityError, match=constraint),
            desk.backend.database.write() as session,
        ):
            session.execute(text(f"UPDATE {constraint.partition('_')[0]} SET {change}"))
