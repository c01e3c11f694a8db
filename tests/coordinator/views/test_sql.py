"""A caller's own SQL, on both databases."""

import pytest

from coordinator.views.sql import query
from coordinator.views.sql.views import COLUMNS
from tests.coordinator.features.delivery.test_initiatives import MEMBER, create
from tests.coordinator.features.triggers.keeper import person
from tests.support.desk import DIRECTOR, HUMAN, task, usage
from wavelease import WaveleaseError
from wavelease.api.program import SqlRequest


def sql(desk, text, *parameters, who=HUMAN, **more):
    request = SqlRequest(sql=text, parameters=list(parameters), **more)
    return desk.do(query.query, request, who=who).rows


def everything(desk, who):
    return str([sql(desk, f"SELECT * FROM {view}", who=who) for view in COLUMNS])


@pytest.mark.every_variant
def test_the_views_agree_with_the_report(desk):
    run = desk.submit(task("a"), task("b", approval=True), goal="Größe", labels={"team": "pay"})
    desk.complete("a", result="done", usage=usage(1.5, 10))
    desk.settle()
    report, (row,) = desk.report(run).model_dump(mode="json"), sql(desk, "SELECT * FROM runs")
    same = (row.keys() & report.keys()) - {"labels"}
    assert ({name: row[name] for name in same}, len(same)) == ({n: report[n] for n in same}, 16)
    joined = "SELECT alias FROM attempts JOIN tasks USING (alias) WHERE tasks.usd > {}"
    assert (
        sql(desk, joined.format("?"), "1") == sql(desk, joined.format("$1"), 1) == [{"alias": "a"}]
    )
    lately = "SELECT '$1' AS a FROM runs WHERE created_at > datetime('now', ?)"
    assert (sql(desk, lately, "-5 minutes"), sql(desk, lately, "+1 minute")) == ([{"a": "$1"}], [])
    by_label = "SELECT key, sum(usd) AS usd FROM spend, json_each(labels) GROUP BY 1;"
    assert sql(desk, by_label) == [{"key": "team", "usd": 1.5}]
    assert sql(desk, "select class, task from DECISIONS") == [{"class": "approval", "task": "b"}]
    assert len(sql(desk, "SELECT * FROM events")) == len(desk.events(run))
    assert sql(desk, "SELECT * FROM runs", since="0.001s") == []


def test_nothing_is_written_and_nothing_but_the_views_is_read(desk, tmp_path):
    run, file = desk.submit(task("a")), tmp_path / "made.db"
    for text in (
        *("DELETE FROM runs", "UPDATE tasks SET status = 'done'", "DROP TABLE runs"),
        *("SELECT 1; DELETE FROM runs", "WITH x AS (SELECT 1) DELETE FROM runs RETURNING *"),
        *(f"ATTACH '{file}' AS other", f"VACUUM INTO '{file}'", "PRAGMA database_list", "-- runs"),
        *("SELECT * FROM tokens", "SELECT * FROM public.runs", "SELECT options FROM runs"),
        *("SELECT set_config('role', 'none', true)", "SELECT load_extension('x')"),
    ):
        with pytest.raises(WaveleaseError, match="The query was refused"):
            sql(desk, text)
    assert (desk.statuses(run), file.exists()) == ({"a": "queued"}, False)


def test_it_shows_only_what_its_caller_may_see(desk):
    create(desk, level="SECRET")
    desk.submit(
        task("a"),
        task("b", approval=True, run="HIDDEN"),
        initiative="i",
        goal="HIDDEN",
        labels={"x": "HIDDEN"},
    )
    desk.submit(task("c"), run_id="plain")
    desk.complete("a", result="HIDDEN", usage=usage(1))
    desk.complete("c", outcome="failed", error="CONTENT")
    desk.settle()
    assert ["HIDDEN" in everything(desk, who) for who in (HUMAN, MEMBER)] == [True, False]
    assert ["CONTENT" in everything(desk, who) for who in (MEMBER, DIRECTOR)] == [True, False]
    assert everything(desk, person(desk, "other", tenant="other")) == str([[]] * len(COLUMNS))


@pytest.mark.one_database
def test_a_slow_or_huge_query_is_ended(desk, monkeypatch):
    endless = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT {} FROM n"
    desk.submit(task("a"), task("b"))
    monkeypatch.setattr(query, "_MOST_COPIED", 1)
    for text, words in [
        (endless.format("i"), "over 1,000 rows"),
        ("SELECT zeroblob(1e9)", "too big"),
        ("SELECT * FROM tasks", "Narrow it"),
    ]:
        with pytest.raises(WaveleaseError, match=words):
            sql(desk, text)
    monkeypatch.setattr(query, "_TO_RUN", 0.3)
    with pytest.raises(WaveleaseError, match=r"ended after 0\.3 s"):
        sql(desk, endless.format("count(*)"))
