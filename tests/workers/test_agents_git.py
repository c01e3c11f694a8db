"""A checkout is read with all that its agent did in git, not only the files in front of it."""

from random import Random

import pytest

from tests.support.repos import Repo
from workers.agent.checkout.restoring import Saved, restore, saved_commit

pytestmark = pytest.mark.slow

COMMIT = "git add -A; git commit -qm agent"
EDIT = "echo precious >> src/a"
SIDE = f"git switch -qc side; touch z; {COMMIT}; git switch -q -; touch y; {COMMIT}"
IN_A_CLONE = (
    f"git clone -q . ../c; (cd ../c; {EDIT}; git -c user.name=a -c user.email=a@b commit -qam c)"
)
CONFLICT = (
    f"git switch -qc side; echo 1 > src/a; {COMMIT}; git switch -q -; echo 2 > src/a; {COMMIT}"
)


@pytest.fixture
def repo(tmp_path):
    repo = Repo.create(tmp_path / "repo", {"src/a": "a\n", "docs/d": "d\n"})
    repo.commit({"docs/newer": "n\n", ".gitignore": "lib/\n"})
    return repo


def saved_text(mirror, repo, snapshot):
    """All that the attempt's ref would show."""
    commit = saved_commit(mirror, repo.git("rev-parse", "HEAD"), snapshot, "saved")
    return mirror.git("log", "--patch", "--diff-merges=first-parent", "--format=", commit)


@pytest.mark.parametrize(
    ("script", "place"),
    [
        (f"git switch -qc side; {EDIT}; {COMMIT}; git switch -q -", "the branch side"),
        (f"{EDIT}; {COMMIT}; git switch -q --detach HEAD~", "the branch work"),
        (f"git switch -q --detach; {EDIT}; {COMMIT}; git switch -q work", "made on no branch"),
        (f"{EDIT}; git stash -q", "stash@{0}"),
        (f"{EDIT}; git stash -q; echo other > docs/d; git stash -q", "stash@{1}"),
        (f"{SIDE}; {EDIT}; git merge -q --autostash --no-commit side", "an autostash"),
        (
            f"git init -q --bare ../b; git remote add origin ../b; git switch -qc s; {EDIT}; "
            f"{COMMIT}; git push -q origin s; git switch -q -",
            "the branch s",
        ),
        (f"{EDIT}; git stash -q; echo rival >> src/a", "stash@{0}"),
        ("echo precious > src/new; git stash -qu", "stash@{0}"),
        (f"git worktree add -q ../wt; cd ../wt; {EDIT}", "the worktree"),
        (f"git worktree add -q .wt/x; cd .wt/x; {EDIT}; {COMMIT}", "the branch x"),
        (f"git switch -qc s; {EDIT}; {COMMIT}; git switch -q -; git gc -q", "the branch s"),
        (f"git switch -q --detach; {EDIT}; {COMMIT}; git rebase -q work work", "on no branch"),
        (
            f"{SIDE}; git switch -q --detach; {EDIT}; {COMMIT}; git rebase -q side work",
            "on no branch",
        ),
        (f"{IN_A_CLONE}; git fetch -q ../c HEAD:s", "the branch s"),
        (f"{IN_A_CLONE}; git remote add c ../c; git fetch -q c; git branch s c/work", "branch s"),
        (
            "blob=$(echo precious | git hash-object -w --stdin); "
            'git update-index --add --cacheinfo "100644,$blob,src/new one"',
            "the index (src/new one)",
        ),
    ],
)
def test_work_left_elsewhere_in_git_is_saved_and_does_not_land(
    mirror, repo, attempt, script, place
):
    snapshot = attempt(script)
    assert place in snapshot.problem
    assert "+precious" in saved_text(mirror, repo, snapshot)


@pytest.mark.parametrize(
    "script",
    [
        f"git switch -qc side; {EDIT}; {COMMIT}",
        f"git switch -qc side; {EDIT}; {COMMIT}; git switch -q -; git merge -q side",
        f"git switch -qc side; {EDIT}; {COMMIT}; git switch -q -; git merge -q --squash side",
        f"{EDIT}; git stash -q; git stash apply -q",
        f"{EDIT}; git commit -qa --amend --no-edit",
        f"echo no > docs/d; {COMMIT}; git reset -q --hard HEAD~; {EDIT}",
        f"git sparse-checkout set src; {EDIT}",
        f"git sparse-checkout set --sparse-index src; {EDIT}; {COMMIT}",
        f"git switch -qc old HEAD~; {EDIT}",
        f"git update-index --skip-worktree docs/d; rm docs/d; {EDIT}",
        f"git update-index --assume-unchanged docs/d; echo local > docs/d; {EDIT}",
        f"git worktree add -q .wt/idle; {EDIT}",
        f"mkdir /tmp/$$.nm; ln -s /tmp/$$.nm node_modules; {EDIT}; rmdir /tmp/$$.nm",
        f'ln -s "$PWD/docs" src/docs; {EDIT}',
        f"echo notes >> .git/info/exclude; echo x > notes; {EDIT}",
        f"echo notes > ../mine; git config core.excludesFile $PWD/../mine; touch notes; {EDIT}",
        f"git config core.autocrlf true; rm docs/d; git checkout -q docs/d; {EDIT}",
        f"{EDIT}; {COMMIT}; git reset -q --soft HEAD~2; {COMMIT}",
        f"rm -rf .git; {EDIT}",
        f"echo no > src/new; git add src/new; rm src/new; {EDIT}",
        f"echo no > src/new; {COMMIT}; rm src/new; {COMMIT}; git reset -q HEAD~; {EDIT}",
        f"{IN_A_CLONE}; git pull -q ../c",
        f"{IN_A_CLONE}; git fetch -q ../c HEAD:s; git merge -q --squash s",
        f"git branch b; echo no > src/a; {COMMIT}; git rebase -q --force-rebase b; "
        f"git checkout -q b -- src/a; {EDIT}",
    ],
)
def test_only_what_the_agent_changed_lands(mirror, attempt, script):
    snapshot = attempt(script)
    assert (snapshot.changed, snapshot.problem) == (["src/a"], None)
    assert mirror.git("show", f"{snapshot.tree}:src/a") == "a\nprecious"


@pytest.mark.parametrize(
    "script",
    [
        f"{CONFLICT}; git merge side || :",
        f"{CONFLICT}; git merge side || {{ {COMMIT}; }}",
        f"{CONFLICT}; git rebase side || :",
        f"{CONFLICT}; git cherry-pick side || git add -A; git branch -D side",
        f"echo 1 > src/a; git stash -q; echo 2 > src/a; {COMMIT}; git stash pop || :",
    ],
)
def test_an_unfinished_conflict_never_lands(attempt, script):
    assert "conflict" in attempt(script).problem


@pytest.mark.parametrize(
    "script",
    [
        f"{EDIT}; git stash -q; git stash apply -q; echo more >> src/a",
        f"{EDIT}; git stash -q; echo o >> src/a; {COMMIT}; git stash pop -q || :; "
        r"printf 'a\no\nprecious\n' > src/a; git add -A",
        f"git stash -q; {EDIT}",
    ],
)
def test_a_stash_whose_work_is_in_the_files_or_is_setups_stops_nothing(attempt, script):
    snapshot = attempt(script, setup="echo local >> docs/d" if script.startswith("git") else None)
    assert (snapshot.changed, snapshot.problem) == (["src/a"], None)


def test_a_check_gets_no_output_that_setup_made_from_another_tree(attempt):
    build = "mkdir -p lib; touch lib/$(cat src/a)"
    assert attempt("echo b > src/a", setup=build, verify=f"{build}; test ! -e lib/a").changed


def test_markers_that_are_the_agents_own_text_land(attempt):
    snapshot = attempt(rf"printf '<<<<<<< a\n=======\n>>>>>>> b\n' > docs/merging; {COMMIT}")
    assert (snapshot.changed, snapshot.problem) == (["docs/merging"], None)


def test_the_next_attempt_gets_stray_work_as_a_branch(mirror, repo, attempt, tmp_path):
    start = repo.git("rev-parse", "HEAD")
    saved = saved_commit(mirror, start, attempt(f"{EDIT}; git stash -q"), "saved")
    mirror.push({"refs/wavelease/attempts/a": saved})
    restored = restore(mirror, Saved("refs/wavelease/attempts/a"), start, tmp_path / "patch", None)
    assert "saved/1" in attempt("true", restored=restored).problem
    snapshot = attempt("git cherry-pick saved/1", restored=restored)
    assert (snapshot.changed, snapshot.problem) == (["src/a"], None)


def test_the_agents_config_is_not_obeyed(attempt, tmp_path):
    trap = f"touch {tmp_path}/sprung"
    keys = ("core.fsmonitor", "diff.external", "merge.x.driver", "core.alternateRefsCommand")
    config = "; ".join(f"git config {key} '{trap}'" for key in keys)
    assert attempt(f"{EDIT}; git stash -q; {EDIT}; {config}").changed == ["src/a"]
    assert not (tmp_path / "sprung").exists()


def test_ignored_files_are_named_and_hidden_from_verify_but_caches_are_not(attempt):
    script = f"mkdir src/lib node_modules; touch src/lib/util node_modules/p .env.local; {EDIT}"
    verify = "test ! -e src/lib/util; test ! -e .env.local; test -e node_modules/p"
    snapshot = attempt(script, verify=verify, ignores=b".env.local\n")
    assert (snapshot.changed, snapshot.set_aside) == (["src/a"], [".env.local", "src/lib/util"])


def test_only_caches_and_setups_files_outlive_an_attempt_and_only_for_its_kind(attempt):
    def leave():
        setup = "mkdir -p lib; touch lib/by-setup"
        attempt("mkdir -p src/lib node_modules; touch src/lib/own node_modules/p", setup=setup)

    leave()
    attempt("test -e node_modules/p; test -e lib/by-setup; test ! -e src/lib")
    for kind in ("another setup", None):
        leave()
        assert attempt("test ! -e node_modules; test ! -e lib", kind=kind).changed == []


@pytest.mark.parametrize(("writes", "lands"), [(["uv.lock"], ["uv.lock"]), (["src"], [])])
def test_a_lock_file_from_setup_lands_for_the_task_that_leases_it(attempt, writes, lands):
    install = "echo resolved > uv.lock"
    assert attempt(install, setup=install, writes=writes).changed == lands


MOVES = [
    COMMIT,
    "git commit -qa --amend --no-edit",
    "git switch -qc b{n}",
    "git switch -q -",
    "git switch -q work",
    "git switch -q --detach",
    "git switch -qc b{n} HEAD~",
    "git stash -qu",
    "git stash -q",
    "git stash pop -q",
    "git reset -q --soft HEAD~",
    "git reset -q HEAD~",
    "git rebase -q work",
    "git rebase -q -",
    "git merge -q --no-edit -",
    "git sparse-checkout set src",
    "git sparse-checkout disable",
    "git worktree add -q ../w{n}; echo edit-{n} > ../w{n}/src/w{n}; echo {n} >> $MADE",
    "echo scratch{n} >> .git/info/exclude; echo x > scratch{n}",
    *["echo edit-{n} > src/e{n}; echo {n} >> $MADE"] * 5,
    *["echo edit-{n} >> src/a; echo {n} >> $MADE"] * 2,
]


@pytest.mark.parametrize("seed", range(20))
def test_whatever_moves_it_makes_each_edit_lands_or_is_saved(mirror, repo, attempt, tmp_path, seed):
    """A move that git refuses is skipped, as an agent would go on after it."""
    moves = [move.format(n=n) for n, move in enumerate(Random(seed).choices(MOVES, k=10))]
    (made := tmp_path / "made").touch()
    lines = [f"(set -e; {move}) >/dev/null 2>&1" for move in moves]
    snapshot = attempt("\n".join([f"set +e; MADE={made}", *lines, "true"]))

    edits = {f"edit-{n}" for n in made.read_text().split()}
    if snapshot.problem:
        kept = {line.lstrip("+") for line in saved_text(mirror, repo, snapshot).split("\n")}
    else:
        kept = set(mirror.git("grep", "-h", "", snapshot.tree).split("\n"))
        assert all(name.startswith("src/") for name in snapshot.changed), moves
        assert mirror.git("show", f"{snapshot.tree}:src/a").split("\n")[0] == "a", moves
    assert edits <= kept, moves
