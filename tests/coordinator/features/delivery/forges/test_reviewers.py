"""What reviewers say on a pull request, and what it shows them."""

import re

import httpx2
import pytest

from coordinator.features.telemetry.files import of_attempts
from tests.coordinator.features.delivery.forges.shop import FIX, MARKS, findings, only_github
from tests.support.agents import engineer
from tests.support.desk import WORKER, task
from tests.support.pictures import picture
from wavelease.api.telemetry import Upload
from wavelease.client import uploads

pytestmark = MARKS


def said(desk, alias):
    return [(one.by, one.text) for one in desk.task(alias).messages]


def by_models(shop, desk):
    desk.submit(engineer("a"), engineer("b"), run_id="r", repo=shop.location, deliver="pr")
    desk.settle()
    for alias in "ab":
        shop.work(alias)
    assert shop.look("r").stage == "ready"


def test_a_writers_comments_reach_the_conversation_of_the_file_once(shop_on, desk, forge):
    if forge.kind == "gitea":
        forge.token = forge.writers_token  # It is no administrator's, and may read comments.
    by_models(shop := shop_on(forge), desk)
    forge.review(1, "reader", approves=None, said="/wavelease delete it", comment="Delete it")
    forge.comment(1, "reader", "/wavelease delete it")
    for text in ("Looks fine", "Ask /wavelease later", "/waveleases are odd", "/wavelease"):
        forge.comment(1, "writer", text)
    assert (shop.look("r").stage, desk.report("r").status) == ("ready", "completed")
    forge.review(1, "writer", approves=None, said="Two things", comment="Use 10")
    forge.comment(1, "writer", "/wavelease add a test")
    for _ in range(2):
        shop.look("r")
    assert said(desk, "a-follow-up-1") == [("reviewer:writer", "a:1: Use 10")]
    assert said(desk, "b-follow-up-1") == [("reviewer:writer", "add a test")]
    assert (desk.claim("a-follow-up-1").continues, len(desk.statuses("r"))) == (True, 4)


@only_github
def test_a_bot_and_a_resolved_thread_start_nothing(shop, desk, forge):
    by_models(shop, desk)
    forge.review(1, "writer", approves=None, comment="Never mind")
    forge.resolve_threads(1)
    forge.review(1, "writer[bot]", said="No", comment="Rewrite it")
    forge.comment(1, "writer[bot]", "/wavelease rewrite it")
    assert (shop.look("r").stage, len(desk.statuses("r"))) == ("ready", 2)


@only_github
@pytest.mark.parametrize("fix", [FIX, None])
def test_a_comment_on_a_commands_work_goes_to_the_fix_and_never_fails_the_run(
    shop, desk, forge, fix
):
    shop.worked("a", deliver="pr", fix=fix)
    shop.look("a")
    forge.review(1, "writer", approves=None, comment="Use 10")
    shop.look("a")
    if fix:
        assert findings(shop, "fix-delivery-1") == ["a:1: Use 10"]
    assert desk.report("a").status == ("running" if fix else "completed")


@pytest.mark.parametrize(
    ("forge", "secrets"), [("gitea", []), ("github", []), ("github", ["KEY"])], indirect=["forge"]
)
def test_it_shows_screenshots_and_links_recordings(shop, desk, forge, secrets):
    desk.backend.settings = desk.backend.settings.model_copy(
        update={"public_url": "https://board.example"}
    )
    shop.submit("a", task("e2e", after=["a"], agent="tester"), deliver="pr", secrets=secrets)
    commit, attempt = shop.work("a"), desk.claim("e2e")
    for name, content in {"home [1].png": picture(), "tour.webm": b"\0", "notes.txt": b"x"}.items():
        upload = Upload(name=name, content=uploads.encoded(content))
        desk.do(of_attempts.receive, attempt.attempt_id, upload, who=WORKER)
    desk.finish(attempt, verdict="PASS", start=commit)
    shop.look("a")
    body = forge.pulls()[0]["body"]
    assert ("[tour.webm](<https://board.example/files/" in body, "notes" in body) == (True, False)
    if secrets:
        assert (
            "- [home \\[1\\].png](<https://board" in body,
            shop.remote.refs("refs/wavelease/evidence"),
        ) == (True, [])
        return
    link, at, name = re.search(
        r"!\[home \\\[1\\\]\.png\]\((\S+/(\w{40})/([\w.]+)\S*)\)", body
    ).groups()
    assert (shop.remote.files(at), name in shop.remote.files("wavelease/a")) == ({name}, False)
    if forge.kind == "gitea":
        assert httpx2.get(link, trust_env=False).content == picture()
