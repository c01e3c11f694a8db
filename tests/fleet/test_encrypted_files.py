"""A file that git-crypt encrypts is never in the clear on any ref."""

import shutil

import pytest

from tests.support.desk import UNWATCHED, task
from tests.support.repos import Repo

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not shutil.which("git-crypt"), reason="git-crypt is not installed"),
]

ROTATE = "echo password-two >> secrets/db"
COMMIT = "git add -A; git commit -qm agent"


@pytest.fixture
def repo(tmp_path):
    repo = Repo.create(tmp_path / "repo")
    repo.sh(f"git-crypt init; git-crypt export-key {tmp_path}/key")
    rules = "secrets/** filter=git-crypt diff=git-crypt\n"
    repo.commit({".gitattributes": rules, "secrets/db": "password-one\n"})
    yield repo
    repo.sh("! git cat-file --batch-all-objects --batch | grep -a password-")


@pytest.fixture
def run(fleet, repo, tmp_path):
    def run(script, unlocked=True, **fields):
        setup = f"git-crypt unlock {tmp_path}/key" if unlocked else None
        (tmp_path / "script").write_text(
            script.replace("KEY", f"{tmp_path}/key")
        )  # Out of the commit's message.
        one = task("a", ["."], run=f"sh -e {tmp_path}/script", max_attempts=1, **fields)
        return fleet.run(one, repo=repo, setup=setup, **UNWATCHED)

    return run


@pytest.mark.parametrize("script", [ROTATE, f"{ROTATE}; {COMMIT}"])
def test_an_edit_lands_encrypted_and_is_verified_in_the_clear(run, repo, script):
    report = run(f"{script}; echo password-new > secrets/new", verify="grep -q two secrets/db")
    assert report.status == "completed", report.tasks[0].attempts[0].error
    repo.git("merge", "-q", report.branch)
    assert (repo.path / "secrets/db").read_text() == "password-one\npassword-two\n"
    assert (repo.path / "secrets/new").read_text() == "password-new\n"


def test_an_unlocked_file_that_nobody_edited_is_no_change(run, repo):
    report = run("echo more >> README")
    assert repo.git("diff", "--name-only", "main", report.branch) == "README"


@pytest.mark.parametrize(
    ("script", "unlocked", "cause"),
    [
        ("echo password-new > secrets/new", False, "which `setup` must configure"),
        (f"{ROTATE}; rm .gitattributes", True, "took away the git filter"),
        (f"{ROTATE}; git config filter.git-crypt.clean cat", True, "changed the git filters"),
        ("mv secrets/db db", True, "copied a filtered file"),
        (f"git mv secrets conf; {ROTATE.replace('secrets', 'conf')}", True, "copied a filtered"),
        (f"{ROTATE}; cp secrets/db db.bak", True, "copied a filtered file"),
        ("echo password-new > secrets/new; cat secrets/new >> README", True, "copied a filtered"),
        ("git-crypt unlock KEY; mv secrets/db db", False, "copied a filtered file"),
        (f"{ROTATE}; git stash -q", True, "not saved, as they might show a secret"),
        (f"{ROTATE}; exit 1", True, "exit 1"),
    ],
)
def test_what_would_be_in_the_clear_is_refused_with_the_cause(run, script, unlocked, cause):
    report = run(script, unlocked)
    assert cause in report.tasks[0].attempts[0].error


def test_saved_work_is_restored_although_unlocking_wants_a_clean_tree(fleet, repo, gates, tmp_path):
    repo.sh(f"echo 'CHANGES merge=union' >> .gitattributes; echo old > CHANGES; {COMMIT}")
    script = f"{gates.hold('all')}; echo $WAVELEASE_TASK >> CHANGES"
    tasks = [task(alias, run=script, verify="true") for alias in "ab"]
    setup = f"git-crypt unlock {tmp_path}/key"
    run_id = fleet.submit(*tasks, repo=repo, shared=["CHANGES"], setup=setup)
    gates.reached("all", 2)
    gates.release("all")
    assert (fleet.settle(run_id).status, len(gates.arrivals("all"))) == ("completed", 2)
