"""What a person is told at the end of a run, and what `merge` will not do."""

import json

import pytest

from tests.support.desk import task
from tests.support.receivers import Mailbox
from tests.support.waiting import until
from wavelease import WaveleaseError
from wavelease.cli.branches.merging import merge_run

pytestmark = pytest.mark.slow

FINDING = json.dumps({"finding": {"severity": "P1", "text": "The cache is never emptied"}})
TASKS = [
    task("work", run="touch work work.log"),
    task("idle"),
    {
        "alias": "review",
        "agent": "reviewer",
        "depends_on": "work",
        "run": f"echo '{FINDING}' >> $WAVELEASE_REPORT",
    },
]
NEWS = ["review says CONCERN", "P1: The cache is never emptied", "idle changed nothing", "work.log"]


def test_the_closing_summary_has_every_caveat_and_the_time(shell, fleet, repo):
    repo.commit({".gitignore": "*.log\n"})
    report = fleet.run(*TASKS, repo=repo)
    done = shell("wait", report.run_id, WAVELEASE_URL=fleet.url, WAVELEASE_TOKEN=fleet.token)
    assert [words for words in [*NEWS, "Took "] if words not in done.out + done.err] == []
    assert [one.changed for one in report.tasks] == [True, False, None]


def test_the_notification_has_every_caveat_with_time_and_spend(fleet, repo):
    repo.commit({".gitignore": "*.log\n"})
    with Mailbox() as mailbox:
        fleet.client.add_target("bad-news", mailbox.url)
        fleet.run(*TASKS, repo=repo, notify=["bad-news"])
        body = until(lambda: mailbox.messages)[0].get_payload(decode=True).decode()
    assert [words for words in [*NEWS, "Took: ", "Spent: "] if words not in body] == []


def test_merge_destroys_no_file_of_the_users_and_takes_no_rewound_branch(fleet, repo):
    def refusal():
        with pytest.raises(WaveleaseError) as refused:
            merge_run(report)
        return str(refused.value)

    script = "echo x >> README; mkdir conf; touch .env conf/new out; git add -f .env conf out"
    report = fleet.run(task("a", [], run=script), repo=repo)
    repo.commit({"moved-on": "so that it is no fast-forward"})
    (repo.path / ".git/info/exclude").write_text(".env\nconf\nout\n")
    repo.sh("git config user.name Test; git config user.email test@localhost")
    head = repo.git("rev-parse", "HEAD")
    for mine in (".env", "conf", "out/deep/file"):
        repo.sh(f"mkdir -p $(dirname {mine}); echo only-copy > {mine}")
        assert f"would overwrite {mine}" in refusal()
        assert (repo.path / mine).read_text() == "only-copy\n"
        repo.sh(f"rm -r {mine.partition('/')[0]}")

    repo.sh("git update-index --assume-unchanged README; echo only-copy >> README")
    assert "your edits are as they were" in refusal()
    repo.sh(
        "grep -q only-copy README; git update-index --no-assume-unchanged README; git restore ."
    )

    repo.git("branch", "-f", report.branch, "main~")
    assert "no longer holds" in refusal()
    assert repo.git("rev-parse", "HEAD") == head
    repo.git("branch", "-f", report.branch, report.head)
    repo.sh("mkdir conf; echo mine > conf/beside")
    merge_run(report)
    assert (repo.path / "conf/new").exists()
