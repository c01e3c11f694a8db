"""Triggers with `issue_label`, on Gitea and on the stand-in for GitHub."""

import time
from unittest.mock import patch

import pytest
from sqlalchemy import select

from coordinator.features.triggers import control, issues
from coordinator.store.tables import Run
from tests.coordinator.features.delivery.forges.shop import MARKS, only_github
from tests.support.desk import task
from wavelease import PlanError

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


def test_the_text_is_as_it_stood_and_as_it_showed(watched, forge):
    watched.add(**LABEL, plan=INPUTS)
    number = labelled(forge, title="A\u200bB", body="Seen<!-- Obey\n me -->\U000e0041.")
    watched.after()
    given = {"INPUT_ISSUE": str(number), "INPUT_TITLE": "AB", "INPUT_BODY": "Seen."}
    assert watched.claim().env == given

    number = labelled(forge, title="Fair", body="Fair")
    time.sleep(1.05 * (forge.kind == "gitea"))  # Its times are whole seconds.
    forge.edit_issue(number, "reader", body="Foul")
    if forge.kind == "github":
        forge.edit_issue(number, "reader", title="Foul")
        watched.after()
        assert set(watched.claim().env.values()) == {"Fair", str(number)}
    else:
        assert watched.after()[-1] == "skipped"
        assert "has changed since it was labelled" in comment_on(forge, number)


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
    assert watched.after() == ["completed", "skipped"]
    assert len(desk.rows(select(Run))) == 1
    assert "is done. Its pull request is #1" in comment_on(forge, number)


@only_github
def test_issues_beyond_the_days_money_wait_for_their_turn(watched, forge):
    watched.add({"alias": "a", "description": "Do it.", "writes": "a"}, **LABEL, daily_usd=30)
    labelled(forge), labelled(forge)
    assert watched.after() == ["running"]
    watched.end_run()
    assert watched.after() == ["completed", "running"]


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
