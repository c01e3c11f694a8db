from wavelease.settings import Settings
from workers.git.mirror import Mirror
from workers.git.trusted import trusted_git
from workers.policy.delivery import workflows

STARTS = [
    "on: pull_request",
    "on: [push]",
    "\ufeffon:\r\n  pull_request:\r\n",
    "on: {pull_request: {branches: [main], paths: ['**.py'], types: [opened, synchronize]}}",
    "on: {pull_request: {paths-ignore: ['docs/**']}}",
    "on: {push: {branches: ['**'], tags: ['v*']}}",
    "on: [",
    "jobs: {}",
]
DOES_NOT = [
    "on: {schedule: [{cron: '0 0 * * *'}], workflow_dispatch: }",
    "on: {push: {branches: [main]}}",
    "on: {push: {tags: ['v*']}}",
    "on: {push: {branches-ignore: ['wavelease/**']}}",
    "on: {pull_request: {branches: ['release/*']}}",
    "on: {pull_request: {types: [closed]}}",
    "on: {pull_request: {paths: ['src/**', '!src/a.py']}}",
    "on: {pull_request: {paths-ignore: ['**.md', src]}}",
]


def test_only_workflows_that_the_change_would_start_are_awaited(repo, tmp_path):
    texts = {f".github/workflows/{n}.yml": text for n, text in enumerate(STARTS + DOES_NOT)}
    commit = repo.commit(texts | {".github/workflows/README.md": "on: push"})
    mirror = Mirror(tmp_path / "mirror", str(repo), trusted_git(tmp_path, Settings()))
    mirror.fetch(commit)
    found = workflows.expected(mirror, commit, "wavelease/a", "main", ["src/a.py", "docs/a.md"])
    assert sorted(texts[name] for name in found) == sorted(STARTS)
