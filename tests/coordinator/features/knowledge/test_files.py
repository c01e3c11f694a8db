"""Files: on a folder and on a real S3-compatible server, from tasks, and in a browser."""

import os
import subprocess
from datetime import UTC, datetime, timedelta

import pytest
from obstore.store import S3Store
from sqlalchemy import update

from coordinator.features.telemetry import housekeeping, sessions
from coordinator.features.telemetry.files import contents, records
from coordinator.store.storage import Storage
from coordinator.store.tables import LoggedSession
from tests.support.fleet import kill
from tests.support.pictures import picture
from tests.support.servers import tool
from tests.support.waiting import until
from wavelease import WaveleaseError
from wavelease.api.telemetry import MAX_FILE, SessionStart, Upload
from wavelease.base import images
from wavelease.cli.knowledge import comparing
from wavelease.client import uploads
from wavelease.local.parts import answers
from wavelease.local.ports import free_port


@pytest.fixture
def minio(desk, tmp_path, monkeypatch):
    port, login = free_port(), {"USER": "dummy-user", "PASSWORD": "dummy-password"}
    (tmp_path / "minio" / "bucket").mkdir(parents=True)
    env = {f"MINIO_ROOT_{name}": value for name, value in login.items()}
    env |= {"HOME": str(tmp_path), "MINIO_BROWSER": "off", "MINIO_UPDATE": "off"}
    command = [tool("minio-server") / "minio", "server", "--quiet", f"--address=127.0.0.1:{port}"]
    server = subprocess.Popen([*command, tmp_path / "minio"], env=env)
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{port}")
    monkeypatch.setenv("AWS_ALLOW_HTTP", "true")
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", login["USER"])
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", login["PASSWORD"])
    settings = desk.backend.settings.model_copy(update={"files": "s3://bucket/prefix"})
    desk.backend.storage = Storage(settings)
    try:
        until(lambda: answers(port, "/minio/health/cluster"))
        yield server
    finally:
        kill(server)


def upload(desk, content, name="file"):
    session = desk.do(sessions.start, SessionStart(worktree_name="w")).id
    return desk.do(records.add, session, Upload(name=name, content=uploads.encoded(content)))


@pytest.mark.parametrize("desk", ["postgresql"], indirect=True)
@pytest.mark.parametrize("place", ["folder", pytest.param("s3", marks=pytest.mark.slow)])
def test_content_is_stored_once_by_its_hash_until_no_file_uses_it(desk, request, place):
    server = request.getfixturevalue("minio") if place == "s3" else None

    def stored():
        if server:
            return [one["path"] for one in S3Store("bucket").list().collect()]
        return [str(f) for f in (desk.backend.settings.home / "files").rglob("*") if f.is_file()]

    first, second = upload(desk, picture()), upload(desk, picture(), "again")
    assert (len(stored()), sum(one.endswith(first.sha256) for one in stored())) == (2, 1)
    assert desk.do(records.download, second.file_id, False).content == picture()
    assert images.read(desk.do(records.download, first.file_id, True).content).size == (480, 320)
    with pytest.raises(WaveleaseError, match="limit of 20 MB"):
        upload(desk, bytes(MAX_FILE + 1))

    later = datetime.now(UTC) + timedelta(hours=2)
    contents.remove_unused(desk.backend, later)
    assert len(stored()) == 2
    with desk.backend.database.write() as session:
        session.execute(update(LoggedSession).values(active_at=later - timedelta(days=31)))
    housekeeping.tidy(desk.backend)
    contents.remove_unused(desk.backend, later)
    assert stored() == []
    if server:
        kill(server)
        with pytest.raises(WaveleaseError, match="s3://bucket/prefix, cannot be used"):
            upload(desk, b"x")


@pytest.mark.parametrize(
    ("box", "size", "severity"),
    [
        (None, (600, 400), "GOOD"),
        ((0, 0, 9, 9), (600, 400), "MINOR"),
        (None, (600, 401), "NOTABLE"),
        ((0, 0, 99, 99), (600, 400), "NOTABLE"),
    ],
)
def test_how_much_two_images_differ_gives_their_severity(tmp_path, box, size, severity):
    (tmp_path / "a.png").write_bytes(picture())
    (tmp_path / "b.png").write_bytes(picture(box, size))
    (pair,) = comparing.pairs(tmp_path / "a.png", tmp_path / "b.png")
    assert comparing.compare(pair)[0].severity == severity


@pytest.mark.parametrize("desk", ["sqlite"], indirect=True)
def test_a_refused_upload_leaves_nothing_that_tidying_trips_over(desk):
    desk.backend.storage = Storage(desk.backend.settings.model_copy(update={"files": "off"}))
    with pytest.raises(WaveleaseError, match="keeps no files"):
        upload(desk, b"x")
    contents.remove_unused(desk.backend, datetime.now(UTC) + timedelta(hours=2))
