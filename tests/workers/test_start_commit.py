from types import SimpleNamespace

from wavelease.api.wire import Source
from workers.agent.attempt.start_commit import starting_point


def test_a_listing_that_shows_half_of_the_push_which_cut_the_branch_is_read_again(
    mirror, repo, monkeypatch
):
    head, look_up = repo.git("rev-parse", "HEAD"), mirror.look_up
    source = Source(
        location=str(repo),
        base="main",
        branch="work",
        creates_branch=True,
        reset=False,
        working_tree=None,
    )

    def overlapping_the_push(*names):
        monkeypatch.undo()
        repo.git("update-ref", "refs/wavelease/base/key", head)
        found = look_up(*names)
        repo.git("branch", "work")
        return found

    monkeypatch.setattr(mirror, "look_up", overlapping_the_push)
    task = SimpleNamespace(source=source, run_key="key", commit=None, merging=None, landed=[])

    assert starting_point(mirror, task)[0] == head
