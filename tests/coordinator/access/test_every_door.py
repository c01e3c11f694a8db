"""Walks every route, MCP tool and page with the ids of what the walker must not see.

The routes, tools and pages are taken from the application, so a new one is walked too. If it
takes an id or an argument that is not known here, that fails the test.
"""

import json
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx2
import pytest
from sqlalchemy import select

from coordinator.access import tokens
from coordinator.access.principal import Principal
from coordinator.engine.attempts import claim
from coordinator.features.agents import presence
from coordinator.features.consults import asking as consulting
from coordinator.features.extraction import starting
from coordinator.features.extraction.claims import notes
from coordinator.features.extraction.sources import documents
from coordinator.features.initiatives import backlog_editing, control
from coordinator.features.knowledge import entries
from coordinator.features.reviewing import diffs
from coordinator.features.runs import submit
from coordinator.features.telemetry import bodies, records, sessions, walkthroughs
from coordinator.features.telemetry.files import records as files
from coordinator.mcp.doors import DOORS
from coordinator.store.database import clock
from coordinator.store.tables import Diff, DiffFile, Row, Run
from coordinator.views import reports
from tests.coordinator.access.test_access import ROUTES
from tests.coordinator.features.knowledge.test_knowledge import add
from tests.coordinator.features.test_consults import stage
from tests.coordinator.web.test_access import GUARDED
from tests.support.desk import HUMAN, task
from tests.support.mcp import Refused
from tests.support.pictures import picture
from tests.support.visitor import Visitor
from wavelease import Plan, WaveleaseError
from wavelease.api import wire
from wavelease.api.actions import TaskFields
from wavelease.api.consults import ConsultRequest
from wavelease.api.extraction import ExtractionRequest
from wavelease.api.initiatives import InitiativeRequest
from wavelease.api.report import Finding
from wavelease.api.telemetry import SessionStart, Upload
from wavelease.base.levels import Level
from wavelease.client import uploads

HIDDEN = "zugzwang"
PNG = uploads.encoded(picture())
TEXTS = (
    "worktree_name phase message trigger error_summary description file_path artifact_type url "
    "target name summary title category query question label result goal"
)
ARGUMENTS = dict.fromkeys(TEXTS.split(), "x") | {
    "iteration_number": 1,
    "steps": [{"step_number": 1, "title": "x"}],
    "tasks": [{"alias": "x", "description": "x"}],
    "content": PNG,
    "image_data": PNG,
    "task": 1,
    "initiative_id": "i",
    "sql": "SELECT * FROM runs, tasks, decisions",
    "graph": "i",
    "project": "i",
    "schema": "paper",
    "sources": [{"name": "i"}],
}


def furnish(desk, level):
    """One of everything, with the hidden word in all that is content. Returns the ids."""
    charter = {"goal": HIDDEN}
    request = InitiativeRequest(initiative_id="i", charter=charter, members=["walker"], level=level)
    desk.do(control.create, request)
    desk.answer("approve")
    desk.do(backlog_editing.add, "i", TaskFields(title=HIDDEN))
    tasks = [task(alias, description=HIDDEN) for alias in ("a", "live")]
    tasks += [task("c", after=["a"], agent="tester"), task("asks", run=HIDDEN, approval=True)]
    run = desk.submit(*tasks, initiative="i", goal=HIDDEN, labels={"k": HIDDEN}, fix=False)
    desk.complete("a", result=HIDDEN, log=HIDDEN)
    desk.complete("c", verdict="FAIL", error=HIDDEN, findings=[Finding(severity="P1", text=HIDDEN)])
    attempt, decision = desk.claim("live"), desk.decisions()[0].decision_id

    start = SessionStart(worktree_name=HIDDEN, parent_session_id=run)
    session = desk.do(sessions.start, start).id
    step = bodies.PlannedStep(step_number=1, title=HIDDEN)
    consult = desk.do(consulting.ask, "i", ConsultRequest(question=HIDDEN)).consult_id
    reply = {"answer": HIDDEN, "suggested_actions": [{"kind": "create_task", "title": HIDDEN}]}
    desk.finish(desk.claim("consult", run_id=consult), result=json.dumps(reply))
    upload = Upload(name=HIDDEN, content=uploads.encoded(HIDDEN.encode()))
    entry = add(desk, f"x {HIDDEN}", HIDDEN, kind="insight", level=level)
    desk.settle()
    with desk.backend.database.write() as db:
        its = {"tenant": "default", "commit": "c" * 40, "since": "base", "before": "b" * 40}
        key = db.scalar(select(Run.key).filter_by(run_id=run))
        db.add(Diff(id="diff_1", run_key=key, asked_at=clock(db), **its))
        db.flush()
        file = vars(diffs.File(HIDDEN, "", "", 1, 0, hunks=f"@@ -0,0 +1 @@\n+{HIDDEN}\n"))
        db.add(DiffFile(tenant="default", diff_id="diff_1", position=1, **file))
    claim = extracted(desk, level)
    return {
        "note_id": claim,
        "diff_id": "diff_1",
        "name": "i",
        "number": 1,
        "run_id": run,
        "task_id": desk.task("live").task_id,
        "attempt_id": attempt.attempt_id,
        "decision_id": decision,
        "session_id": session,
        "step_id": desk.do(records.create_plan, session, [step])[0],
        "walkthrough_id": desk.do(walkthroughs.start, bodies.WalkthroughStart(url=HIDDEN)),
        "file_id": desk.do(files.add, session, upload).file_id,
        "entry_id": entry,
        "insight_id": entry,
        "consult_id": consult,
        "action_id": stage(desk, consult).action_id,
    }


def extracted(desk, level):
    with TemporaryDirectory() as folder:
        (file := Path(folder, "source")).write_text(HIDDEN)
        source = {"name": "i", "content_hash": desk.do(documents.store, "i", file).content_hash}
    request = ExtractionRequest(sources=[source], schema="paper", project="i", dispatch="host")
    hub = desk.do(starting.extract, request).sources[0].hub_id
    claim = desk.do(notes.note, notes.NoteRequest(action="add", graph="i", title="x", quote=HIDDEN))
    desk.do(entries.classify, hub, Level(level))
    return claim["note_id"]


def routes(served, token, ids, methods=("GET", "POST", "PUT", "PATCH", "DELETE")):
    headers = {"authorization": f"Bearer {token}"}
    with httpx2.Client(base_url=f"{served.url}/api/v1", headers=headers, trust_env=False) as http:
        for route, (_, body) in ROUTES.items():
            method, path = route.split()
            body = body and {
                name: ids.get(name, v) if "_id" in name else v for name, v in body.items()
            }
            if method in methods:
                query = {"alias": "a", "name": "i"}
                query |= {"repo": "https://127.0.0.1:1/x"} if path == "/spend/usual" else {}
                reply = http.request(method, path.format(**ids), json=body, params=query)
                assert reply.status_code not in (401, 422, 500), (route, reply.text)
                yield route, reply.status_code, reply.text


def pages(visitor, ids, methods=("GET", "POST")):
    key, form = visitor.key, {"question": "x", "index": 0, ids["decision_id"]: "on"}
    form |= {"text": "x", "plan": "tasks: [{alias: a, run: 'true'}]", "repo": "/absent"}
    form |= {"alias": "a", "description": "x"}
    for method, path in GUARDED:
        url = path.format(**ids, verb="ack" if "decision" in path else "pause")
        if method in methods and path != "/sign-out":
            fields = {"text": "x"} if "decision" in path else ids | form
            data = {"key": key, **fields} if method == "POST" else None
            reply = visitor.http.request(method, url, params={"alias": "a"}, data=data)
            is_of_no_id = path.startswith("/start")  # There is no repository to start in.
            assert reply.status_code not in (500, *[422] * (not is_of_no_id)), path
            yield f"{method} {path}", reply.status_code, reply.text


def tools(served, token, ids, role):
    door = served.door(token, role)
    known = ARGUMENTS | {name: id_ for name, id_ in ids.items() if name.endswith("_id")}
    known |= {"after_task_ids": [ids["task_id"]], "parent_session_id": ids["session_id"]}
    known["args"] = {
        "runId": ids["run_id"],
        "decisionId": ids["decision_id"],
        "itemId": ids["task_id"],
    }
    del known["action_id"]  # A walkthrough's is another kind.
    for tool in door.sdk("list_tools").tools:
        for arguments in _calls(tool.input_schema, known):
            door.heard = ""
            with suppress(Refused):
                getattr(door, tool.name)(**arguments)
            assert "Field required" not in door.heard, (tool.name, door.heard)
            yield f"{role} {tool.name} {arguments}", None, door.heard


def _calls(schema, known):
    """With the ids and without, and with each choice of the first argument that has some."""
    fields, required = schema["properties"], schema.get("required", [])
    listed = {name: fields[name].get("enum") or [fields[name].get("const")] for name in required}
    choices = {name: values for name, values in listed.items() if values != [None]}
    least = {name: choices[name][0] if name in choices else known[name] for name in required}
    for chosen in [{name: one} for name in list(choices)[:1] for one in choices[name]] or [{}]:
        yield least | chosen
        if more := {name: known[name] for name in fields.keys() & known.keys() - least.keys()}:
            yield least | more | chosen


def rows_of(desk, tenant):
    with desk.backend.database.read() as session:
        return {
            table.name: sorted(map(repr, session.execute(select(table).filter_by(tenant=tenant))))
            for table in Row.metadata.sorted_tables
            if "tenant" in table.columns
        }


def an_attempt_of(desk, tenant):
    who = Principal(tenant, "human", "someone")
    desk.do(presence.announce, wire.Presence(name="w", slots=1, queues=["default"]), who=who)
    run = desk.do(submit.submit, Plan(tasks=[task("own")]), who=who).run_id
    (own,) = desk.do(reports.report, run, who=who).tasks
    wanted = wire.Claim(task_id=own.task_id, claim_id="c" * 40, worker="w")
    return desk.do(claim.claim, wanted, who=who).assignment.token


def leaks(replies):
    return [where for where, _, text in replies if HIDDEN in text]


@pytest.mark.one_database  # On SQLite no row-level security stands behind the code.
@pytest.mark.slow
def test_nothing_crosses_tenants(served, desk):
    ids = furnish(desk, "UNCLASSIFIED")
    own = served.token("walker")
    assert len(leaks(routes(served, own, ids, ["GET"]))) >= 20
    assert len(leaks(pages(Visitor(desk, token=own), ids, ["GET"]))) >= 12
    before = rows_of(desk, "default")

    request = wire.TokenRequest(
        name="walker", kind="human", tenant="other", admin=True, clearance="SECRET"
    )
    token, attempt = desk.do(tokens.create, request).token, an_attempt_of(desk, "other")
    web = [*routes(served, token, ids), *pages(Visitor(desk, token=token), ids)]
    web += routes(served, attempt, ids)
    assert [where for where, status, _ in web if "{" in where and status not in (403, 404)] == []
    doors = [
        one
        for role in DOORS
        for one in tools(served, attempt if role == "agent" else token, ids, role)
    ]
    assert leaks(web + doors) == []
    assert rows_of(desk, "default") == before
    theirs = wire.Claim(task_id=ids["task_id"], claim_id="d" * 40, worker="w")
    with pytest.raises(WaveleaseError, match="no task"):
        desk.do(claim.claim, theirs, who=replace(HUMAN, tenant="other"))


@pytest.mark.parametrize("desk", ["sqlite"], indirect=True)
@pytest.mark.slow
def test_a_member_without_the_clearance_sees_no_content_at_any_door(served, desk):
    ids = furnish(desk, "SECRET")
    request = wire.TokenRequest(name="walker", kind="human", clearance="CONFIDENTIAL")
    token = desk.do(tokens.create, request).token
    replies = [*routes(served, token, ids), *pages(Visitor(desk, token=token), ids)]
    replies += [one for role in DOORS for one in tools(served, token, ids, role)]
    assert leaks(replies) == []
    assert desk.report(ids["run_id"]).status == "running"
    assert len([one for one in desk.decisions() if one.initiative]) == 3
    client = served.client("other")
    assert client.status(ids["run_id"]).masked
    desk.do(tokens.clear, wire.ClearanceRequest(name="other", clearance="SECRET"))
    assert client.status(ids["run_id"]).goal == HIDDEN
