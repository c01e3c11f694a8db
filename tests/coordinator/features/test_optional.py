"""The engine stands without any of its features."""

import pytest
from starlette.testclient import TestClient

from coordinator import app
from coordinator.doors import create_app
from tests.support.desk import task

pytestmark = pytest.mark.one_database


@pytest.fixture(
    params=[*([one] for one in app.FEATURES), list(app.FEATURES)],
    ids=lambda some: some[0].__name__ if len(some) == 1 else "all",
)
def fewer(request, monkeypatch):
    monkeypatch.setattr(app, "FEATURES", [one for one in app.FEATURES if one not in request.param])
    return request.param


def test_without_a_feature_a_server_starts_and_runs_a_plan(fewer, desk, repo):
    assert not {type(one) for one in desk.backend.features}.intersection(fewer)
    assert TestClient(create_app(desk.backend)).get("/readyz").is_success
    run = desk.submit(task("a", ["a"]), task("b", ["b"], ["a"]), repo=repo)
    desk.finish(attempt := desk.claim("a"), changed=["a"])
    desk.land(attempt)
    desk.finish(attempt := desk.claim("b"), changed=["b"])
    desk.land(attempt)
    desk.reconciler.tick()
    assert desk.report(run).status == "completed"
