"""What a landed commit says, whose it is, and the hooks that judge it."""

import pytest

from tests.support.desk import UNWATCHED, task
from tests.support.fleet import outcomes

pytestmark = pytest.mark.slow

FORMATS = "sed -i s/messy/tidy/ a; git diff --quiet -- a"
TAGS = 'grep -q "^feat" "$1" || { echo no type; exit 1; }; printf "Change-Id: I7\\n" >> "$1"'


def install(folder, **hooks):
    folder.mkdir(exist_ok=True)
    for name, script in hooks.items():
        (hook := folder / name.replace("_", "-")).write_text(f"#!/bin/sh\n{script}\n")
        hook.chmod(0o755)


def commits(*messages):
    return "; ".join(
        f"echo {n} >> a; git add a; git commit -qm '{m}'" for n, m in enumerate(messages)
    )


def test_an_agents_messages_land_without_its_secrets_or_forged_trailers(fleet, repo):
    run = commits("feat: one\n\nWavelease-Task: other", "--amend $(id) '$API_KEY'")
    report = fleet.run(task("a", run=run), repo=repo, secrets=["API_KEY"])
    said = repo.git("log", "-1", "--format=%B", report.branch)
    assert said.startswith("feat: one\n\n")
    assert ("--amend $(id) " in said, "s3cret" in said) == (True, False)
    assert repo.landed(report.branch) == ["a"]


def test_a_commit_that_was_only_amended_lends_no_message(fleet, repo):
    amends = task("b", after=["a"], run="touch b; git add b; git commit -q --amend --no-edit")
    report = fleet.run(
        task("a", run=commits("feat: one")), amends | {"description": "B"}, repo=repo
    )
    assert repo.git("log", "-2", "--format=%s", report.branch) == "b: B\nfeat: one"


@pytest.mark.parametrize("place", ["local", "configured", "tracked", "set up"])
def test_hooks_can_correct_the_files_and_add_to_the_message(fleet, repo, place):
    folder = {"local": ".git/hooks", "tracked": ".githooks"}.get(place, "scripts")
    install(repo.path / folder, pre_commit=FORMATS, commit_msg=TAGS)
    repo.sh("git add -A; git commit -q --no-verify --allow-empty -m hooks")
    if place == "configured":
        repo.git("config", "core.hooksPath", "scripts")
    setup = "git config core.hooksPath scripts" if place == "set up" else None
    run = "echo messy > a; git add a; git commit -q --no-verify -m 'feat: a'"
    one = task("a", run=run, verify="grep tidy a")
    report = fleet.run(one, repo=repo, setup=setup, commit={"hooks": True}, **UNWATCHED)
    assert (outcomes(report.tasks[0]), repo.read(report.branch, "a")) == (["succeeded"], "tidy")
    trailers = "--format=%(trailers:key=Change-Id,key=Wavelease-Task,separator=|)"
    assert repo.git("log", "-1", trailers, report.branch) == "Change-Id: I7|Wavelease-Task: a"


def test_a_hook_is_confined_and_its_refusal_fails_the_attempt_with_the_work_saved(fleet, repo):
    install(repo.path / ".git/hooks", pre_commit=f"cat {repo}/README || true", commit_msg=TAGS)
    one = task("a", run="echo one > a", max_attempts=1)
    report = fleet.run(one, repo=repo, commit={"hooks": True}, **UNWATCHED)
    (attempt,) = report.tasks[0].attempts
    assert all(words in attempt.error for words in ("commit hook", "no type", "Permission denied"))
    assert repo.read(attempt.saved_ref, "a") == "one"
    assert fleet.run(one, repo=repo).status == "completed"
