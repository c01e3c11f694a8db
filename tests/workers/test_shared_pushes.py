import threading
from concurrent.futures import ThreadPoolExecutor

from workers.git import shared_pushes


def save_together(mirror, repo, names):
    mirror.fetch(commit := repo.git("rev-parse", "HEAD"))
    with ThreadPoolExecutor(len(names)) as pool:
        return [
            pool.submit(shared_pushes.push, mirror, f"refs/saved/{n}", commit, 1, threading.Event())
            for n in names
        ]


def test_attempts_that_save_together_make_one_push_and_a_refused_one_spoils_no_other(mirror, repo):
    repo.before_each_push(".", "echo >> pushes")
    save_together(mirror, repo, "abcdefg")
    assert (len(repo.refs("refs/saved")), (repo.path / ".git/pushes").read_text()) == (7, "\n")
    repo.before_each_push("saved/y", "exit 1")
    assert [bool(one.exception()) for one in save_together(mirror, repo, "xyz")] == [
        False,
        True,
        False,
    ]
    assert len(repo.refs("refs/saved")) == 9
