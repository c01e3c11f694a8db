import pytest

from tests.support.repos import Repo
from wavelease.settings import Settings
from workers.agent.checkout.checkout import Checkout
from workers.agent.checkout.dot_git import Surroundings
from workers.agent.checkout.restoring import Restored
from workers.agent.checkout.setup_changes import Lease
from workers.git.mirror import Mirror
from workers.git.trusted import trusted_git


@pytest.fixture
def mirror(repo, tmp_path):
    return Mirror(tmp_path / "mirror", str(repo), trusted_git(tmp_path, Settings()))


@pytest.fixture
def check_out(repo, mirror, tmp_path):
    """Resets the one slot to the repository's head."""

    def reset(writes=(), kind="usual", ignores=b"", restored=None, secrets=None):
        start = repo.git("rev-parse", "HEAD")
        mirror.fetch(start)
        around = Surroundings("work", ignores=ignores)
        checkout = Checkout(mirror, tmp_path / "slot", start, around, Lease(writes), kind, secrets)
        checkout.reset(restored or Restored())
        return checkout

    return reset


@pytest.fixture
def attempt(check_out):
    """Runs a script in the slot, and gives the snapshot."""

    def run(script, setup=None, verify=None, **options):
        checkout = check_out(**options)
        shell = Repo(checkout.folder).sh
        if setup:
            shell(setup)
            checkout.note_setup()
        shell(script)
        snapshot = checkout.snapshot()
        if verify:
            with checkout.as_it_lands(snapshot, "the change"):
                shell(verify)
        return snapshot

    return run
