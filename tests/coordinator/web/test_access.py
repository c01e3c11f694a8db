"""Signing in, forged forms, and who sees what."""

from datetime import timedelta

import pytest
from sqlalchemy import select

from coordinator.access import tokens
from coordinator.features.runs import answers
from coordinator.store.tables import SignIn
from coordinator.web.pages import ROUTERS
from tests.coordinator.access.test_access import IDS
from tests.support.desk import task
from tests.support.visitor import Visitor
from wavelease.api.decisions import DecisionRequest
from wavelease.api.report import Finding

pytestmark = pytest.mark.one_database

ROUTES = [(*route.methods, route.path) for router in ROUTERS for route in router.routes]
GUARDED = [(method, path) for method, path in ROUTES if path != "/sign-in"]


def urls(method, run, decision):
    for its_method, path in GUARDED:
        verb = "ack" if "decision" in path else "pause"
        if its_method == method:
            yield (
                path.format(run_id=run, decision_id=decision, verb=verb, diff_id="x", **IDS)
                + "?alias=a"
            )


@pytest.fixture
def ids(desk):
    run = desk.submit(task("a"))
    return run, desk.do(answers.ask, DecisionRequest(question="Which?", run_id=run)).decision_id


def link_for(visitor):
    bearer = {"authorization": f"Bearer {visitor.token}"}
    return visitor.http.post("/api/v1/tokens/link", headers=bearer).json()["path"]


def test_every_page_and_form_needs_a_sign_in(desk, ids):
    stranger = Visitor(desk, signed_in=False)
    for method in ("GET", "POST"):
        for url in urls(method, *ids):
            assert stranger.http.request(method, url).headers["location"].startswith("/sign-in")


def test_the_cookie_is_http_only_holds_no_token_and_opens_no_api(desk):
    visitor = Visitor(desk, signed_in=False)
    behind_tls = {"x-forwarded-proto": "https"}
    cookie = visitor.http.post("/sign-in", data={"token": visitor.token}, headers=behind_tls)
    cookie = cookie.headers["set-cookie"]
    assert {"HttpOnly", "Secure", "SameSite=lax"} <= set(cookie.split("; "))
    assert visitor.token not in cookie
    pair = cookie.partition(";")[0]
    assert visitor.http.get("/", headers={"cookie": pair}).status_code == 200
    both = {"cookie": pair, "authorization": f"Bearer {pair.partition('=')[2]}"}
    assert visitor.http.get("/api/v1/runs", headers=both).status_code == 401


def test_a_wrong_token_and_a_workers_are_refused(desk):
    worker = Visitor(desk, "worker", signed_in=False)
    assert worker.http.post("/sign-in", data={"token": "wl_wrong"}).status_code == 401
    assert worker.http.post("/sign-in", data={"token": worker.token}).status_code == 403
    assert not worker.http.cookies


def test_a_link_signs_in_once_and_not_after_an_hour(desk):
    visitor = Visitor(desk, signed_in=False)
    link, late = link_for(visitor), link_for(visitor)
    assert visitor.http.get(link).headers["location"] == "/"
    assert "Nothing needs you" in visitor.read("/")
    visitor.http.cookies.clear()
    assert "has been used" in visitor.http.get(link).text
    with desk.backend.database.write() as session:
        session.scalar(select(SignIn).filter_by(is_link=True)).expires_at -= timedelta(hours=1)
    assert visitor.http.get(late).status_code == 401


@pytest.mark.parametrize("how", ["sign out", "revoke"])
def test_a_cookie_ends_with_its_token_or_a_sign_out(desk, how):
    visitor = Visitor(desk)
    cookies = dict(visitor.http.cookies)
    if how == "revoke":
        desk.do(tokens.revoke, "human", None)
    else:
        visitor.send("/sign-out")
    visitor.http.cookies.update(cookies)
    assert visitor.http.get("/").headers["location"] == "/sign-in"


def test_signing_in_leads_back_to_our_pages_only(desk):
    visitor = Visitor(desk, signed_in=False)
    for wanted in ("/fleet", "//127.0.0.1:1", "/\\127.0.0.1:1", "http://127.0.0.1:1", "/\t/x"):
        reply = visitor.http.post("/sign-in", data={"token": visitor.token, "next": wanted})
        assert reply.headers["location"] == ("/fleet" if wanted == "/fleet" else "/")


def test_no_form_works_without_its_key_or_from_another_site(desk, ids):
    visitor, other = Visitor(desk), Visitor(desk, "director")
    forgeries = [
        ({}, {}),
        ({"key": other.key}, {}),
        ({"key": visitor.key}, {"sec-fetch-site": "same-site"}),
        ({"key": visitor.key}, {"origin": "http://127.0.0.1:1"}),
    ]
    for url in urls("POST", *ids):
        for fields, headers in forgeries:
            assert visitor.http.post(url, data=fields, headers=headers).status_code == 403, url
    assert (desk.report(ids[0]).status, desk.decisions()[0].status) == ("running", "open")


def test_every_page_has_the_policy_that_allows_only_our_own_files(desk, ids):
    visitor = Visitor(desk)
    for url in [*urls("GET", *ids), "/runs/absent"]:
        policy = visitor.http.get(url).headers["content-security-policy"]
        assert {word for part in policy.split("; ") for word in part.split()[1:]} == {
            "'self'",
            "'none'",
        }


def test_a_director_sees_and_does_no_more_than_over_the_api(desk):
    run = desk.submit(task("a"), task("c", after=["a"], agent="tester"), task("bad"), fix=False)
    secret = "CONTENT"
    desk.complete("a", result=secret, log=secret)
    desk.complete("c", verdict="FAIL", findings=[Finding(severity="P1", text=secret)])
    for _ in range(2):
        desk.complete("bad", outcome="failed", error=secret)
    decision = desk.decisions()[0].decision_id

    def all_pages(visitor):
        pages = list(urls("GET", run, decision))
        pages += [f"/runs/{run}/task?alias={alias}" for alias in ("c", "bad")]
        return [url for url in pages if secret in visitor.http.get(url).text]

    director = Visitor(desk, "director")
    assert len(all_pages(Visitor(desk))) >= 6
    assert all_pages(director) == []
    assert director.send(f"/runs/{run}/retry").status_code == 403
    approval = desk.do(answers.ask, DecisionRequest(question="?", class_="approval")).decision_id
    assert director.send(f"/decisions/{approval}/answer", option="approve").status_code == 403
