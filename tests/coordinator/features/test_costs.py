import pytest

from coordinator.access.principal import Principal
from coordinator.features.costs import spend, usual
from coordinator.features.runs import control
from coordinator.paging import Window
from coordinator.views import audit
from tests.coordinator.features.test_retention import after_a_while, age
from tests.support.agents import engineer
from tests.support.desk import HUMAN, UNWATCHED, task, usage
from wavelease import WaveleaseError
from wavelease.api.spending import ModelUsage, Usage


def rows(desk, *by, since=None, who=HUMAN):
    return [
        tuple(row.model_dump()[k] for k in (*by, "usd", "tokens", "attempts", "runs"))
        for row in desk.do(spend.spend, since, by, who=who).rows
    ]


def test_spend_tells_landed_work_from_the_rest_and_outlives_its_runs_with_their_events(desk):
    desk.submit(task("a"), task("b", max_attempts=1), labels={"team": "web"}, **UNWATCHED)
    desk.complete("a", outcome="failed", usage=usage(1, 10))
    desk.complete("a", usage=usage(8, 80))
    desk.complete("b", outcome="failed", usage=usage(4, 40))
    given_up = desk.submit(task("c"))
    desk.complete("c", outcome="stopped", usage=usage(2, 20))
    desk.do(control.cancel, given_up)
    expected = [
        ("landed", "web", 9, 90, 2, 1),
        ("failed", "web", 4, 40, 1, 1),
        ("abandoned", None, 2, 20, 1, 1),
    ]
    assert rows(desk, "outcome", "label:team") == expected
    before = desk.do(audit.list_events, None, None, Window(limit=1000)).items

    age(desk, 31)
    assert after_a_while(desk) == set()
    desk.submit(task("d"))
    desk.use(desk.claim("d"), 0.5, 5)
    assert rows(desk, "outcome", "label:team") == [*expected, ("open", None, 0.5, 5, 1, 1)]
    assert rows(desk, "user") == [("human:ada", 15.5, 155, 5, 3)]
    assert rows(desk, since="7d") == [(0.5, 5, 1, 1)]
    assert desk.do(audit.list_events, None, None, Window(limit=len(before))).items == before
    assert rows(desk, who=Principal("other", "human", "x")) == []


def test_the_models_shares_add_up_to_what_was_charged(desk):
    desk.submit(engineer("a"))
    models = [
        ModelUsage(model="large", micro_usd=3_000_000, input_tokens=20, output_tokens=10),
        ModelUsage(model="new", unpriced_tokens=1_000, input_tokens=1_000),
    ]
    used = Usage(micro_usd=3_500_000, tokens=1_035, unpriced_tokens=1_000, models=models)
    desk.complete("a", usage=used)
    assert [row[:3] for row in rows(desk, "model")] == [
        ("large", 3, 30),
        (None, 0.5, 5),
        ("new", 0.075, 1_000),
    ]
    with pytest.raises(WaveleaseError, match="cannot be grouped by 'team'"):
        rows(desk, "team")


def test_the_usual_cost_is_of_the_repositorys_tasks_that_got_done(desk, repo):
    desk.submit(*map(engineer, "abc"), task("report"), repo=repo)
    desk.submit(engineer("elsewhere"))
    desk.complete("a", outcome="failed", usage=usage(1))
    for alias, usd in (("a", 2), ("b", 1), ("report", 0.25), ("elsewhere", 9)):
        desk.complete(alias, usage=usage(usd))
    desk.complete("c", outcome="failed", usage=usage(7))
    found = desk.do(usual.usual_costs, str(repo))
    assert found.by_agent["engineer"].model_dump() == {"tasks": 2, "mean": 2, "high": 3}
    assert found.of_commands["report"].mean == 0.25
