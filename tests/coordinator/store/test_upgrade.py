"""What a release has stored opens whole, and its open runs go on."""

import sqlite3
from contextlib import closing
from pathlib import Path

from sqlalchemy import select, text

from coordinator.app import create_backend
from coordinator.engine.attempts import finish, landings
from coordinator.engine.core import jobs
from coordinator.features.runs import control
from coordinator.store import backups, schema
from coordinator.store.database import Database
from coordinator.store.tables import Decision, Job, JobKind
from coordinator.views import logs
from tests.support.desk import COMMIT, HUMAN, WORKER, Desk
from tests.support.guarantees import check_guarantees
from wavelease.api.wire import Finish
from wavelease.settings import Settings

ROWS = Path(__file__).with_name("released") / "0003.sql"


def fill_as_released(database, file):
    with closing(Database(f"sqlite:///{file}")) as released:
        with released.write(altering=True) as session:
            schema.migrate(session, "0003")
        with closing(sqlite3.connect(file)) as raw:
            raw.executescript(f"DELETE FROM tenants; DELETE FROM ticks; {ROWS.read_text()}")
        with released.read() as source, database.write(altering=True) as target:
            backups._prepare(target.connection())
            schema.migrate(target, "0003")
            backups._copy_rows(source.connection(), target.connection(), source.connection())


def test_a_database_of_revision_0003_goes_on(database_url, redis, tmp_path):
    with closing(
        create_backend(Settings(database_url=database_url, redis_url=redis.url))
    ) as backend:
        fill_as_released(backend.database, tmp_path / "released.db")
        with backend.database.write() as session:
            pause = "status = 'paused', pause_reason = 'manual', paused_by_hand = true"
            session.execute(text(f"UPDATE runs SET {pause} WHERE run_id = 'open'"))
        schema.upgrade(backend.database)
        desk = Desk(backend, redis)
        assert desk.do(control.pause, "open", True).pause_reason == "manual"
        desk.do(control.resume, "open")

        over = desk.report("over")
        assert (over.goal, over.caveats[0].details) == ("Tidy é", ["P1: Too slow"])
        assert (desk.task("landed", "open").result, desk.report("open").spend.usd) == ("é ✓", 0.25)
        assert logs.read(backend, HUMAN, "open", "landed", None, 0, False).text == "printed"
        assert {one.class_ for one in desk.decisions()} == {"approval", "attempt-cap"}
        assert set(desk.rows(select(Decision.kind))) == {"start", "attempt-cap"}
        (job,) = desk.rows(select(Job.id).filter_by(kind=JobKind.LAND))
        assert landings.describe(backend, [jobs.take(backend, job)])[0].landed == [COMMIT]

        assert desk.claim("waiting", run_id="open") is None
        running = desk.task("running", "open").attempts[0].attempt_id
        desk.do(finish.finish, running, Finish(outcome="succeeded"), who=WORKER)
        assert desk.claim("waiting", run_id="open").landed == [COMMIT]
        assert desk.claim("after", run_id="open")
        check_guarantees(backend.database)
