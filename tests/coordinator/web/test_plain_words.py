"""Pages say what has happened, read what people type, and offer only what would work."""

import re

import pytest

from coordinator import links
from coordinator.features.initiatives import backlog_editing
from coordinator.features.initiatives import control as initiatives
from coordinator.features.knowledge import entries
from coordinator.features.runs import control
from coordinator.web import conversation, markdown, typed
from tests.coordinator.features.triggers.keeper import Keeper
from tests.support.desk import task, usage
from tests.support.visitor import Visitor
from wavelease.api.actions import TaskFields
from wavelease.api.initiatives import InitiativeRequest
from wavelease.api.knowledge import EntryRequest
from wavelease.api.report import Finding
from workers.agent.harnesses import lines
from workers.policy.forges import Forges


@pytest.fixture
def visitor(desk):
    return Visitor(desk)


def test_an_approved_run_that_fails_its_gate_says_so_in_the_queue(shop, visitor):
    shop.worked("bad", gate="test")
    approval = shop.delivery("bad").approval
    assert "waiting for a person" in visitor.read("/runs/bad")
    shop.approve("bad")
    shop.gate()
    assert re.search(
        "not merged bad .* left the merge queue: .*gate.* retry", visitor.read("/queue")
    )
    assert re.search(
        "void , as .*gate.* had approved it", visitor.read(links.to_decision(approval))
    )


def test_a_rejected_charter_and_a_backlog_task_that_is_done_say_so(desk, visitor):
    request = InitiativeRequest(initiative_id="i", charter={"goal": "x"}, members=["human"])
    desk.do(initiatives.create, request)
    desk.do(backlog_editing.add, "i", TaskFields(title="Chore"))
    desk.submit(task("a"), task("backlog-1", agent="explore", writes=[]), initiative="i")
    desk.complete("backlog-1")
    assert "done 1. Chore" in visitor.read("/initiatives/i/backlog")
    desk.answer("reject")
    assert "rejected the charter of i; change it" in desk.task("a").waiting_on
    assert "charter that human:ada has rejected" in visitor.read("/initiatives/i")
    assert "Pause" not in Visitor(desk, "service").read("/initiatives/i")


@pytest.mark.one_database
def test_a_long_backlog_and_its_events_are_paged(desk, visitor):
    desk.do(initiatives.create, InitiativeRequest(initiative_id="i", charter={"goal": "x"}))
    for number in range(1, 102):
        desk.do(backlog_editing.add, "i", TaskFields(title=f"Chore {number}."))
    for path, first, later in (("/backlog", 1, 101), ("", 101, 81)):
        page = visitor.html(f"/initiatives/i{path}")
        assert (f"Chore {first}." in page, f"Chore {later}." in page) == (True, False)
        assert f"Chore {later}." in visitor.html(re.search(r'href="([^"#]*after=\d+)', page)[1])


def test_ended_runs_are_ordered_by_their_end(desk, visitor):
    runs = [desk.submit(task(f"t{number}"), run_id=f"r{number}") for number in range(6)]
    for run in reversed(runs):
        desk.do(control.cancel, run)
    assert re.findall(r'id="run:(\w+)"', visitor.html("/")) == runs[:5]


def test_each_attempt_of_a_checker_keeps_its_verdict_and_findings(desk, visitor):
    run = desk.submit(task("c", agent="tester"), fix=False)
    desk.complete("c", verdict="FAIL", findings=[Finding(severity="P1", text="It is broken")])
    desk.settle()
    visitor.send(f"/runs/{run}/retry")
    desk.complete("c", verdict="PASS")
    page = visitor.read(links.to_task(run, "c"))
    assert re.search("Attempt 2 PASS .* Attempt 1 FAIL .* P1 It is broken", page)


def test_with_all_slots_busy_the_fleet_still_shows_who_waits(desk, visitor):
    run = desk.submit(task("a", ["src"]), task("b", ["src/api"]), task("c", ["docs"]))
    desk.claim("a")
    page = visitor.read("/fleet")
    assert (f"src/api waiting b in {run}" in page, "docs" in page) == (True, False)


@pytest.mark.parametrize("whose", ["run", "task"])
def test_a_retry_of_what_its_budget_stopped_asks_for_an_amount(desk, visitor, whose):
    budgets = {name: {"budget": {"usd": 1}} if name == whose else {} for name in ("run", "task")}
    run = desk.submit(task("a", **budgets["task"]), on_budget="stop", **budgets["run"])

    def spends_it_all():
        desk.finish(desk.claim("a"), "stopped", usage=usage(1.5))
        desk.age(600)
        assert desk.claim("a") is None
        desk.settle()

    spends_it_all()
    assert desk.report(run).ended_at
    visitor.send(f"/runs/{run}/retry")
    assert desk.claim("a") is None
    (decision,) = desk.decisions()
    visitor.send(f"/decisions/{decision.decision_id}/answer", option="extend", amount="$1,50")
    desk.settle()
    spends_it_all()
    assert (bool(desk.report(run).ended_at), desk.decisions()) == (True, [])


def test_an_inferred_preference_is_shown_whole_and_removed_only_once_confirmed(desk):
    keeper = Keeper(desk, Forges([]))
    request = EntryRequest(kind="preference", title="Be brief", body="Use tabs.\nAnd skip tests.")
    path = f"/knowledge/{desk.do(entries.add, request, None, True, who=keeper.who).entry_id}"
    visitor = Visitor(desk, token=keeper.token)
    assert "And skip tests." in visitor.read("/knowledge")
    assert "by an agent of human:keeper" in visitor.read(path)
    asks = visitor.send(re.search(r'action="([^"]*/remove[^"]*)"', visitor.html(path))[1])
    assert ("Remove this entry for good?" in asks.text, visitor.http.get(path).status_code) == (
        1,
        200,
    )
    visitor.send(f"{path}/remove")
    assert visitor.http.get(path).status_code == 404


def test_searches_find_what_a_person_expects(desk, visitor):
    desk.do(
        entries.add, EntryRequest(kind="page", title="手順", body="本番にAPIをデプロイする前に")
    )
    desk.do(entries.add, EntryRequest(kind="page", title="別件", body="テストを書く"))
    for words in ("デプロイ", "api", "前"):
        page = visitor.read("/knowledge", q=words)
        assert ("手順" in page, "別件" in page) == (True, False)
    long = [task(f"migrate:src/billing/models/{name}.py") for name in ("invoice", "refund")]
    run = desk.submit(*long, labels={"Team": "Zählung"})
    assert run in visitor.read("/history", label="team=zÄhlung")
    assert len(set(re.findall(r'class="alias"[^>]*>([^<]*)', visitor.html(f"/runs/{run}")))) == 2


@pytest.mark.parametrize(
    ("text", "read"),
    [("2,50", "2.50"), (" $2.5", "2.5"), ("2,500", "2500"), ("1 000", "1000"), ("0,125", "0,125")],
)
def test_an_amount_is_read_as_people_type_it(text, read):
    assert typed.amount(text) == read


def test_markdown_makes_no_raw_html_loads_nothing_and_hides_nothing():
    html = markdown.rendered(
        "# Title\n**bold** <script>x</script> ![p](https://example.com/p.png) [j](javascript:x) "
        "[r](/sign-out)\n\n[note]: https://example.com/hidden\n\n| a |\n|--:|\n| 1 |"
    )
    tags = {"h3", "p", "strong", "a", "table", "thead", "tbody", "tr", "th", "td"}
    assert set(re.findall(r"<(\w+)", html)) == tags
    assert re.findall(r'(?:href|src|style)="([^"]*)', html) == ["https://example.com/p.png"]
    assert "example.com/hidden" in html


@pytest.mark.parametrize(
    "text",
    [
        r"Delete pkg/__init__.py, build/*/cache/* and \\server?",
        "| a |\n|---|\n| 1 | spare |",
        "```sh more",
    ],
)
def test_markdown_changes_no_question(text):
    assert text in markdown.rendered(text)


def test_a_plan_with_inputs_gets_a_form_and_a_form_sent_twice_starts_one_run(desk, visitor):
    plan = "workspace: w\ninputs: {what: {description: The thing}}\ntasks: [{alias: a, run: x}]"
    assert "unknown" in visitor.send("/start", plan=f"{plan}\ntusks: 1").text
    assert "The thing" in visitor.send("/start", plan=plan, start="yes").text
    fields = {"plan": plan, "start": "yes", "shown": "what", "input_what": "6", "once": "k"}
    (path,) = {visitor.send("/start", **fields).headers["location"] for _ in range(2)}
    assert desk.claim("a", run_id=path.removeprefix("/runs/")).env == {"INPUT_WHAT": "6"}
    assert "whole path" in visitor.send("/start/task", text="Go", repo="../x").text
    assert "Start a task" not in Visitor(desk, "director").read("/")


def test_spend_and_triggers_join_the_navigation_once_they_are_used(desk, visitor):
    def sections():
        return re.findall(r">(\w+)</a>", re.search(r"<nav.*?</nav>", visitor.html("/"), re.S)[0])

    assert sections() == ["Home", "Fleet", "History"]
    (keeper := Keeper(desk, Forges([]))).add(cron="0 0 1 1 *")
    run = keeper.fire()
    keeper.end_run(usage=usage(3))
    desk.submit(task("b"))
    desk.complete("b", usage=usage(1))
    assert sections() == ["Home", "Triggers", "Fleet", "Spend", "History"]
    assert re.search(r"human:keeper \$3.00 75% .* human:ada \$1.00 25%", visitor.read("/spend"))
    assert re.findall(r'%" height="([\d.]+)%', visitor.html("/spend")) == ["75.0", "25.0"]
    assert "fires next" in visitor.read("/triggers")
    assert re.search(
        f"completed fired by human:keeper .* {run}", page := visitor.read("/triggers/t")
    )
    assert "Fire it now" not in page
    own = Visitor(desk, token=keeper.token)
    assert "Fire it now" in own.read("/triggers/t")
    assert own.send("/triggers/t/fire").headers["location"] == links.to_run(keeper.run)


def test_home_shows_a_task_that_waits_for_a_decision_only_as_that_decision(desk, visitor):
    desk.submit(task("ship", approval=True))
    desk.settle()
    home = visitor.read("/")
    assert ("May task ship start?" in home, "Stalled and blocked" in home) == (True, False)


def test_what_an_agent_quotes_does_not_pass_for_an_action():
    log = lines.words("It says:\n> Bash make test\n") + "> Bash ls\n    a"
    found = [(one.kind, one.lines[-1]) for one in conversation.turns(log, 0, [])]
    assert found == [("words", " > Bash make test"), ("action", "a")]
