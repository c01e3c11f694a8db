"""Consults, the backlog, and the staged actions that lead from one to the other."""

import json
from dataclasses import replace

import pytest

from coordinator.access import tokens
from coordinator.access.principal import Principal
from coordinator.features.consults import asking, log, staging
from coordinator.features.delivery import control as delivering
from coordinator.features.hosted import interruptions
from coordinator.features.initiatives import backlog_editing, control, summaries
from coordinator.features.knowledge import entries
from coordinator.features.knowledge import usage as knowledge_usage
from coordinator.features.runs import answers, extensions
from coordinator.features.runs import control as steering
from coordinator.features.status import inbox
from coordinator.features.talking import telling
from coordinator.paging import Window
from coordinator.views import audit, reports
from tests.coordinator.features.delivery.shop import DAY
from tests.coordinator.features.delivery.test_initiatives import MEMBER, OUTSIDER, create
from tests.coordinator.features.knowledge.test_knowledge import add, cited
from tests.coordinator.web.test_browser import markup
from tests.support.desk import HUMAN, task, usage
from tests.support.visitor import Visitor
from wavelease import WaveleaseError
from wavelease.api.actions import StageRequest, Suggestion, TaskChange, TaskFields
from wavelease.api.consults import ConsultRequest
from wavelease.api.decisions import DecisionRequest
from wavelease.api.initiatives import InitiativeChange
from wavelease.api.wire import CleanupRequest, ExtendRequest
from wavelease.base.levels import Level

URGENT = {"kind": "set_priority", "task": 1, "priority": "urgent"}


def consulted(desk, *actions, who=HUMAN, question="What is blocking us?", usd=0.0, citations=()):
    """Returns its id, and what its planner was told."""
    asked = desk.do(asking.ask, "i", ConsultRequest(question=question), who=who)
    attempt = desk.claim("consult", run_id=asked.consult_id)
    reply = {"answer": "The review.", "citations": citations, "suggested_actions": actions}
    desk.finish(attempt, result=json.dumps(reply), usage=usage(usd, tokens=round(usd * 1000)))
    return asked.consult_id, attempt.context.task.description


def stage(desk, consult, index=0, who=HUMAN, **more):
    return desk.do(staging.stage, StageRequest(consult_id=consult, index=index, **more), who=who)


def execute(desk, action, who=HUMAN):
    desk.do(staging.answer, action.action_id, True, who=who)
    desk.settle()
    return desk.do(staging.get, action.action_id)


def backlog(desk):
    return desk.do(backlog_editing.list_tasks, "i", True, Window()).items


def pending(desk, who=HUMAN):
    return [one.status for one in desk.do(staging.pending, "i", 1, Window(), who=who).items]


@pytest.fixture
def desk(desk):
    create(desk)
    desk.do(backlog_editing.add, "i", TaskFields(title="Write the limiter", assignee="ada"))
    return desk


def test_a_planner_is_told_the_state_and_what_the_asker_may_see_even_in_a_pause(desk):
    run = desk.submit(task("a", approval=True), initiative="i", goal="Add limits")
    desk.settle()
    add(desk, "Blocking calls", "Open to all")
    add(desk, "Blocking vendors", "For few", level="CONFIDENTIAL")
    add(desk, "Blocking habits", "Mine alone", kind="preference", who=MEMBER)
    desk.do(control.pause, "i")
    consult, told = consulted(desk, who=MEMBER, citations=[f"run:{run}", "kb:1", "kb:2"])
    assert all(
        words in told for words in ("Add limits", "May task a start", "Write the", "Open to")
    )
    assert not any(words in told for words in ("vendors", "habits"))
    answered = desk.do(log.get, consult)
    assert [one.title for one in answered.citations] == ["Add limits", "Blocking calls"]
    assert "Q: What is blocking us?" in consulted(desk, who=MEMBER, question="And then?")[1]


def test_the_log_is_paged_sorted_and_summed_for_members_alone(desk):
    ids = [
        consulted(desk, who=who, usd=usd)[0]
        for who, usd in ((MEMBER, 0.3), (HUMAN, 0.1), (MEMBER, 0.2))
    ]
    for order, wanted in {"recency": (2, 1, 0), "cost": (0, 2, 1), "asker": (1, 2, 0)}.items():
        first = desk.do(log.entries, "i", order, Window(limit=2))
        rest = desk.do(log.entries, "i", order, Window(first.next, 2))
        assert [one.consult_id for one in first.items + rest.items] == [ids[n] for n in wanted]
    spent = desk.do(log.spend, "i")
    assert (spent.initiative.usd, spent.own.tokens, spent.by_person["member"].usd) == (
        0.6,
        100,
        0.5,
    )

    for refused in ((log.entries, "i", "cost", Window()), (log.get, ids[0])):
        with pytest.raises(WaveleaseError, match="member"):
            desk.do(*refused, who=OUTSIDER)
    zeros, run = (
        desk.do(log.spend, "i", who=OUTSIDER),
        desk.do(reports.report, ids[0], who=OUTSIDER),
    )
    assert (zeros.initiative.usd, zeros.by_person, run.spend.usd) == (0, {}, 0)
    assert (run.tasks[0].result, run.tasks[0].spend.tokens) == (None, 0)


def test_each_kind_changes_nothing_until_it_is_executed_and_then_once(desk):
    fields = {"priority": "high", "status": "deferred", "assignee": None, "due_date": "2030-01-31"}
    fields |= {"description": "New", "cycle": "Q1"}
    suggested = [{"kind": f"set_{name}", "task": 1, name: value} for name, value in fields.items()]
    suggested += [{"kind": "create_task", "title": "Document it"}, {"kind": "link_task", "task": 1}]
    before, (consult, _) = backlog(desk), consulted(desk, *suggested, {"kind": "set_status"})
    staged = [stage(desk, consult, index) for index in range(8)]
    desk.settle()
    assert (backlog(desk), len(desk.decisions())) == (before, 8)
    assert 'priority from "normal" to "high"' in staged[0].preview
    assert [execute(desk, action).status for action in staged] == ["executed"] * 8

    assert stage(desk, consult, 6).status == "executed"
    with pytest.raises(WaveleaseError, match="answered already"):
        execute(desk, staged[6])
    with pytest.raises(WaveleaseError, match="set_status needs status, task"):
        stage(desk, consult, 8)
    first, second = backlog(desk)
    assert first.model_dump(mode="json", include={*fields, "links"}) == fields | {
        "links": [f"run:{consult}"]
    }
    assert second.title == "Document it"


def test_an_agents_proposal_is_pending_for_members_and_an_event_for_all(desk):
    desk.submit(task("a"), initiative="i")
    agent = tokens.authenticate(desk.backend, desk.claim("a").token)
    action, again = (desk.do(staging.propose, Suggestion(**URGENT), None, who=agent) for _ in "12")
    assert (action, pending(desk), pending(desk, OUTSIDER)) == (again, ["open"], [])
    events = desk.do(summaries.list_events, "i", Window(), 1, who=OUTSIDER).items
    assert "is proposed: Set the priority of task 1 to urgent" in events[-1].message
    for who in (agent, OUTSIDER, Principal("default", "service", "member")):
        with pytest.raises(WaveleaseError) as refusal:
            execute(desk, action, who)
        assert refusal.value.code == "forbidden"
    desk.do(staging.answer, action.action_id, True)
    assert pending(desk) == ["executing"]
    desk.settle()
    assert (pending(desk), backlog(desk)[0].priority) == ([], "urgent")


def test_a_request_tightens_the_confirmation_and_never_loosens_it(desk):
    consult, _ = consulted(desk, URGENT, {"kind": "create_task", "title": "More"})
    action = stage(desk, consult, confirmation="another_member")
    assert stage(desk, consult, confirmation="member").confirmation == "another_member"
    with pytest.raises(WaveleaseError, match="another member than ada"):
        desk.answer("approve")
    assert execute(desk, action, MEMBER).status == "executed"
    desk.do(control.amend, "i", InitiativeChange(confirmation="another_member"), who=MEMBER)
    with pytest.raises(WaveleaseError, match="cannot loosen"):
        stage(desk, consult, 1, confirmation="member")
    with pytest.raises(WaveleaseError, match="administer"):
        desk.do(control.amend, "i", InitiativeChange(confirmation="member"), who=MEMBER)


def test_an_action_that_is_cancelled_expired_or_outdated_changes_nothing(desk):
    consult, _ = consulted(desk, URGENT)
    desk.do(staging.answer, stage(desk, consult).action_id, False)
    desk.settle()
    expiring = stage(desk, consult)
    desk.age(DAY + 1)
    assert (desk.decisions(), desk.do(staging.get, expiring.action_id).outcome) == (
        [],
        "it has expired",
    )
    outdated = stage(desk, consult)
    desk.do(backlog_editing.amend, "i", 1, TaskChange(priority="low"))
    assert "has changed since the preview" in execute(desk, outdated).outcome
    assert backlog(desk)[0].priority == "low"
    assert "has changed" in desk.do(log.get, consult).suggested_actions[0].failure


def test_a_backlog_task_holds_up_completion_until_a_run_takes_it_up(desk):
    with pytest.raises(WaveleaseError, match="task 1 is in the backlog"):
        desk.do(control.complete, "i")
    run = desk.submit(task("backlog-1"), initiative="i")
    desk.do(steering.cancel, run)
    assert [
        one.run_id for one in desk.do(backlog_editing.list_tasks, "i", False, Window()).items
    ] == [None]
    desk.do(telling.retry, run, None)
    desk.do(backlog_editing.add, "i", TaskFields(title="Document it"))
    desk.do(extensions.extend, run, ExtendRequest(tasks=[task("backlog-2")]))
    desk.complete("backlog-1")
    desk.finish(desk.claim("backlog-2", run_id=run))
    assert (backlog(desk)[0].run_id, desk.do(control.complete, "i").status) == (run, "completed")


def test_a_consult_is_as_high_as_what_it_was_told_and_every_secret_read_is_audited(desk):
    add(desk, "Blocking the merger", level="SECRET")
    consult, told = consulted(desk, URGENT)
    (masked,) = desk.do(log.entries, "i", "recency", Window(), who=MEMBER).items
    assert ("the merger" in told, masked.masked, masked.excerpt) == (True, True, None)
    with pytest.raises(WaveleaseError, match="is SECRET"):
        desk.do(log.get, consult, who=MEMBER)
    with pytest.raises(WaveleaseError, match="comes from SECRET material"):
        stage(desk, consult)
    cleared = replace(MEMBER, clearance=Level.SECRET)
    assert desk.do(log.get, consult, who=cleared).answer == "The review."
    events = desk.do(audit.list_events, None, None, Window(limit=1000)).items
    reads = [e.message for e in events if (e.kind, e.actor) == ("secret.read", "human:member")]
    assert reads == [f"run {consult}, masked"] * 2 + [f"run {consult}"]
    assert any("entry 1 of the knowledge base" in event.message for event in events)


def test_raising_a_page_raises_the_consults_that_were_told_it_or_their_answers(desk):
    before, _ = consulted(desk, question="Anything?")
    page = add(desk, "Blocking the merger")
    (quoting, _), (later, _) = consulted(desk), consulted(desk, question="Why so?")
    anothers, _ = consulted(desk, who=MEMBER, question="Anything?")
    desk.do(entries.classify, page, Level.CONFIDENTIAL)
    levels = [desk.do(log.get, one).level for one in (before, quoting, later, anothers)]
    assert levels == ["UNCLASSIFIED", "CONFIDENTIAL", "CONFIDENTIAL", "UNCLASSIFIED"]
    with pytest.raises(WaveleaseError, match="is CONFIDENTIAL"):
        desk.do(log.get, quoting, who=MEMBER)
    desk.do(entries.classify, page, Level.UNCLASSIFIED)
    assert desk.do(log.get, quoting).level == "CONFIDENTIAL"


def test_a_look_at_a_secret_runs_delivery_steps_is_audited(desk):
    run = desk.submit(task("a"), initiative="i")
    desk.do(control.amend, "i", InitiativeChange(level="SECRET"))
    desk.do(delivering.list_steps, run, who=MEMBER)
    events = desk.do(audit.list_events, None, None, Window(limit=1000)).items
    reads = [e.message for e in events if (e.kind, e.actor) == ("secret.read", "human:member")]
    assert reads == [f"run {run}, masked"]


def test_a_reader_without_the_clearance_touches_nothing_and_cleans_up_around_it(desk):
    consult, _ = consulted(desk, URGENT)
    approval = stage(desk, consult, who=MEMBER).decision_id
    desk.submit(task("a"), initiative="i", dispatch="host")
    desk.do(control.amend, "i", InitiativeChange(level="SECRET"))
    for refused in (answers.acknowledge, answers.withdraw):
        with pytest.raises(WaveleaseError, match="is SECRET"):
            desk.do(refused, approval, who=MEMBER)
    assert desk.do(interruptions.cleanup, CleanupRequest(max_age_seconds=0), who=MEMBER).runs == []


def test_a_consult_stays_among_members_and_adds_nothing(desk):
    add(desk, "The merger", level="SECRET")
    high = desk.do(asking.ask, "i", ConsultRequest(question="The merger?")).consult_id
    planner = tokens.authenticate(desk.backend, desk.claim("consult", run_id=high).token)
    desk.do(answers.ask, DecisionRequest(question="Which merger?"), who=planner)
    with pytest.raises(WaveleaseError, match="only reads"):
        add(desk, "Asked about", who=planner, kind="insight")
    with pytest.raises(WaveleaseError, match="takes no more tasks"):
        desk.do(extensions.extend, high, ExtendRequest(tasks=[task("more")]))

    low, told = consulted(desk, URGENT | {"reason": "Ada is slow"}, question="Is Ada slow?")
    assert (desk.do(log.get, low).level, "merger" in told) == ("UNCLASSIFIED", False)
    approval = desk.do(inbox.get, stage(desk, low).decision_id, who=OUTSIDER)
    assert "slow" not in f"{approval} {desk.do(knowledge_usage.usage, 7, who=OUTSIDER)}"


def test_an_agent_reads_only_unclassified_knowledge_and_writes_at_its_runs_level(desk, repo):
    for level in ("UNCLASSIFIED", "RESTRICTED"):
        add(desk, f"Rule {level}", kind="insight", file_patterns="a", level=level)
    desk.submit(task("a"), initiative="i", repo=repo)
    attempt = desk.claim("a")
    agent = tokens.authenticate(desk.backend, attempt.token)
    add(desk, "Rule before", who=agent, kind="insight")
    cited(desk, "who is merging", agent)
    desk.do(control.amend, "i", InitiativeChange(level="CONFIDENTIAL"))
    add(desk, "Rule after", who=agent, kind="insight")
    seen = [note.title for note in attempt.context.notes], cited(desk, "rule", agent)
    assert seen == (["Rule UNCLASSIFIED"],) * 2
    assert desk.do(knowledge_usage.usage, 1, who=MEMBER).most_asked == []
    assert (cited(desk, "rule", MEMBER), len(cited(desk, "rule"))) == (["Rule UNCLASSIFIED"], 4)


def test_the_chat_asks_previews_and_executes_and_keeps_words_as_text(desk):
    desk.do(control.amend, "i", InitiativeChange(add_members=["human"]))
    visitor, chat = Visitor(desk), "/initiatives/i/consults"
    assert visitor.send(chat, question=markup("question")).status_code == 303
    broken = desk.do(asking.ask, "i", ConsultRequest(question="And?")).consult_id
    desk.finish(desk.claim("consult", run_id=broken), result="[1]")
    consult, _ = consulted(
        desk, {"kind": "create_task", "title": markup("title")}, citations=["task:1"]
    )
    visitor.send("/initiatives/i/stage", consult_id=consult, index=0)
    (action,) = desk.do(staging.pending, "i", None, Window()).items
    assert all(words in visitor.read(chat) for words in (markup("question"), "thinking", "Execute"))
    visitor.send("/initiatives/i/actions", action_id=action.action_id, execute="yes")
    desk.settle()
    assert markup("title") in visitor.read("/initiatives/i/backlog", task=2)
    assert "<img src=x" not in visitor.html(chat) + visitor.html("/initiatives/i/backlog")
