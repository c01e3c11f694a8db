"""What the pages say."""

import re

from coordinator.engine.rules.landings import Ending
from coordinator.features.runs import answers, control
from coordinator.features.status import inbox
from coordinator.paging import Window
from coordinator.views.timeline import timeline
from tests.support.desk import COMMIT, task
from tests.support.visitor import Visitor
from wavelease.api.decisions import DecisionRequest
from wavelease.api.report import Finding, Outcome
from wavelease.api.wire import CloseRequest

PATCH = """\
diff --git a/a b/a
index 1111111..2222222 100644
--- a/a
+++ b/a
@@ -1,2 +1,2 @@
--- a comment in SQL
+new line
 kept
"""


def test_empty_pages_say_what_to_do(desk):
    visitor = Visitor(desk)
    assert "Start one above" in visitor.read("/")
    assert "No runs yet" in visitor.read("/history")
    assert "No path is leased" in visitor.read("/fleet")


def test_the_inbox_is_ordered_by_severity_and_then_by_the_work_that_waits(desk):
    run = desk.submit(task("leaf"), task("root"), *(task(f"t{n}", after=["root"]) for n in "123"))
    for fields in (
        {"question": "Low?", "severity": "low", "task": "root"},
        {"question": "Small?", "task": "leaf"},
        {"question": "Large?", "task": "root"},
        {"question": "Urgent?", "severity": "high"},
    ):
        desk.do(answers.ask, DecisionRequest(run_id=run, **fields))
    home = Visitor(desk).read("/")
    assert re.findall(r"\w+\?", home) == ["Urgent?", "Large?", "Small?", "Low?"]
    assert re.findall(r"blocks (\d+)", home) == ["4", "1", "4"]


def test_a_run_is_paused_resumed_cancelled_and_retried_from_its_page(desk):
    run, visitor = desk.submit(task("a")), Visitor(desk)
    steps = {"pause": "paused", "resume": "running", "cancel": "cancelled", "retry": "running"}
    for verb, status in steps.items():
        assert f'action="/runs/{run}/{verb}' in visitor.html(f"/runs/{run}")
        visitor.send(f"/runs/{run}/{verb}")
        assert desk.report(run).status == status


def test_a_task_offers_no_retry_once_its_run_is_completed(desk):
    cancelled, closed, visitor = desk.submit(task("a")), desk.submit(task("b")), Visitor(desk)
    desk.do(control.cancel, cancelled)
    desk.do(control.close, closed, CloseRequest(status="completed"))
    assert "Retry" in visitor.read(f"/runs/{cancelled}/task", alias="a")
    assert "Retry" not in visitor.read(f"/runs/{closed}/task", alias="b")


def test_the_graph_shows_fix_cycles_and_passes(desk):
    review = {"alias": "review", "agent": "reviewer", "depends_on": ["a"]}
    run = desk.submit(task("a"), review, fix={"run": "true"})
    desk.complete("a")
    desk.complete("review", verdict="FAIL", passes_done=2)
    desk.settle()
    graph = Visitor(desk).read(f"/runs/{run}")
    for words in ("FAIL · 2/2 passes", "fix 1", "re-check 1", "pending · 0/2 passes"):
        assert words in graph


def test_the_timeline_tells_a_lease_a_slot_and_a_person_apart(desk):
    run = desk.submit(task("a", ["src"]), task("b", ["src"]), task("c", approval=True))
    first = desk.claim("a")
    assert desk.claim("b") is None
    desk.use(first, usd=1.5)
    desk.finish(first)
    desk.do(control.pause, run)
    spans = desk.do(timeline, run).spans
    assert {alias: [span.phase for span in own] for alias, own in spans.items()} == {
        "a": ["slot", "running"],
        "b": ["slot", "lease", "slot", "person"],
        "c": ["person"],
    }
    assert 'aria-label="Spend rises to $1.50"' in Visitor(desk).html(f"/runs/{run}/timeline")


def test_a_run_of_5000_tasks_is_folded_and_every_task_can_be_reached(desk):
    tasks = [task(f"t{n}", after=[f"t{n - 125}"] * (n >= 125)) for n in range(5000)]
    run, visitor = desk.submit(*tasks), Visitor(desk)
    for tab in ("", "/timeline", "/tasks"):
        assert len(visitor.html(f"/runs/{run}{tab}")) < 100_000
    path, clicks = f"/runs/{run}", 0
    while "alias=t4999" not in (page := visitor.html(path)):
        path = re.findall(r'href="([^"]*first=[^"]*)"', page)[-1].replace("&amp;", "&")
        clicks += 1
        assert clicks <= 3


def test_a_task_shows_its_attempts_saved_work_log_and_result(desk, repo):
    run = desk.submit(task("a"), task("c", after=["a"], agent="tester"), repo=repo)
    desk.complete("a", outcome="failed", error="it broke", saved=COMMIT, log="first try")
    second = desk.claim("a")
    desk.finish(second, changed=["a"], result="all good", log="10%\r100%\n")
    desk.land(second, Ending(Outcome.SUCCEEDED, commit=COMMIT, patch=PATCH))
    desk.complete("c", verdict="CONCERN", findings=[Finding(severity="P2", text="a nit")])
    visitor = Visitor(desk)
    page = visitor.read(f"/runs/{run}/task", alias="a")
    saved = desk.task("a").attempts[0].saved_ref
    for words in ("it broke", saved, "all good", "As text 100%"):
        assert words in page
    assert "first try" in visitor.read(f"/runs/{run}/task", alias="a", attempt=1)
    assert "P2 a nit" in visitor.read(f"/runs/{run}/task", alias="c")
    assert visitor.html(f"/runs/{run}/diff", alias="a") == PATCH


def test_a_log_is_shown_without_its_cursor_movements(desk):
    run = desk.submit(task("a"))
    desk.complete("a", log="\x1b[?25lbuilding\x1b[2K\x1b[1Gbuilt \x1b[32mwell\x1b(B\x1b[m.\n")
    assert "As text built well." in Visitor(desk).read(f"/runs/{run}/task", alias="a")


def test_a_task_shows_its_decision_however_many_its_run_has(desk):
    run = desk.submit(*(task(f"t{n}", approval=True) for n in range(101)))
    desk.settle()
    last = desk.do(inbox.list_decisions, run, (), Window(limit=200)).items[-1]
    page = Visitor(desk).html(f"/runs/{run}/task", alias=last.task)
    assert f"/decisions/{last.decision_id}/answer" in page


def test_the_fleet_shows_who_waits_below_who_holds(desk):
    run = desk.submit(task("a", ["src"]), task("b", ["src/api"]), task("c", queue="gpu"))
    desk.claim("a")
    desk.claim("b")
    page = Visitor(desk).read("/fleet")
    assert re.search(f"src held a in {run} .* src/api waiting b in {run}", page)
    assert "1 of 100 slots busy" in page
    assert "gpu 1 0 none" in page


def test_a_long_lease_shows_the_path_that_is_waited_for(desk):
    run = desk.submit(task("a", [f"p{n:02}" for n in range(30)]), task("b", ["p29/x"]))
    desk.claim("a")
    desk.claim("b")
    assert re.search(f"p29 held a in {run} .* p29/x waiting b", Visitor(desk).read("/fleet"))


def test_history_is_searched_and_filtered(desk, repo):
    desk.submit(task("a"), run_id="one", goal="Größe 100%", labels={"team": "pay"}, repo=repo)
    desk.submit(task("b"), run_id="two", goal="Other", labels={"team": "ops"})
    desk.complete("b")
    visitor = Visitor(desk)

    def found(**query):
        return re.findall(r'id="run:(\w+)"', visitor.html("/history", **query))

    assert found() == found(label="team") == ["two", "one"]
    assert found(q="GRÖSSE") == found(q="%") == found(label="team=pay") == ["one"]
    assert found(repo=f"{repo}/.git") == ["one"]
    assert found(status="completed") == ["two"]
    assert "No run matches" in visitor.read("/history", q="other", status="running")
