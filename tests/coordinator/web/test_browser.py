"""The board in Chromium, on a real fleet."""

import json
import shlex

import pytest
from playwright.sync_api import expect

from coordinator import links
from tests.coordinator.web.conftest import PHONE
from tests.fleet.test_spending import NICKEL
from tests.support.desk import task
from tests.support.pictures import picture
from tests.support.waiting import until

pytestmark = pytest.mark.slow


def markup(name):
    return f"""{name}"'><img src=x onerror=alert(1)><u id=planted>&amp;"""


def tells(**line):
    return f'printf "%s\\n" {shlex.quote(json.dumps(line))} >> "$WAVELEASE_REPORT"'


def test_a_budget_is_extended_on_a_phone_and_the_run_goes_on_without_a_reload(page, fleet, gates):
    page.set_viewport_size(PHONE)
    page.evaluate("window.neverReloaded = true")
    script = f"{NICKEL}; [ $WAVELEASE_ATTEMPT = 2 ] || {{ {gates.hold('never')}; }}"
    run = fleet.submit(task("a", run=script), task("b", after=["a"]), budget={"usd": 0.05})
    decision, row = page.locator("article", has_text=run), page.locator(f'[id="run:{run}"]')
    expect(row).to_contain_text("paused (run-budget)")

    decision.get_by_label("Amount to add").fill("lots")
    decision.get_by_role("button", name="Add to the budget").click()
    expect(page.get_by_role("alert")).to_contain_text("amount")
    decision.get_by_label("Amount to add").fill("2,50")
    decision.get_by_role("button", name="Add to the budget").click()
    expect(row).to_contain_text("completed")
    expect(row).to_contain_text("$0.10 of $2.55")
    expect(decision).to_contain_text("Add to the budget 2.5")
    assert page.evaluate("window.neverReloaded")
    assert fleet.client.status(run).decisions[0].answer.amount == 2.5


def test_a_question_is_answered_by_keyboard_while_the_page_changes_around_it(page, fleet):
    asked = fleet.client.ask("Which colour?")
    box = page.locator(f"#{asked.decision_id}").get_by_label("Your answer")
    expect(box).to_be_visible()
    while not box.evaluate("box => box === document.activeElement"):  # Past other tests' decisions.
        page.keyboard.press("Tab")
    page.keyboard.type("dark ")
    urgent = fleet.client.ask("Is it on fire?", severity="high")
    expect(page.locator("article").last).to_contain_text("Is it on fire?")
    page.keyboard.type("green")
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    expect(box).to_have_count(0)
    assert fleet.client.decision(asked.decision_id).answer.text == "dark green"
    fleet.client.withdraw(urgent.decision_id)


def test_a_refused_answer_can_be_corrected_while_the_page_is_slow_to_refresh(page, fleet):
    asked = fleet.client.ask("Which colour?").decision_id
    card = page.locator(f"#{asked}")
    expect(card).to_be_visible()
    page.route("/", lambda never_answered: None)
    card.get_by_role("button", name="Send answer").click()
    expect(page.get_by_role("alert")).not_to_be_empty()
    card.get_by_label("Your answer").fill("green")
    card.get_by_role("button", name="Send answer").click()
    expect(page.get_by_role("alert")).to_be_empty()
    assert until(lambda: fleet.client.decision(asked).answer).text == "green"


def test_a_log_grows_while_its_task_runs(page, fleet, gates):
    run = fleet.submit(task("a", run=f"echo $((6*7)); {gates.hold('go')}; echo $((7*8))"))
    page.goto(links.to_task(run, "a"))
    expect(page.locator("#log")).to_contain_text("42")
    gates.release("go")
    expect(page.locator("#log")).to_contain_text("56")
    expect(page.locator("#heading")).to_contain_text("done")


def test_markup_in_every_field_stays_text_and_every_page_fits_a_phone(page, fleet, repo, gates):
    alias, agent, path, run = map(markup, ("alias", "agent", "path", "run"))
    say = {name: shlex.quote(markup(name)) for name in ("result", "log", "line", "error", "path")}
    asks = {"question": markup("question"), "options": [markup("option")]}
    asks["context"] = {markup("key"): markup("context")}
    work = f"echo {say['result']}; echo {say['log']} >&2; echo {say['line']} > {say['path']}"
    finding = tells(finding={"severity": "P2", "text": markup("finding")})
    fleet.submit(
        task(alias, [path], run=work, description=markup("description"), verify=f": {say['log']}"),
        task("check", after=[alias], agent=agent, run=finding),
        task("asks", run=tells(ask=asks)),
        task("fails", run=f"echo {say['error']}; exit 1", max_attempts=1),
        task("holds", [markup("lease")], run=gates.hold("never")),
        run_id=run,
        repo=repo,
        goal=markup("goal"),
        branch="b<u>&amp;",
        labels={markup("label"): markup("value")},
        agents={agent: {}},
        on_attempt_cap="park",
    )
    for name, status in {"check": "done", "asks": "blocked", "fails": "blocked"}.items():
        fleet.reaches(run, name, status)
    until(lambda: len(fleet.client.decisions(run_id=run).items) == 2)
    closed = fleet.client.ask("?").decision_id
    fleet.client.answer(closed, text=markup("answer"), rationale=markup("rationale"))

    pages = {
        "/": ["goal", "run", "question", "option", "key", "context", "error"],
        "/fleet": ["lease"],
        links.with_query("/history", q=markup("goal")): ["goal"],
        links.to_run(run): ["goal", "alias", "agent"],
        links.to_run(run, "timeline"): ["alias"],
        links.to_run(run, "tasks"): ["alias", "agent", "result"],
        links.to_run(run, "events"): ["alias", "question"],
        links.to_task(run, alias): ["description", "path", "result", "log", "line"],
        links.to_task(run, alias, "log"): ["log"],
        links.to_task(run, alias, "diff"): ["line"],
        links.to_task(run, "check"): ["finding"],
        links.to_task(run, "fails"): ["error"],
        links.to_decision(closed): ["answer", "rationale"],
        links.to_run(markup("absent")): [],
    }
    page.set_viewport_size(PHONE)
    for url, fields in pages.items():
        page.goto(url)
        expect(page.locator("[data-awaited]")).to_have_count(0)
        text = page.locator("body").text_content()
        assert [name for name in fields if markup(name) not in text] == [], url
        assert page.locator("u, main img").count() == 0, url
        assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"], url


def test_a_tasks_artifacts_are_kept_and_an_uploaded_page_or_svg_cannot_run(page, fleet, repo):
    script = "<script>document.title = localStorage.ran = 'ran'</script>"
    svg = f'<svg xmlns="http://www.w3.org/2000/svg">{script}</svg>'
    repo.commit({"out/page.html": script, "out/deep/drawing.svg": svg, " ": "blank"})
    (repo.path / "out/shot.png").write_bytes(picture())
    repo.commit({})
    work = f"echo $API_KEY > a.log; ln -s {repo}/README out/link; ln -s {repo} outside; false"
    kept = ["out", "*.log", "?", "outside/README"]
    failing = task("a", agent="explore", run=work, artifacts=kept, max_attempts=1)
    run = fleet.run(failing, repo=repo, secrets=["API_KEY"], on_attempt_cap="fail").run_id
    files = {file.name: file.file_id for file in fleet.client.artifacts(run).items}
    assert list(files) == ["a.log", "out/deep/drawing.svg", "out/page.html", "out/shot.png"]
    assert fleet.client.download(files["a.log"]).content == b"***\n"
    assert "no artifact matches outside/README" in fleet.client.log(run, "a").text

    page.goto(links.to_task(run, "a"))
    page.locator("#artifacts img").scroll_into_view_if_needed()
    expect(page.locator("#artifacts img")).to_have_js_property("naturalWidth", 480)
    for name in ("out/page.html", "out/deep/drawing.svg"):
        shown = page.goto(links.to_file(files[name]))
        assert shown.headers["cache-control"] == "no-store"  # Or it would outlast a sign-out.
        assert script in page.locator("body").text_content()
    page.goto("/")
    assert page.evaluate("localStorage.ran") is None
