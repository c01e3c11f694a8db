"""What a checkout reads as an attempt's change."""

import pytest

from tests.support.repos import Repo

COMMIT = "git add -A; git commit -qm agent"


def read(mirror, snapshot, name):
    return mirror.git.raw("cat-file", "blob", f"{snapshot.tree}:{name}")


def test_a_file_that_only_a_leftover_gitignore_hid_does_not_reach_the_next_change(attempt):
    verify = """mkdir -p out/deep; printf '*.log\\ndeep/\\n' > out/.gitignore; touch out/v.log
        echo '*.tmp' > out/deep/.gitignore; touch out/deep/v.tmp
        mkdir node_modules; touch node_modules/warm
    """
    attempt("true", verify=verify)
    assert attempt("test -e node_modules/warm; echo x > a").changed == ["a"]


@pytest.mark.parametrize(("inside", "outside"), [(":", ":"), (COMMIT, ":"), (COMMIT, COMMIT)])
def test_a_repository_that_replaces_a_file_lands_as_plain_files(repo, attempt, inside, outside):
    repo.commit({"n": "file\n"})
    snapshot = attempt(f"rm n; git init -q n; (cd n; echo x > f; {inside}); {outside}")
    assert (snapshot.changed, snapshot.problem) == (["n", "n/f"], None)
    assert attempt("test -f n").changed == []


@pytest.mark.parametrize("name", ["x.ps1", 'a "b"\\\n.ps1'])
def test_a_file_that_git_cannot_convert_loses_no_work(repo, mirror, attempt, name):
    repo.commit({".gitattributes": "*.ps1 working-tree-encoding=UTF-16\n", "a": "a\n"})
    snapshot = attempt(f"echo edit > a; rm README; echo one > '{name}'; echo two > y.ps1; touch z")
    assert len(snapshot.changed) == 5
    saved = [read(mirror, snapshot, file) for file in ("a", name, "y.ps1")]
    assert saved == [b"edit\n", b"one\n", b"two\n"]
    assert "y.ps1" in snapshot.problem
    assert "UTF-16" in snapshot.problem
    assert attempt("test ! -e y.ps1").changed == []


def test_a_file_from_setup_that_git_cannot_convert_is_no_problem(repo, attempt):
    repo.commit({".gitattributes": "*.ps1 working-tree-encoding=UTF-16\n"})
    snapshot = attempt("echo x > a", setup="echo one > x.ps1")
    assert (snapshot.changed, snapshot.problem) == (["a"], None)


@pytest.mark.parametrize("setup", [None, "touch gradlew.bat"])
@pytest.mark.parametrize("text", ["one\r\ntwo\r\n", "one\r\ntwo\n"])
def test_a_file_that_git_would_only_renormalise_is_not_changed(repo, mirror, attempt, text, setup):
    repo.commit({"gradlew.bat": text})
    repo.sh("echo '*.bat text eol=crlf' > .gitattributes; git add .gitattributes; git commit -qm a")
    assert attempt("touch -t 200101010000 gradlew.bat; echo x > a", setup).changed == ["a"]
    snapshot = attempt("chmod +x gradlew.bat", setup)
    assert snapshot.changed == ["gradlew.bat"]
    assert read(mirror, snapshot, "gradlew.bat") == text.encode()
    snapshot = attempt(r"printf 'three\r\n' >> gradlew.bat", setup)
    assert read(mirror, snapshot, "gradlew.bat") == b"one\ntwo\nthree\n"


FIXTURE = "test/fixtures/node_modules/p/index.js"


@pytest.mark.parametrize(
    "script",
    [
        "mv test tests",
        f"mv test tests; {COMMIT}",
        "git mv test tests",
        "cp -R test tests; rm -r test",
    ],
)
def test_tracked_files_that_match_an_ignore_rule_survive_a_rename(repo, attempt, script):
    repo.commit({FIXTURE: "p\n", "test/x.log": "x\n"})
    repo.sh(f"echo '*.log' > test/.gitignore; ln -s index.js {FIXTURE}.link; {COMMIT}")
    cache = "mkdir -p node_modules; echo other > node_modules/index.js"
    snapshot = attempt(f"{script}; {cache}")
    assert attempt("test ! -e tests").changed == []
    repo.git("mv", "test", "tests")
    assert snapshot.tree == repo.git("write-tree")


@pytest.mark.parametrize("script", ["rm -r test", "git rm -qr --cached test"])
def test_a_deleted_file_is_not_taken_to_have_moved_into_a_cache(repo, attempt, script):
    repo.commit({FIXTURE: "p\n"})
    assert attempt(script, setup="cp -R test/fixtures/node_modules .").changed == [FIXTURE]


SUBMODULE = "git -c protocol.file.allow=always submodule -q"


@pytest.fixture
def library(tmp_path):
    return Repo.create(tmp_path / "library")


@pytest.mark.parametrize("setup", [None, f"{SUBMODULE} update --init"])
@pytest.mark.parametrize(
    "script",
    [
        "git rm -q lib; git commit -qm gone",
        "git rm -q --cached lib",
        "rm -rf lib",
        "rm -rf lib; echo x > lib",
        "rm -rf lib; ln -s . lib",
        "git mv lib moved",
        f"git update-index --cacheinfo 160000,{'1' * 40},lib",
    ],
)
def test_a_change_to_a_submodules_link_is_a_problem(repo, library, attempt, script, setup):
    repo.sh(f"{SUBMODULE} add {library} lib; {COMMIT}")
    snapshot = attempt(script, setup)
    assert "the submodule lib" in snapshot.problem
    assert "lib" in snapshot.changed
    snapshot = attempt(f"echo x > a; {COMMIT}", setup)
    assert (snapshot.changed, snapshot.problem) == (["a"], None)


def test_adding_a_submodule_is_a_problem(library, attempt):
    assert "the submodule lib" in attempt(f"{SUBMODULE} add {library} lib").problem


def test_a_link_that_setup_moved_is_no_problem(repo, library, attempt):
    repo.sh(f"{SUBMODULE} add {library} lib; {COMMIT}")
    snapshot = attempt("echo x > a", setup=f"git update-index --cacheinfo 160000,{'1' * 40},lib")
    assert (snapshot.changed, snapshot.problem) == (["a"], None)


def test_a_draft_holds_the_edits_so_far_and_disturbs_nothing(repo, mirror, check_out):
    start = repo.commit({".gitignore": ".env\n"})
    (repo.path / ".env").write_text("secret")
    checkout = check_out()
    checkout.copy_in(repo.path, [".env"])
    agent = Repo(checkout.folder)
    agent.sh("echo built > by-setup")
    checkout.note_setup()
    agent.sh("echo x >> README; git add -f .env; git init -q a; git init -q a/b; touch a/b/new")
    status = agent.git("status", "--short")

    draft = checkout.draft().tree
    assert mirror.changed(start, draft) == [b"README", b"a/b/new"]
    assert (agent.git("status", "--short"), checkout.unchanged(["README"])) == (
        status,
        {"README": False},
    )
    assert checkout.snapshot().tree == draft
