"""In Chromium, with real Claude Code: start a task, talk to it, and review what it did."""

import pytest
from playwright.sync_api import expect

from tests.coordinator.web.conftest import signed_in
from tests.support import agent_clis, https_proxy
from tests.support.agents import Agents
from tests.support.model_wire import Say, Shell
from tests.support.scripted_model import ScriptedModel

pytestmark = [pytest.mark.slow, pytest.mark.timeout(600)]


@pytest.fixture
def agents(new_fleet, tmp_path):
    model = ScriptedModel()
    agents = Agents(new_fleet().start(slots=0), agent_clis.install(), model, tmp_path)
    agents.worker("claude")
    yield agents
    agents.close()
    model.close()


def test_a_comment_on_a_line_comes_back_as_a_commit(chromium, agents, repo, gates, tmp_path):
    fleet, model = agents.fleet, agents.model
    work = f"{gates.hold('work')}; seq 2000 > a; printf 'x = 1\\ny = 2\\n' > b.py"
    model.script("task", Shell(work), Say("It is **done**."))
    model.script("task-follow-up-1", Shell("sed -i s/2/3/ b.py"), Say("Changed."))
    with (
        https_proxy.in_front_of(fleet.url, tmp_path / "proxy") as url,
        signed_in(chromium, url, fleet.token, ignore_https_errors=True) as page,
    ):
        page.get_by_label("What is to be done").fill("Count.")
        page.get_by_label("Repository").fill(str(repo))
        page.get_by_role("button", name="Start", exact=True).click()
        page.locator("#graph a").click()
        gates.reached("work")
        page.get_by_label("Your message").fill("Be brief.")
        page.get_by_role("button", name="Send", exact=True).click()
        expect(page.locator(".person")).to_contain_text("waiting")
        gates.release("work")
        expect(page.locator(".person")).to_contain_text("delivered")
        expect(page.locator("#conversation strong")).to_have_text("done")
        expect(page.locator("#diff")).to_contain_text("+2,002")

        page.locator(".crumbs a").click()
        page.get_by_role("link", name="Review the change").click()
        page.get_by_label("a", exact=True).get_by_role("button", name="Viewed").click()
        file = page.get_by_label("b.py", exact=True)
        file.locator("[data-line='2'] .number").click()
        page.keyboard.type("Make it 3.")
        file.get_by_role("button", name="Add the comment").click()
        expect(file).to_contain_text("not sent yet")
        page.get_by_role("button", name="Send to the author").click()
        expect(file).to_contain_text("sent to task-follow-up-1")
        page.get_by_role("link", name="See what has changed since").last.click()
        expect(page.locator(".line.added")).to_have_text(["y = 3"])

    assert "b.py:2: Make it 3." in agents.told("task-follow-up-1", 0)
    assert repo.read(fleet.client.runs().items[0].branch, "b.py") == "x = 1\ny = 3"
