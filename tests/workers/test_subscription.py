"""The copy of a login that attempts share."""

import json

import pytest

from workers.agent.harnesses.subscription import Subscription


@pytest.fixture
def original(tmp_path):
    (file := tmp_path / "login.json").write_text('{"login": 5, "other": "theirs"}')
    return file


@pytest.fixture
def shared(original):
    shared = Subscription(original, ["login"], lambda saved: saved["login"])
    assert shared.keep_in_step()
    return shared


@pytest.mark.parametrize(
    ("written", "kept"),
    [('{"login": 6, "other": "an agent\'s"}', 6), ('{"login": 4}', 5), ("{}", 5), ("oops", 5)],
)
def test_only_a_renewal_goes_back_to_the_user(original, shared, written, kept):
    shared.copy.write_text(written)
    shared.poll()
    assert json.loads(original.read_text()) == {"login": kept, "other": "theirs"}
    assert json.loads(shared.copy.read_text())["login"] == kept


def test_the_users_new_login_reaches_the_copy_and_so_does_their_signing_out(original, shared):
    original.write_text('{"login": 1}')
    shared.poll()
    assert shared.copy.read_text() == '{"login": 1}'
    original.unlink()
    assert (shared.keep_in_step(), shared.copy.exists()) == (False, False)


def test_no_link_of_an_agents_is_followed(shared, tmp_path):
    (elsewhere := tmp_path / "elsewhere").mkdir()
    shared.copy.parent.rename(shared.opened / "aside")
    shared.copy.parent.symlink_to(elsewhere)
    assert (shared.keep_in_step(), list(elsewhere.iterdir())) == (True, [])
