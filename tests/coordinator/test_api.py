import json

import pytest
from fastapi.testclient import TestClient
from sqlalchemy import select, update

from coordinator.access import first_tokens, tokens
from coordinator.doors import create_app
from coordinator.store.tables import Event, Run, Token
from tests.support.desk import exchange, task
from wavelease.api import wire
from wavelease.api.wire import PROTOCOL, TokenRequest

PLAN = "tasks: [{alias: a, run: 'true', writes: a}]"


@pytest.fixture
def api(desk):
    """Gives an HTTP client with a new token of the kind named."""
    app = create_app(desk.backend)

    def as_kind(kind="human", token=None, name=None, **fields):
        request = TokenRequest(
            name=name or f"{kind}{len(desk.rows(select(Token)))}", kind=kind, **fields
        )
        token = token or desk.do(tokens.create, request).token
        return TestClient(app, "http://test/api/v1", headers={"authorization": f"Bearer {token}"})

    return as_kind


def test_health_needs_no_token_and_everything_else_does(desk):
    client = TestClient(create_app(desk.backend))
    assert client.get("/healthz").status_code == client.get("/readyz").status_code == 200
    paths = client.get("/openapi.json").json()["paths"]
    for path in filter(lambda path: path.startswith("/api"), paths):
        for method in paths[path]:
            assert client.request(method, path).json()["code"] == "unauthenticated", path


def test_a_broken_plan_is_a_problem_document_and_stores_nothing(api, desk):
    response = api().post("/runs", content="tasks:\n- {alias: a, run: x, depends_on: b}")
    assert (response.status_code, response.headers["content-type"]) == (
        422,
        "application/problem+json",
    )
    assert response.json()["code"] == "invalid_plan"
    assert response.json()["problems"][0]["line"] == 2
    assert desk.rows(select(Run.key)) == []


def test_a_body_past_the_limit_is_refused(api):
    assert api().post("/runs", content=b"#" * (33 * 2**20)).status_code == 413


def test_lists_are_paged(api):
    client = api()
    submitted = [client.post("/runs", content=PLAN).json()["run_id"] for _ in range(3)]
    first = client.get("/runs?limit=2").json()
    second = client.get(f"/runs?limit=2&after={first['next']}").json()
    assert [run["run_id"] for run in first["items"] + second["items"]] == submitted[::-1]
    assert second["next"] is None


def test_another_tenants_ids_answer_404_and_its_leases_bar_nobody(api, desk):
    run = desk.submit(task("a"))
    attempt = desk.claim("a")
    other = api(tenant="other")
    for path in ("", "/summary", "/tasks", "/events", "/patches", "/log?alias=a"):
        assert other.get(f"/runs/{run}{path}").status_code == 404
    assert other.post(f"/runs/{run}/cancel").status_code == 404
    assert exchange(other, "heartbeats", (attempt.attempt_id, {}))["code"] == "not_found"
    assert other.get("/runs").json()["items"] == other.get("/leases").json()["items"] == []

    other.post("/runs", content=f"run_id: {run}\nworkspace: shop\n{PLAN}")
    claim = {"claim_id": "x" * 40, "worker": "w"}
    theirs = other.get(f"/runs/{run}").json()["tasks"][0]["task_id"]
    assert exchange(other, "claims", {**claim, "task_id": theirs})["assignment"]
    ours = desk.task("a").task_id
    assert exchange(other, "claims", {**claim, "task_id": ours})["code"] == "not_found"


def test_only_the_default_tenants_admins_make_tokens_for_another(api):
    request = {"name": "x", "kind": "human", "tenant": "default"}
    assert api(tenant="other", admin=True).post("/tokens", json=request).status_code == 404


def test_tokens_are_stored_hashed_and_end_when_revoked_or_expired(api, desk):
    revoked, expired = api(name="revoked"), api(name="expired", expires_in="1h")
    secret = revoked.headers["authorization"].split()[1]
    assert secret not in str(
        [vars(row) for row in desk.rows(select(Token)) + desk.rows(select(Event))]
    )
    assert revoked.get("/runs").is_success
    assert expired.get("/runs").is_success
    api(admin=True).delete("/tokens?name=revoked")
    with desk.backend.database.write() as session:
        session.execute(update(Token).filter_by(name="expired").values(expires_at=Token.created_at))
    assert "was revoked" in revoked.get("/runs").json()["detail"]
    assert "has expired" in expired.get("/runs").json()["detail"]


def test_an_attempts_token_ends_with_the_attempt(api, desk):
    desk.submit(task("a"))
    attempt = desk.claim("a")
    agent = api(token=attempt.token)
    assert agent.get("/attempt/context").json()["task"]["alias"] == "a"
    desk.finish(attempt)
    assert agent.get("/attempt/context").status_code == 401


@pytest.mark.parametrize(
    "path", ["/runs/a%00b", "/runs?after=%00", "/leases?after=x", "/runs?limit=0"]
)
def test_a_malformed_value_is_refused_in_words(api, path):
    assert api().get(path).json()["code"] == "invalid_request"


def test_a_request_past_its_routes_size_is_refused_whether_or_not_it_says_its_length(api):
    client, body = api(), b" " * (2**20 + 1)
    for content in (body, iter([body])):
        problem = client.post("/decisions", content=content).json()
        assert (problem["code"], problem["status"]) == ("too_large", 413)
        assert "limit of 1 MB" in problem["detail"]
    assert client.post("/runs", content=PLAN.encode() + body).status_code == 201


def test_a_token_past_its_rate_is_told_when_to_come_back_and_holds_up_no_other(desk, request):
    desk.backend.settings = desk.backend.settings.model_copy(update={"rate_limit": 0.01})
    api = request.getfixturevalue("api")
    eager, other, worker = api(), api(), api("worker")
    assert eager.get("/runs").status_code == 200
    refusal = eager.get("/runs")
    assert (refusal.status_code, refusal.json()["code"]) == (429, "rate_limited")
    assert 0 < int(refusal.headers["retry-after"]) <= 90
    assert other.get("/runs").status_code == 200
    presence = {"name": "w", "slots": 1, "queues": [], "protocol": wire.PROTOCOL}
    assert all(worker.post("/workers", json=presence).status_code == 200 for _ in range(3))


def test_a_worker_of_another_version_is_told_so(api):
    as_released = {"name": "w", "slots": 1, "queues": []}

    for path, body in (("/workers", as_released), ("/exchange", {"protocol": wire.PROTOCOL + 1})):
        refusal = api("worker").post(path, json=body)
        assert (refusal.is_error, "of different versions" in refusal.text) == (True, True)


def test_tokens_from_the_settings_are_adopted_and_replaced(desk, api):
    def start(admin):
        given = {"admin_token": admin, "worker_token": "w" * 40}
        desk.backend.settings = desk.backend.settings.model_copy(update=given)
        first_tokens.adopt_given(desk.backend)

    for admin in ("a" * 40, "a" * 40, "b" * 40, "a" * 40):
        start(admin)
    codes = [api(token=letter * 40).get("/tokens").status_code for letter in "abw"]
    assert codes == [401, 200, 403]


def test_text_that_no_database_can_hold_breaks_neither_a_workers_call_nor_later_reads(api, desk):
    client, bad = api(), "a\0\ud800"

    def post(path, **body):
        headers = {"content-type": "application/json"}
        assert client.post(path, content=json.dumps(body), headers=headers).status_code == 200

    harness = {"name": bad, "default": True, "problem": None, "payer": bad, "subscription": False}
    harnesses = [harness, harness | {"name": "other", "problem": bad}]
    post("/workers", name="w", slots=1, queues=["default"], harnesses=harnesses, protocol=PROTOCOL)
    assert client.get("/workers").status_code == 200

    run = desk.submit(task("check", [], agent="tester"))
    report = {
        "outcome": "succeeded",
        "verdict": "PASS",
        "findings": [{"severity": "P2", "text": bad}],
    }
    post("/exchange", protocol=PROTOCOL, finishes=[(desk.claim("check").attempt_id, report)])
    assert client.get(f"/runs/{run}").json()["tasks"][0]["findings"][0]["text"] == "a\ufffd\ufffd"
