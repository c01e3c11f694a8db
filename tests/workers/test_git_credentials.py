from wavelease.git.credentials import as_variables
from wavelease.git.git import Git

LOGINS = ["https://ada:for%40shop@git.invalid/shop", "https://bob:for-all@git.invalid"]


def test_a_login_goes_to_its_own_place_and_to_no_helper_that_would_store_it(tmp_path):
    stored, config = tmp_path / "stored", tmp_path / "config"
    config.write_text(f"[credential]\nhelper = store --file={stored}\n")
    own = {"GIT_CONFIG_GLOBAL": str(config), "GIT_CONFIG_NOSYSTEM": "1"}
    git = Git(tmp_path, own | as_variables(LOGINS, {}))
    for path, password in (("shop/app.git", "for@shop"), ("other.git", "for-all")):
        login = git.raw("credential", "fill", stdin=f"url=https://git.invalid/{path}\n".encode())
        assert f"password={password}\n".encode() in login
        git("credential", "approve", stdin=login)
    assert not stored.exists()

    git("credential", "approve", stdin=b"url=https://eve:hers@elsewhere.invalid\n")
    assert "eve:hers" in stored.read_text()
