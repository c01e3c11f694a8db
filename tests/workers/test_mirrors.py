import os
import time

import pytest

from wavelease.git.git import Git
from workers.git.mirrors import Mirrors

DAY = 86_400


@pytest.fixture
def mirrors(tmp_path):
    return Mirrors(tmp_path, Git())


def backdate(file, days):
    os.utime(file, (time.time() - days * DAY,) * 2)


def test_an_old_mirror_goes_with_its_checkouts_but_not_while_it_is_borrowed(
    mirrors, repo, tmp_path
):
    head = repo.git("rev-parse", "HEAD")
    with mirrors.borrow("default", str(repo)) as mirror:
        mirror.fetch(head)
        (checkout := tmp_path / "slots" / "1" / mirror.folder.name).mkdir(parents=True)
        backdate(mirror.folder / "HEAD", 29)
        assert mirrors.sweep(DAY, DAY) == 0
    assert (mirrors.sweep(30 * DAY, DAY), mirrors.sweep(DAY, DAY, dry_run=True)) == (0, 1)
    assert mirror.folder.exists()
    assert mirrors.sweep(DAY, DAY) == 1
    assert (mirror.folder.exists(), checkout.exists()) == (False, False)
    with mirrors.borrow("default", str(repo)) as mirror:
        mirror.fetch(head)
        assert mirror.git("cat-file", "-t", head) == "commit"


@pytest.mark.parametrize("kind", ["unsent", "declined"])
def test_a_mirror_stays_for_work_that_is_nowhere_else(mirrors, repo, kind):
    with mirrors.borrow("default", str(repo)) as mirror:
        (mirror.folder / "refs" / kind).mkdir()
        (work := mirror.folder / "refs" / kind / "att_1").touch()
    backdate(mirror.folder / "HEAD", 99)
    backdate(work, 29)
    assert mirrors.sweep(1, 30 * DAY) == 0
    backdate(work, 31)
    assert mirrors.sweep(1, 30 * DAY) == 1
