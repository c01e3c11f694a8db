"""What lands, and what does not."""

import pytest

from tests.support.desk import UNWATCHED, task
from tests.support.fleet import by_alias
from tests.support.repos import Repo

pytestmark = pytest.mark.slow

FILES = {
    "src/a.txt": "a\n" * 20,
    "src/b.txt": "b\n",
    "src/run.sh": "true\n",
    ".gitignore": "*.log\n",
}


@pytest.fixture
def repo(tmp_path):
    return Repo.create(tmp_path / "repo", FILES)


def refused(fleet, repo, script, writes=("src",), **options):
    """Runs a task that must land nothing. Returns its attempt."""
    one = task("a", list(writes), run=script, max_attempts=1)
    report = fleet.run(one, repo=repo, **UNWATCHED, **options)
    assert (report.status, repo.landed(report.branch)) == ("failed", [])
    return report.tasks[0].attempts[0]


@pytest.mark.parametrize(
    "script",
    [
        "rm src/b.txt; mv src/a.txt src/moved.txt",
        "chmod +x src/run.sh; ln -s a.txt src/link; ln -s /nowhere src/dangling",
        r"printf '\000\377\r\n' > src/blob; printf 'crlf\r\n' > src/dos; : > src/empty",
        r"""cd src; echo 1 > 'a b'; echo 2 > é; echo 3 > '-x*"'; echo 4 > "$(printf '\351')" """,
        "rm src/b.txt; mkdir src/b.txt; echo x > src/b.txt/inner",
        "echo 1 > src/one; git add -A; git commit -qm one; git mv src/b.txt src/c; git commit -m 2",
        "git checkout -qb side; echo x > src/x.log; git add -f src/x.log; git commit -qm forced",
    ],
)
def test_a_change_lands_exactly_as_the_same_commands_give_by_hand(fleet, repo, tmp_path, script):
    report = fleet.run(task("a", ["src"], run=f"set -e; {script}"), repo=repo)
    by_hand = repo.clone(tmp_path / "by-hand")
    by_hand.sh(f"{script}; git add -A")
    assert repo.git("rev-parse", f"{report.branch}^{{tree}}") == by_hand.git("write-tree")
    assert repo.git("rev-parse", f"{report.branch}^") == repo.git("rev-parse", "main")
    assert report.head == report.tasks[0].commit == repo.git("rev-parse", report.branch)
    assert repo.refs("refs/wavelease/attempts") == []


@pytest.mark.parametrize(
    ("script", "named"),
    [("echo x > src/fine; echo x > stray", "stray"), ("mv src/a.txt a.txt", "a.txt")],
)
def test_a_write_outside_the_lease_lands_nothing_and_names_the_files(fleet, repo, script, named):
    attempt = refused(fleet, repo, script)
    assert f"outside its lease: {named}." in attempt.error
    assert named in repo.files(attempt.saved_ref)


def test_a_rename_into_the_lease_from_outside_lands_nothing(fleet, repo):
    assert "src/a.txt" in refused(fleet, repo, "mkdir new; mv src/a.txt new", ["new"]).error


def test_protected_paths_never_land(fleet, repo):
    attempt = refused(fleet, repo, "echo x > src/b.txt", protected=["src/b.txt"])
    assert "what the plan protects: src/b.txt" in attempt.error


def test_the_users_tree_index_branches_and_origin_are_never_touched(fleet, repo, tmp_path):
    clone = repo.clone(tmp_path / "clone")
    clone.sh("git branch other; echo staged > src/b.txt; git add -A; echo dirty > src/a.txt")
    before = clone.git("status", "--porcelain"), (clone.path / ".git/index").read_bytes()
    report = fleet.run(task("a", run="echo x > a"), repo=clone)
    assert (clone.path / ".git/index").read_bytes() == before[1]
    assert clone.git("status", "--porcelain") == before[0]
    assert clone.git("rev-parse", "main", "other").split() == [repo.git("rev-parse", "main")] * 2
    assert (clone.landed(report.branch), repo.refs("refs")) == (["a"], ["refs/heads/main"])


def test_a_landing_waits_while_its_branch_is_checked_out(fleet, repo, gates):
    run = fleet.submit(
        task("a", run=f"{gates.hold('a')}; echo slow > a"),
        task("dependent", after=["a"], run="cat a"),
        repo=repo,
        branch="work",
    )
    gates.reached("a")
    repo.git("switch", "-q", "work")
    gates.release("a")
    fleet.reaches(run, "a", "landing", f"checked out in {repo}")
    assert (fleet.task(run, "dependent").status, repo.landed("work")) == ("pending", [])
    repo.git("switch", "-q", "main")
    assert by_alias(fleet.settle(run))["dependent"].result == "slow\n"


def test_cancel_gives_up_a_landing_that_cannot_go_on(fleet, repo, gates):
    run = fleet.submit(task("a", run=f"{gates.hold('a')}; echo x > a"), repo=repo, branch="work")
    gates.reached("a")
    repo.git("branch", "-D", "work")
    gates.release("a")
    fleet.reaches(run, "a", "landing", "was deleted")
    fleet.client.cancel(run)
    (attempt,) = fleet.settle(run).tasks[0].attempts
    assert (attempt.outcome, repo.read(attempt.saved_ref, "a")) == ("stopped", "x")
    assert repo.refs("refs/wavelease/landed") == [f"refs/wavelease/landed/{attempt.attempt_id}"]


def test_a_new_file_does_not_follow_a_folder_that_was_renamed(fleet, repo, gates):
    script = f"{gates.hold('a')}; echo x > src/new"
    run = fleet.submit(task("a", ["src"], run=script), repo=repo, branch="work")
    gates.reached("a")
    repo.on_branch("work", "git mv src lib")
    gates.release("a")
    fleet.settle(run)
    assert {name for name in repo.files("work") if name.endswith("new")} == {"src/new"}


def test_the_landing_checks_the_real_diff(fleet, repo, gates):
    """The agent's edit is inside its lease, but a rename would carry it outside."""
    script = f"{gates.hold('a')}; echo x >> src/a.txt"
    one = task("a", ["src"], run=script, max_attempts=1)
    run = fleet.submit(one, repo=repo, branch="work", **UNWATCHED)
    gates.reached("a")
    repo.on_branch("work", "git mv src/a.txt moved.txt")
    gates.release("a")
    assert "outside its lease: moved.txt" in fleet.settle(run).tasks[0].attempts[0].error
    assert repo.landed("work") == []


def test_an_edit_inside_a_submodule_fails_and_names_it(fleet, repo, tmp_path):
    library = Repo.create(tmp_path / "library")
    repo.sh(
        f"git -c protocol.file.allow=always submodule -q add {library} src/lib; git commit -qm s"
    )
    setup = "git -c protocol.file.allow=always submodule -q update --init"
    attempt = refused(fleet, repo, "echo x >> src/lib/README", setup=setup)
    assert "the submodule src/lib" in attempt.error
    assert repo.read(attempt.saved_ref, "src/lib/README") == "hello\nx"
    assert "the submodule src/lib" in refused(fleet, repo, "echo x > src/lib/new").error
    report = fleet.run(task("a", run="cp src/lib/README a"), repo=repo, setup=setup)
    assert repo.git("diff", "--name-only", "main", report.branch) == "a"


def test_an_edit_to_an_lfs_file_fails_and_names_it(fleet, repo):
    pointer = "version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 1\n"
    repo.commit({".gitattributes": "*.bin filter=lfs -text\n", "src/big.bin": pointer})
    script = "grep -q ^oid src/big.bin && echo x > src/big.bin"
    assert "Git LFS: src/big.bin" in refused(fleet, repo, script).error


def test_a_nested_repository_lands_as_plain_files_and_caches_are_left_out(fleet, repo):
    script = """set -e
        mkdir -p new/deep __pycache__ node_modules/x; touch __pycache__/m.pyc node_modules/x/i.js
        cd new; git init -q; echo 1 > one; cd deep; git init -q; echo 2 > two; git add two
    """
    report = fleet.run(task("new", run=script), repo=repo)
    assert repo.files(report.branch) == {*FILES, "new/one", "new/deep/two"}


def test_all_that_a_failing_agent_leaves_is_saved(fleet, repo):
    script = "echo edit > src/b.txt; echo new > src/new; touch .git/index.lock; exit 1"
    saved = refused(fleet, repo, script).saved_ref
    assert (repo.read(saved, "src/b.txt"), repo.read(saved, "src/new")) == ("edit", "new")


def test_the_worker_runs_no_hook_or_config_that_the_agent_wrote(fleet, repo, tallies):
    trap = f"touch {tallies}/sprung"
    script = f"""
        for scope in --local --global; do
            git config $scope filter.trap.clean '{trap}; cat'
            git config $scope core.fsmonitor '{trap}'
        done
        for hook in pre-push post-index-change reference-transaction; do
            printf '#!/bin/sh\n{trap}' > .git/hooks/$hook; chmod +x .git/hooks/$hook
        done
        echo 'b.txt filter=trap' > src/.gitattributes; touch src/b.txt
    """
    second = task("b", ["src"], after=["a"], run="rm ~/.gitconfig; ls .git/hooks; echo x > src/x")
    report = fleet.run(task("a", ["src"], run=script), second, repo=repo)
    assert (repo.landed(report.branch), report.tasks[1].result) == (["a", "b"], "")
    assert not (tallies / "sprung").exists()


def test_what_setup_verify_and_checkers_write_is_not_part_of_the_change(fleet, repo):
    report = fleet.run(
        task("a", ["src"], run="cat built; echo mine >> src/a.txt", verify="echo v > src/verified"),
        task("check", ["."], after=["a"], agent="tester", run="echo c > checked"),
        repo=repo,
        setup="echo ready > built; { echo top; cat src/a.txt; } > t; mv t src/a.txt",
    )
    assert [t.result for t in report.tasks] == ["ready\n", ""]
    assert repo.files(report.branch) == set(FILES)
    assert repo.read(report.branch, "src/a.txt") == FILES["src/a.txt"] + "mine"


def test_copied_files_reach_the_agent_and_never_land_or_linger(fleet, repo):
    (repo.path / "env.log").write_text("KEY=1")
    script = "cat env.log; git add -f env.log; echo x > a"
    report = fleet.run(task("a", ["."], run=script), repo=repo, copy=["env.log"])
    assert (report.tasks[0].result, repo.files(report.branch)) == ("KEY=1", {*FILES, "a"})
    assert list(fleet.folder.glob("home/workers/*/slots/*/*/checkout/env.log")) == []


def test_a_branch_is_continued_or_reset_and_may_start_from_a_tag(fleet, repo, tmp_path):
    repo.git("tag", "-am", "v1", "v1")
    repo.commit({"later": "x"})
    remote = repo.clone(tmp_path / "remote.git", "--bare")
    place = {"repo": f"file://{remote}", "branch": "work", "base": "v1"}
    first = fleet.run(task("a", run="git describe | tee a"), **place)
    fleet.run(task("b", run="echo x > b"), **place)
    assert (first.tasks[0].result, remote.landed("work")) == ("v1\n", ["a", "b"])
    fleet.run(*(task(n, run=f"echo x > {n}") for n in "cd"), branch_mode="reset", **place)
    assert remote.files("work") == {*FILES, "c", "d"}
    assert remote.landed(*remote.refs("refs/wavelease/replaced")) == ["a", "b"]


def test_a_read_only_run_makes_no_branch(fleet, repo):
    report = fleet.run(task("look", agent="explore", run="cat src/b.txt"), repo=repo)
    assert (report.tasks[0].result, repo.refs("refs/heads")) == ("b\n", ["refs/heads/main"])
