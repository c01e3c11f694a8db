from wavelease.api.context import Note
from wavelease.git.git import Git
from workers.agent.attempt import notes
from workers.git.mirror import Mirror


def test_a_note_is_stale_if_its_commit_has_gone_and_not_if_the_repository_is_away(repo, tmp_path):
    head, unknown = repo.git("rev-parse", "HEAD"), "1" * 40

    def stale(location):
        pinned = {"file_patterns": ["**"], "commit": unknown, "possibly_stale": False}
        note = Note(insight_id=7, title="t", text="", **pinned)
        return notes.check([note], Mirror(tmp_path / "mirror", str(location), Git()), head)

    assert (stale(repo), stale(tmp_path / "away")) == ([7], [])
