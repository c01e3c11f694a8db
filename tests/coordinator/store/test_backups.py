import shutil
import threading
from contextlib import closing
from pathlib import Path

import pytest
from sqlalchemy import select, text

from coordinator.access import tokens
from coordinator.app import create_backend
from coordinator.features.runs import branch
from coordinator.store import backups, schema
from coordinator.store.database import Database
from coordinator.store.tables import JobKind, Run
from coordinator.views import logs
from tests.support.desk import COMMIT, HUMAN, Desk, task
from wavelease import WaveleaseError
from wavelease.api.wire import TokenRequest
from wavelease.settings import Settings

pytestmark = pytest.mark.slow

LATER_REVISION = """
from alembic import op
revision, down_revision = "later", "{latest}"
def upgrade():
    op.execute("UPDATE runs SET run_id = run_id || '-migrated'")
"""


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "backups"


@pytest.fixture(autouse=True)
def _no_wait_for_ticks(monkeypatch, request):
    if "coordinator_runs" not in request.node.name:
        monkeypatch.setattr(backups, "_A_FEW_TICKS", 0)


def run_ids(file):
    with closing(Database(f"sqlite:///{file}")) as database, database.read() as session:
        return session.scalars(select(Run.run_id)).all()


def set_revision(database, revision):
    with database.write() as session:
        session.execute(text(f"UPDATE alembic_version SET version_num = '{revision}'"))


def find_nothing_new(backend, job):
    branch.match(backend, job, branch.describe(backend, job), branch.Found(COMMIT))


def test_a_token_that_was_revoked_after_the_backup_stays_revoked(desk, folder):
    names = ("leaked", "kept")
    made = [desk.do(tokens.create, TokenRequest(name=name, kind="human")).token for name in names]
    file = backups.back_up(desk.backend.database, folder)
    desk.do(tokens.revoke, "leaked", None)
    backups.restore(desk.backend.database, file, folder)
    with pytest.raises(WaveleaseError):
        tokens.authenticate(desk.backend, made[0])
    assert tokens.authenticate(desk.backend, made[1]).name == "kept"


def test_a_backup_of_either_database_goes_on_in_either(desk, database_url, repo, folder):
    run = desk.submit(task("a"), task("b"), task("c", ["b"]), task("d", approval=True), repo=repo)
    first = desk.claim("a")
    desk.finish(first, changed=["a"], result="é ✓", log="printed")
    desk.land(first)
    holder = desk.claim("b")
    desk.use(holder, usd=0.25)
    desk.settle()
    file = backups.back_up(desk.backend.database, folder)
    assert file.stat().st_mode & 0o777 == 0o600

    url = database_url.replace("wavelease.db", "other.db")
    with closing(create_backend(Settings(database_url=url, redis_url=desk.redis.url))) as other:
        assert backups.restore(other.database, file, folder) is None
        assert logs.read(other, HUMAN, run, "a", None, 0, False).text == "printed"
        moved = Desk(other, desk.redis)
        assert moved.history(run) == [*desk.history(run), (None, "run.paused")]
        assert moved.report(run).pause_reason == "restored"
        moved.handlers[JobKind.MATCH_BRANCH] = find_nothing_new
        moved.answer("go_on")
        before, after = desk.report(run), moved.report(run)
        after.decisions.pop()
        assert after.model_dump() == before.model_dump()
        moved.adopt(desk)
        assert moved.claim("c") is None
        moved.finish(holder)
        assert moved.claim("c")


def test_a_restore_first_saves_what_it_replaces_and_five_are_kept(desk, folder):
    desk.submit(task("a"), run_id="early")
    first = backups.back_up(desk.backend.database, folder)
    files = [Path(shutil.copy(first, folder / f"wavelease-{n}Z.db")) for n in range(10, 15)]
    first.unlink()
    files.append(backups.back_up(desk.backend.database, folder))
    assert backups.listed(folder) == files[:0:-1]
    desk.submit(task("b"), run_id="late")
    before = backups.restore(desk.backend.database, files[1], folder)
    assert desk.rows(select(Run.run_id)) == ["early"]
    assert sorted(run_ids(before)) == ["early", "late"]
    assert files[1].exists()  # The oldest. Had the restore failed, it would be needed again.


def test_what_is_no_backup_or_is_from_a_newer_release_changes_nothing(desk, folder, tmp_path):
    good = backups.back_up(desk.backend.database, folder)
    desk.submit(task("a"), run_id="kept")
    with closing(Database(f"sqlite:///{shutil.copy(good, tmp_path / 'newer')}")) as newer:
        set_revision(newer, "9999")
    (tmp_path / "text").write_text("no database, but long enough to be read as one\n" * 9)
    (tmp_path / "empty").touch()
    (tmp_path / "cut").write_bytes(good.read_bytes()[:40_000])
    refusals = {"newer": "newer release", "text": "not a database", "empty": "not a Wavelease"}
    for name, words in (refusals | {"cut": "malformed", "missing": "No such file"}).items():
        with pytest.raises(WaveleaseError, match=words):
            backups.restore(desk.backend.database, tmp_path / name, folder)

    set_revision(desk.backend.database, "9999")
    with pytest.raises(WaveleaseError, match="newer release"):
        backups.restore(desk.backend.database, good, folder)
    assert (desk.rows(select(Run.run_id)), list(folder.iterdir())) == (["kept"], [good])


@pytest.mark.every_variant
def test_nothing_is_restored_while_a_coordinator_runs(desk, folder):
    file, stop = backups.back_up(desk.backend.database, folder), threading.Event()
    desk.reconciler.tick()
    (reconciling := threading.Thread(target=desk.reconciler.run, args=(stop,))).start()
    try:
        with pytest.raises(WaveleaseError, match="Stop all parts"):
            backups.restore(desk.backend.database, file, folder)
    finally:
        stop.set()
        reconciling.join()


def test_a_damaged_local_database_is_moved_aside_by_a_restore(desk, folder, tmp_path):
    desk.submit(task("a"), run_id="saved")
    file = backups.back_up(desk.backend.database, folder)
    (damaged := tmp_path / "damaged.db").write_bytes(b"garbage" * 999)
    with closing(Database(f"sqlite:///{damaged}")) as database:
        assert backups.restore(database, file, folder).read_bytes().startswith(b"garbage")
    assert run_ids(damaged) == ["saved"]


@pytest.mark.every_variant
def test_a_local_migration_follows_a_backup_and_an_old_backup_is_migrated(
    desk, tmp_path, monkeypatch
):
    desk.submit(task("a"), run_id="old")
    database, settings = desk.backend.database, Settings(home=tmp_path)
    earlier = backups.back_up(database, tmp_path / "earlier")
    later = shutil.copytree(schema.MIGRATIONS, tmp_path / "migrations")
    Path(later, "versions/later.py").write_text(LATER_REVISION.format(latest=schema.revisions()[0]))
    monkeypatch.setattr(schema, "MIGRATIONS", later)

    for _ in range(2):
        backups.upgrade(database, settings)
    taken = [run_ids(file) for file in backups.listed(settings.backups)]
    assert taken == ([["old"]] if database.is_sqlite else [])
    backups.restore(database, earlier, settings.backups)
    assert desk.rows(select(Run.run_id)) == ["old-migrated"]
