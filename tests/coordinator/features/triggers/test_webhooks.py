"""Requests to a trigger's URL."""

import json
from datetime import UTC, datetime, timedelta

import pytest
from standardwebhooks import Webhook
from starlette.testclient import TestClient

from coordinator.doors import create_app

WRONG = "whsec_" + "A" * 44


@pytest.fixture
def post(keeper, desk):
    made = keeper.add(webhook=True, plan={"inputs": {"what": None, "size": {"default": "1"}}})
    client = TestClient(create_app(desk.backend))

    def send(body='{"what": "x"}', id_="one", age=0, secret=made.secret, url=made.url):
        at = datetime.now(UTC) - timedelta(seconds=age)
        headers = {"webhook-id": id_, "webhook-timestamp": str(int(at.timestamp()))}
        if secret:
            headers["webhook-signature"] = Webhook(secret).sign(id_, at, body)
        return client.post(url, content=body, headers=headers)

    return send


def test_its_fields_are_the_inputs_and_a_repeat_gets_the_same_run(keeper, post):
    body = json.dumps({"what": "é", "size": 2, "more": {"of": "no use"}})
    run = post(body).json()["run_id"]
    attempt = keeper.claim()
    assert attempt.env == {"INPUT_WHAT": "é", "INPUT_SIZE": "2"}
    keeper.desk.finish(attempt)
    assert (post(body).json()["run_id"], keeper.after(0)) == (run, ["completed"])
    assert keeper.shown.secret is None


def test_one_that_meets_an_open_run_can_be_sent_again(keeper, post):
    post()
    assert post(id_="two").status_code == 409
    keeper.end_run()
    assert post(id_="two").status_code == 200
    assert keeper.after(0) == ["completed", "skipped", "running"]


@pytest.mark.one_database
def test_a_request_that_is_not_right_starts_nothing(keeper, post):
    refusals = [
        (401, {"secret": None}),
        (401, {"secret": WRONG}),
        (401, {"age": 400}),
        (401, {"age": -400}),
        (404, {"url": "/hooks/absent"}),
        (413, {"body": json.dumps({"what": "x" * 2**20})}),
        *((422, {"body": body}) for body in ("", "[]", "what=x", "{}", "[" * 100_000)),
        *((422, {"body": json.dumps({"what": what})}) for what in ("\0", "\ud800", "x" * 200_000)),
    ]
    assert [post(**how).status_code for _, how in refusals] == [code for code, _ in refusals]
    assert keeper.after(0) == []
