"""The settings that hold a password are never repeated with it."""

import pytest

from coordinator.store.database import Database
from wavelease import WaveleaseError
from wavelease.settings import Settings


@pytest.mark.parametrize("rest", ["ada:secret@db.invalid/x", "ada@db.invalid/x?password=secret"])
def test_a_database_is_named_without_its_password(rest):
    shown = str(Database(f"postgresql://{rest}"))
    assert ("db.invalid/x" in shown, "secret" in shown) == (True, False)


def test_a_database_password_with_a_bare_at_sign_is_not_taken_for_the_host():
    with pytest.raises(WaveleaseError, match="write @ as %40"):
        Database("postgresql://ada:top@secret@db.invalid/x")


def test_a_git_login_that_is_no_url_is_refused_without_being_repeated(monkeypatch):
    monkeypatch.setenv("WAVELEASE_GIT_CREDENTIALS", "https://ada:a[secret]@git.invalid")
    with pytest.raises(WaveleaseError, match="must look like") as refusal:
        Settings.load()
    assert "secret" not in str(refusal.value)
