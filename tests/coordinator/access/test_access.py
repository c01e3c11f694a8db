"""Every kind of token against every operation."""

import pytest
from fastapi.testclient import TestClient

from coordinator.access import tokens
from coordinator.doors import create_app
from coordinator.features.runs import answers
from tests.support.desk import task
from wavelease.api.decisions import DecisionRequest
from wavelease.api.report import Finding
from wavelease.api.wire import PROTOCOL, TokenRequest

ADMIN = {"admin"}
HUMANS = ADMIN | {"human"}
OPERATORS = HUMANS | {"service"}
READERS = OPERATORS | {"director"}
WORKERS = HUMANS | {"worker"}
AGENTS = {"attempt"}
LEARNERS = OPERATORS | AGENTS

IDS = dict.fromkeys(("name", "session_id", "consult_id", "action_id"), "absent")
IDS |= dict.fromkeys(("file_id", "entry_id", "number"), 1)
ABSENT = {"name": "x", "content_hash": "0"}
UPLOAD = {"name": "x", "content": ""}
COMPARISON = {"name": "x", "severity": "GOOD", "percent_different": 0}

# Who may call each route, and a body that it accepts.
ROUTES = {
    "POST /runs": (OPERATORS, {"tasks": [task("x")]}),
    "GET /runs": (READERS, None),
    "GET /runs/{run_id}": (READERS, None),
    "GET /runs/{run_id}/summary": (READERS, None),
    "GET /runs/{run_id}/rollup": (READERS, None),
    "GET /runs/{run_id}/tasks": (READERS, None),
    "GET /runs/{run_id}/events": (READERS, None),
    "GET /runs/{run_id}/log": (OPERATORS, None),
    "GET /runs/{run_id}/patches": (OPERATORS, None),
    "POST /runs/{run_id}/pause": (READERS, None),
    "POST /runs/{run_id}/resume": (READERS, None),
    "POST /runs/{run_id}/close": (READERS, None),
    "POST /runs/{run_id}/retry": (OPERATORS, None),
    "POST /runs/{run_id}/tell": (READERS, {"text": "Hello"}),
    "POST /runs/{run_id}/edit": (OPERATORS, {"timeout": "1h"}),
    "POST /runs/{run_id}/takeover": (HUMANS, {}),
    "POST /runs/{run_id}/handback": (HUMANS, {}),
    "POST /runs/{run_id}/sync": (OPERATORS, None),
    "GET /spend": (READERS, None),
    "GET /spend/usual": (READERS, None),
    "POST /attempts/{attempt_id}/messages": (WORKERS | AGENTS, {}),
    "POST /runs/{run_id}/extend": (OPERATORS, {"tasks": [task("x")]}),
    "POST /runs/{run_id}/recover": (OPERATORS, None),
    "POST /runs/{run_id}/finalize": (OPERATORS, None),
    "POST /runs/{run_id}/defer": (OPERATORS, {"reason": "Later"}),
    "POST /runs/{run_id}/delivery": (READERS, None),
    "PATCH /runs/{run_id}/delivery": (OPERATORS, {}),
    "POST /runs/{run_id}/delivery/merge": (HUMANS, None),
    "POST /triggers": (OPERATORS, {"name": "x", "plan": {"tasks": [task("x")]}, "webhook": True}),
    "GET /triggers": (READERS, None),
    "GET /triggers/{name}": (READERS, None),
    "POST /triggers/{name}/fire": (OPERATORS, {}),
    "POST /triggers/{name}/pause": (READERS, None),
    "POST /triggers/{name}/resume": (OPERATORS, None),
    "DELETE /triggers/{name}": (OPERATORS, None),
    "GET /products/{name}/summary": (READERS, None),
    "POST /products/{name}/own": (OPERATORS, {}),
    "POST /products/{name}/release": (OPERATORS, None),
    "POST /products/{name}/news": (OPERATORS, {}),
    "POST /products/{name}/draft": (OPERATORS, {"initiative_id": "x", "goal": "x"}),
    "GET /initiatives/{name}/export": (READERS, None),
    "POST /initiatives/{name}/backlog/{number}/comments": (OPERATORS, {"text": "x"}),
    "GET /initiatives/{name}/comments": (READERS, None),
    "POST /sql": (READERS, {"sql": "SELECT 1"}),
    "POST /attempt/help": (AGENTS, {"description": "x"}),
    "GET /queue": (READERS, None),
    "POST /queue/approve": (READERS, {"decision_ids": ["x"]}),
    "PUT /products": (ADMIN, {"name": "x", "repos": ["https://127.0.0.1:1/x"]}),
    "GET /products": (READERS, None),
    "DELETE /products": (ADMIN, None),
    "POST /initiatives": (OPERATORS, {"initiative_id": "x", "charter": {"goal": "x"}}),
    "GET /initiatives": (READERS, None),
    "GET /initiatives/{name}": (READERS, None),
    "PATCH /initiatives/{name}": (OPERATORS, {}),
    "GET /initiatives/{name}/events": (READERS, None),
    "POST /initiatives/{name}/own": (READERS, None),
    "POST /initiatives/{name}/release": (READERS, None),
    "POST /initiatives/{name}/pause": (READERS, None),
    "POST /initiatives/{name}/resume": (READERS, None),
    "POST /initiatives/{name}/complete": (OPERATORS, None),
    "POST /initiatives/{name}/archive": (OPERATORS, None),
    "POST /initiatives/{name}/restore": (OPERATORS, None),
    "GET /runs/{run_id}/artifacts": (OPERATORS, None),
    "POST /sessions": (LEARNERS, {"worktree_name": "x"}),
    "POST /sessions/{session_id}/end": (LEARNERS, {"status": "completed"}),
    "POST /sessions/{session_id}/files": (LEARNERS, UPLOAD),
    "POST /sessions/{session_id}/comparisons": (LEARNERS, COMPARISON),
    "GET /files/{file_id}": (LEARNERS, None),
    "GET /attempts/{attempt_id}/artifacts": (WORKERS, None),
    "POST /attempts/{attempt_id}/artifacts": (WORKERS, UPLOAD),
    "POST /knowledge": (LEARNERS, {"kind": "insight", "title": "x"}),
    "GET /knowledge": (LEARNERS, None),
    "POST /knowledge/query": (LEARNERS, {"query": "x"}),
    "GET /knowledge/usage": (LEARNERS, None),
    "POST /knowledge/prune": (HUMANS, {}),
    "GET /knowledge/{entry_id}": (LEARNERS, None),
    "POST /knowledge/{entry_id}/validate": (LEARNERS, None),
    "POST /knowledge/{entry_id}/confirm": (HUMANS, None),
    "POST /knowledge/{entry_id}/supersede": (OPERATORS, {"by": 2}),
    "POST /knowledge/{entry_id}/links": (OPERATORS, {"target_id": 2}),
    "POST /documents": (OPERATORS, {"any": "text"}),
    "POST /extractions": (OPERATORS, {"sources": [ABSENT], "schema": "paper", "project": "x"}),
    "GET /projects": (OPERATORS, None),
    "DELETE /knowledge/{entry_id}": (HUMANS, None),
    "PATCH /knowledge/{entry_id}": (HUMANS, {"level": "UNCLASSIFIED"}),
    "POST /initiatives/{name}/consults": (OPERATORS, {"question": "What is left?"}),
    "GET /initiatives/{name}/consults": (OPERATORS, None),
    "GET /initiatives/{name}/spend": (READERS, None),
    "GET /consults/{consult_id}": (OPERATORS, None),
    "POST /actions": (HUMANS, {"consult_id": "x", "index": 0}),
    "GET /initiatives/{name}/actions": (READERS, None),
    "GET /actions/{action_id}": (READERS, None),
    "POST /actions/{action_id}/execute": (HUMANS, None),
    "POST /actions/{action_id}/cancel": (HUMANS, None),
    "POST /initiatives/{name}/backlog": (OPERATORS, {"title": "x"}),
    "GET /initiatives/{name}/backlog": (READERS, None),
    "GET /initiatives/{name}/backlog/{number}": (READERS, None),
    "PATCH /initiatives/{name}/backlog/{number}": (OPERATORS, {"priority": "low"}),
    "PATCH /tokens": (ADMIN, {"name": "x", "clearance": "SECRET"}),
    "PUT /tenants": (ADMIN, {"name": "x"}),
    "GET /tenants": (ADMIN, None),
    "POST /cleanup": (OPERATORS, {}),
    "GET /board": (READERS, None),
    "POST /decisions": (READERS | AGENTS, {"question": "Which?"}),
    "GET /decisions": (READERS, None),
    "GET /decisions/{decision_id}": (READERS, None),
    "POST /decisions/{decision_id}/ack": (READERS, None),
    "POST /decisions/{decision_id}/withdraw": (set(), None),  # None of them raised it.
    "POST /decisions/{decision_id}/answer": (READERS, {"text": "This"}),
    "GET /leases": (READERS, None),
    "GET /workers": (READERS, None),
    "GET /audit": (ADMIN, None),
    "GET /limits": (READERS, None),
    "PUT /limits": (ADMIN, {}),
    "POST /targets": (ADMIN, {"name": "x", "url": "http://127.0.0.1:1/"}),
    "GET /targets": (OPERATORS, None),
    "DELETE /targets": (ADMIN, None),
    "POST /gc": (HUMANS, {}),
    "POST /tokens": (ADMIN, {"name": "x", "kind": "worker"}),
    "POST /tokens/role": (HUMANS | {"director"}, {"kind": "director"}),
    "POST /tokens/link": (READERS, None),
    "GET /tokens": (ADMIN, None),
    "DELETE /tokens": (ADMIN, None),
    "GET /attempt/context": (AGENTS, None),
    "POST /attempt/paths": (AGENTS, {"action": "release"}),
    "POST /attempt/edits": (AGENTS, {"paths": ["a"]}),
    "GET /attempts/{attempt_id}/conversation": (WORKERS, None),
    "PUT /attempts/{attempt_id}/conversation": (WORKERS, {}),
    "POST /workers": (WORKERS, {"name": "x", "slots": 1, "queues": [], "protocol": PROTOCOL}),
    "POST /exchange": (WORKERS, {"protocol": PROTOCOL}),
    "POST /runs/{run_id}/cancel": (READERS, None),
}
KINDS = ["admin", "human", "service", "director", "worker", "attempt"]


def client_for(desk, kind, attempt):
    token = attempt.token
    if kind != "attempt":
        request = TokenRequest(
            name=kind, kind=kind.replace("admin", "human"), admin=kind == "admin"
        )
        token = desk.do(tokens.create, request).token
    headers = {"authorization": f"Bearer {token}"}
    return TestClient(create_app(desk.backend), "http://test/api/v1", headers=headers)


def test_the_table_has_every_route(desk):
    paths = create_app(desk.backend).openapi()["paths"]
    routes = {f"{method.upper()} {path}" for path in paths for method in paths[path]}
    assert {r.replace("/api/v1", "") for r in routes if "/api/v1" in r} == set(ROUTES)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.one_database
def test_each_kind_of_token_may_call_exactly_its_routes(desk, kind):
    run = desk.submit(task("a"))
    attempt = desk.claim("a")
    decision = desk.do(answers.ask, DecisionRequest(question="?", run_id=run)).decision_id
    client = client_for(desk, kind, attempt)
    for route, (allowed, body) in ROUTES.items():
        method, path = route.split()
        path = path.format(run_id=run, decision_id=decision, attempt_id=attempt.attempt_id, **IDS)
        query = {"alias": "a", "name": "x", "repo": "https://127.0.0.1:1/x"}
        response = client.request(method, path, json=body, params=query)
        assert response.status_code not in (401, 422, 500), (route, response.text)
        assert (response.status_code != 403) == (kind in allowed), route
        if kind not in allowed:
            assert response.json()["detail"]["scope"] in ("capability", "principal_kind")


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    ("class_", "allowed"),
    [("question", READERS), ("deviation", HUMANS | {"director"}), ("approval", HUMANS)],
)
def test_each_class_is_answered_only_by_its_answerers(desk, kind, class_, allowed):
    desk.submit(task("a"))
    client = client_for(desk, kind, desk.claim("a"))
    decision = desk.do(answers.ask, DecisionRequest(question="?", class_=class_)).decision_id
    response = client.post(f"/decisions/{decision}/answer", json={"option": "approve"})
    assert response.status_code == (200 if kind in allowed else 403)


def test_nothing_that_a_director_can_read_holds_what_an_agent_wrote(desk):
    tasks = (
        task("a"),
        task("c", after=["a"], agent="tester"),
        task("bad", max_attempts=1),
        task("live"),
    )
    run = desk.submit(*tasks, fix={"run": "x"}, max_extensions=1)
    secret, finding = "CONTENT", Finding(severity="P1", text="CONTENT")
    live, bad = desk.claim("live"), desk.claim("bad")
    desk.complete("a", result=secret, log=secret)
    desk.complete("c", verdict="FAIL", findings=[finding], error=secret)
    desk.settle()
    desk.complete("fix-c-1")
    desk.complete("c-recheck-1", verdict="FAIL", findings=[finding])
    desk.finish(bad, "failed", error=secret)
    decisions = [decision.decision_id for decision in desk.decisions()]
    assert len(decisions) == 2

    def all_readable(kind):
        client = client_for(desk, kind, live)
        paths = [route.split()[1] for route in ROUTES if route.startswith("GET")]
        urls = {
            path.format(run_id=run, decision_id=one, attempt_id=live.attempt_id, **IDS)
            for path in paths
            for one in decisions
        }
        return "".join(client.get(url, params={"alias": "a"}).text for url in urls)

    assert secret in all_readable("service")
    assert secret not in all_readable("director")
