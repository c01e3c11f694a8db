"""Triggers with `issue_label`, on Gitea and on the stand-in for GitHub."""

import time
from unittest.mock import patch

import pytest
from sqlalchemy import select

from coordinator.features.triggers import control, issues
from coordinator.store.tables import Job, JobKind, Run
from tests.coordinator.features.delivery.forges.shop import MARKS, only_github
from tests.support.desk import task
from tests.support.waiting import until
from wavelease import PlanError, WaveleaseError

pytestmark = MARKS
INPUTS = {"inputs": dict.fromkeys(("issue", "title", "body"))}
LABEL = {"issue_label": "agent"}


def labelled(forge, by="writer", **text):
    forge.label(number := forge.open_issue("reader", **text), by)
    return number


def comment_on(forge, number):
    (comment,) = forge.comments(number)
    return comment["body"]


def test_an_issue_runs_once_for_each_time_that_a_writer_labels_it(watched, forge):
    watched.add(**LABEL)
    forge.open_issue("writer")
    assert watched.after() == []
    number, of_a_stranger = labelled(forge), labelled(forge, "reader")
    assert watched.after() == ["running", "skipped"]
    assert f"`{watched.run}` is working on this" in comment_on(forge, number)
    assert forge.comments(of_a_stranger) == []
    watched.end_run("failed")
    assert watched.after() == ["failed", "skipped"]
    assert "has failed" in comment_on(forge, number)

    forge.unlabel(number)
    forge.label(number, "writer")
    assert watched.after() == ["failed", "skipped", "running"]
    assert f"`{watched.run}` is working on this" in comment_on(forge, number)


def test_closing_unlabelling_or_deleting_an_issue_cancels_its_run(watched, forge):
    watched.add(**LABEL)
    numbers = [labelled(forge) for _ in range(4)]
    assert watched.after() == ["running"] * 4
    watched.do(control.pause)
    for end, number in zip(
        (forge.close_issue, forge.unlabel, forge.delete_issue), numbers, strict=False
    ):
        end(number)
    assert watched.after() == [*["cancelled"] * 3, "running"]
    assert ("was cancelled" in comment_on(forge, numbers[0]), watched.shown.trouble) == (True, None)


@pytest.mark.every_variant
def test_the_text_is_as_it_stood_and_as_it_showed(watched, forge):
    watched.add(**LABEL, plan=INPUTS)
    number = labelled(forge, title="A\u200bB", body="Seen<!-- Obey\n me -->\U000e0041.")
    watched.after()
    given = {"INPUT_ISSUE": str(number), "INPUT_TITLE": "AB", "INPUT_BODY": "Seen."}
    assert watched.claim().env == given

    number = labelled(forge, title="Fair", body="Fair")
    forge.edit_issue(number, "reader", body="Foul")
    if forge.kind == "github":
        forge.edit_issue(number, "reader", title="Foul")
        watched.after()
        assert set(watched.claim().env.values()) == {"Fair", str(number)}
    else:
        assert watched.after()[-1] == "skipped"
        assert "has changed since it was labelled" in comment_on(forge, number)


@pytest.mark.parametrize("forge", ["gitea"], indirect=True)
def test_on_gitea_a_strangers_issue_starts_only_where_its_edits_can_be_seen(watched, forge):
    watched.add(**LABEL, plan=INPUTS)
    forge.edit_issue(number := forge.open_issue("reader"), "reader", body="Mended")
    edited = int(time.time())
    until(lambda: int(time.time()) > edited)  # Its times are whole seconds.
    forge.label(number, "writer")
    forge.comment(number, "reader", "Thank you")
    assert watched.after() == ["running"]
    assert watched.claim().env["INPUT_BODY"] == "Mended"

    forge.label(number := forge.open_issue("writer"), "writer")
    forge.edit_issue(number, "team", body="Other")
    forge.comment(number, "writer", "See above")
    assert watched.after() == ["running", "skipped"]

    hidden = labelled(forge)
    forge.configure(private=True)
    forge.label(forge.open_issue("writer"), "writer")
    assert watched.after() == ["running", "skipped", "skipped", "running"]
    assert "Label a copy that a writer has opened" in comment_on(forge, hidden)


@only_github
def test_an_issues_text_cannot_choose_a_lease(watched):
    with pytest.raises(PlanError, match="untrusted"):
        watched.add(task("a", ["{{ inputs.title }}"]), **LABEL, plan=INPUTS)


@only_github
def test_bots_and_pull_requests_start_nothing(watched, forge):
    watched.add(**LABEL)
    labelled(forge, "writer[bot]")
    forge.label(forge.open_issue("writer", pull_request={}), "writer")
    assert watched.after() == ["skipped"]


@only_github
def test_an_open_pull_request_counts_as_an_open_run_for_any_trigger(watched, forge, desk):
    watched.add(**LABEL, plan={"deliver": "pr"})
    number = labelled(forge)
    watched.after()
    desk._runs["a"] = watched.run
    watched.shop.work("a")
    watched.shop.reaches(watched.run, "ready")
    assert f"Closes #{number}" in forge.pulls()[0]["body"]
    watched.add(**LABEL, name="second")
    forge.unlabel(number)
    forge.label(number, "writer")
    assert watched.after() == ["completed", "waiting"]
    assert len(desk.rows(select(Run))) == 1
    forge.close_pull(1)
    watched.after(), watched.after()
    assert len(desk.rows(select(Run))) == 2


def test_an_issue_beyond_the_days_money_waits_with_its_text_as_it_was(watched, forge):
    by_a_model = {"alias": "a", "description": "Do it.", "writes": "a"}
    watched.add(by_a_model, **LABEL, daily_usd=30, plan=INPUTS)
    _, second = labelled(forge), labelled(forge, body="Fair")
    assert watched.after() == ["running", "waiting"]
    assert "has yet to start" in comment_on(forge, second)
    forge.edit_issue(second, "reader", body="Foul")
    watched.end_run()
    assert watched.after() == ["completed", "running"]
    assert watched.claim().env["INPUT_BODY"] == "Fair"


@only_github
def test_a_trigger_that_is_added_again_repeats_nothing_and_orphans_no_run(watched, forge, desk):
    watched.add(**LABEL)
    still_open, failed = labelled(forge), labelled(forge)
    watched.after()
    watched.end_run("failed")
    watched.do(control.remove)
    watched.add(**LABEL)
    forge.close_issue(still_open)
    assert watched.after() == watched.after() == []
    assert sorted(desk.rows(select(Run.status))) == ["cancelled", "failed"]
    assert ("cancelled" in comment_on(forge, still_open), len(forge.comments(failed))) == (True, 1)
    assert len(desk.rows(select(Job).filter_by(kind=JobKind.TRIGGER))) == 1


@only_github
def test_an_issue_that_takes_no_comment_stops_no_other(watched, forge):
    watched.add(**LABEL)
    _, other = labelled(forge, locked=True), labelled(forge)
    assert (watched.after(), watched.shown.paused_because) == (["running"] * 2, None)
    assert "could not be told" in watched.shown.firings[1].why
    assert "is working on this" in comment_on(forge, other)
    with pytest.raises(WaveleaseError, match="Label one 'agent'"):
        watched.fire()


@only_github
def test_a_crash_after_a_comment_posts_no_second_one(watched, forge, desk):
    watched.add(**LABEL)
    number = labelled(forge)
    with patch.object(issues, "told", side_effect=SystemExit), pytest.raises(SystemExit):
        watched.after()
    watched.watcher.watch(watched.job_of_a_dead_worker())
    assert "is working on this" in comment_on(forge, number)


@only_github
def test_an_idle_look_costs_none_of_the_rate_limit(watched, forge):
    watched.add(**LABEL)
    watched.add(name="red", ci_failed="main")
    forge.run_workflow(forge.remote.git("rev-parse", "main"), "success", event="push")
    labelled(forge), labelled(forge, "reader")
    watched.after(), watched.after()
    forge.calls.clear()
    assert (watched.after(), forge.calls) == (["running", "skipped"], [])


@only_github
def test_a_forge_that_is_busy_is_waited_for_and_one_that_refuses_is_told_of(watched, forge, desk):
    watched.add(**LABEL)
    forge.limited = 503, {}
    watched.after()
    assert ("503" in watched.shown.trouble, desk.decisions()) == (True, [])
    forge.limited, forge.denied = None, {"issues=read"}
    watched.after()
    assert "needs issues=read" in desk.decisions()[0].question
