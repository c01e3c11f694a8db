"""Backlog tasks that are assigned to agents, and the end of an initiative."""

import json

import pytest

from coordinator.access import tokens
from coordinator.features import products
from coordinator.features.assignments import starting, threads
from coordinator.features.consults import staging
from coordinator.features.initiatives import control
from coordinator.features.knowledge import queries
from coordinator.features.runs import answers
from coordinator.features.runs import control as run_control
from coordinator.paging import Window
from coordinator.views.export import export
from tests.coordinator.features.delivery.test_initiatives import OUTSIDER, create
from tests.coordinator.features.triggers.keeper import person
from tests.support.desk import DIRECTOR
from tests.support.visitor import Visitor
from wavelease import WaveleaseError
from wavelease.api.actions import CommentRequest, Suggestion, TaskChange, TaskFields
from wavelease.api.decisions import DecisionRequest
from wavelease.api.initiatives import CompleteRequest, OwnRequest, ProductRequest
from wavelease.api.knowledge import Query


@pytest.fixture
def member(desk, repo):
    desk.do(products.register, ProductRequest(name="shop", repos=[str(repo)]))
    create(desk, product="shop")
    return person(desk, "member")


def thread(desk, who=OUTSIDER):
    return [
        (c.kind, c.text) for c in desk.do(threads.list_comments, "i", 1, Window(), who=who).items
    ]


def test_an_agent_does_its_task_and_a_reply_reaches_it(desk, member):
    desk.do(starting.add, "i", TaskFields(title="Document it", assignee="grace"), who=member)
    assert (thread(desk), desk.published("agents.default.default+*")) == ([], [])
    run = desk.do(starting.amend, "i", 1, TaskChange(assignee="scribe"), who=member).run_id
    attempt = desk.claim("backlog-1", run_id=run)
    assert (attempt.context.task.agent, desk.report(run).submitted_by) == ("scribe", "human:member")
    proposal = Suggestion(kind="create_task", title="Translate it", description="PREVIEW")
    desk.do(staging.propose, proposal, None, who=tokens.authenticate(desk.backend, attempt.token))
    desk.finish(attempt, result="RESULT")
    kinds, texts = zip(*thread(desk), strict=True)
    assert (kinds, "Translate it" in texts[1], texts[2]) == (
        ("note", "proposal", "result"),
        1,
        "RESULT",
    )
    assert "RESULT" not in str(thread(desk, DIRECTOR))
    assert ["PREVIEW" in str(desk.decisions(who)) for who in (member, OUTSIDER)] == [True, False]

    with pytest.raises(WaveleaseError, match="not a member"):
        desk.do(threads.add, "i", 1, CommentRequest(text="Mine"), who=OUTSIDER)
    desk.do(threads.add, "i", 1, CommentRequest(text="Shorter."), who=member)
    again = desk.claim("backlog-1-follow-up-1", run_id=run)
    assert "Shorter." in again.inbox.messages[0].words
    desk.finish(again, result="Cut.", heard=[again.inbox.messages[0].message_id])
    assert thread(desk)[-2:] == [("comment", "Shorter."), ("result", "Cut.")]
    assert "Shorter." in Visitor(desk).read("/initiatives/i/backlog", task=1)

    snapshot = json.loads(desk.do(export, "i", who=member).model_dump_json())
    assert [len(snapshot[part]) for part in ("runs", "backlog", "comments")] == [1, 1, 5]


def test_an_executed_action_can_assign_and_the_thread_says_what_stands_in_the_way(desk, member):
    task = TaskFields(title="Mend", assignee="engineer", repo="/absent")
    assert desk.do(starting.add, "i", task, who=member).run_id is None
    assert "No run was started" in thread(desk)[0][1]
    run = desk.do(starting.amend, "i", 1, TaskChange(repo=None), who=member).run_id
    agent = tokens.authenticate(desk.backend, desk.claim("backlog-1", run_id=run).token)
    desk.do(
        staging.propose,
        Suggestion(kind="create_task", title="More", assignee="scribe"),
        None,
        who=agent,
    )
    desk.answer("approve", who=member)
    assert [one.goal for one in desk.do(export, "i").runs] == ["Mend", "More"]
    desk.do(starting.amend, "i", 1, TaskChange(assignee="scribe"), who=member)
    assert f"run {run} is at work on it" in thread(desk)[-1][1]


@pytest.mark.parametrize("by", ["answer", "command"])
def test_completing_asks_for_the_lessons_and_keeps_them(desk, member, repo, by):
    desk.do(control.complete, "i")
    assert "What should later work learn" in desk.decisions()[0].question
    if by == "answer":
        desk.answer(text="Measure bursts first.", who=member)
    else:
        desk.do(control.complete, "i", CompleteRequest(lessons="Measure bursts first."))
    found = desk.do(queries.ask, Query(query="bursts", repo=str(repo)))
    assert ([one.title for one in found.citations], desk.decisions()) == (["Lessons of i"], [])


@pytest.mark.one_database
def test_a_task_is_assigned_anew_once_its_run_is_cancelled(desk, member, repo):
    first = desk.do(
        starting.add, "i", TaskFields(title="Do", assignee="engineer"), who=member
    ).run_id
    assert (
        desk.do(starting.amend, "i", 1, TaskChange(assignee="scribe"), who=member).run_id == first
    )
    desk.do(run_control.cancel, first)
    desk.settle()
    second = desk.do(starting.amend, "i", 1, TaskChange(assignee="scribe"), who=member).run_id
    desk.finish(desk.claim("backlog-1", run_id=second))
    desk.settle()
    moved = desk.do(starting.amend, "i", 1, TaskChange(repo=str(repo)), who=member)
    assert first != second == moved.run_id


@pytest.mark.one_database
def test_the_thread_says_when_its_agent_waits_or_does_not_hear(desk, member):
    run = desk.do(starting.add, "i", TaskFields(title="Do", assignee="engineer"), who=member).run_id
    agent = tokens.authenticate(desk.backend, desk.claim("backlog-1", run_id=run).token)
    asked = desk.do(answers.ask, DecisionRequest(question="Which?"), who=agent)
    assert asked.decision_id in thread(desk)[-1][1]
    desk.do(control.own, "i", OwnRequest())
    desk.do(threads.add, "i", 1, CommentRequest(text="Shorter."), who=member)
    kept, (_, note) = thread(desk)[-2:]
    assert (kept, "did not reach engineer" in note) == (("comment", "Shorter."), True)
