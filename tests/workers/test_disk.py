from types import SimpleNamespace

from wavelease.api.report import Outcome
from workers.agent.attempt.disk import Disk
from workers.agent.ending import Ending, Stop


def test_only_what_an_attempt_wrote_after_its_checkout_counts_against_it(tmp_path, monkeypatch):
    monkeypatch.setattr("shutil.disk_usage", lambda _: SimpleNamespace(free=0))
    disk, slot, idle = Disk(tmp_path, 0), tmp_path / "1", tmp_path / "2"
    for folder in (slot, idle):
        folder.mkdir()
    (idle / "checkout").touch()
    with disk.writing(slot, Stop()) as writer:
        (slot / "tracked").write_bytes(b"x" * 20_000_000)
        writer.has_its_checkout()
        writer.patience = 0
        assert (disk.make_room(writer), writer.has_filled_it) == (None, None)
        assert sorted(tmp_path.glob("2*/**/")) == [idle]
        assert list(idle.iterdir()) == []


def test_a_stopped_attempt_waits_for_room_too(tmp_path, monkeypatch):
    looks = [False, True, True]
    monkeypatch.setattr(Disk, "is_full", property(lambda _: looks.pop()))
    disk, stop = Disk(tmp_path, 0), Stop()
    stop.request(Ending(Outcome.STOPPED, "the run was cancelled"))
    with disk.writing(tmp_path, stop) as writer:
        disk.make_room(writer)
    assert looks == []
