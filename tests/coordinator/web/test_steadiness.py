"""In Chromium: a page that is live changes nothing under a person's hand."""

import random
import time
from contextlib import suppress

import pytest
from playwright.sync_api import expect

from coordinator import links
from tests.coordinator.web.conftest import PHONE, signed_in
from tests.support import https_proxy
from tests.support.desk import task
from tests.support.waiting import until
from wavelease import WaveleaseError

pytestmark = pytest.mark.slow

REFRESH = "document.dispatchEvent(new Event('visibilitychange'))"
# What a person would read at a point of the screen, and where each open decision's "yes" is.
IN_SIGHT = """() => [...document.querySelectorAll('[value=yes]')].flatMap((button) => {
  const box = button.getBoundingClientRect();
  const [x, y] = [box.x + box.width / 2, box.y + box.height / 2];
  const isUsable = document.elementFromPoint(x, y) === button && !button.ariaDisabled;
  return isUsable ? [[button.closest('article').id, x, y]] : [];
})"""
NOTE_WHAT_IS_SENT = """window.sent = [];
addEventListener('submit', ({target, submitter}) => sent.push(`${target.id} ${submitter.value}`))"""


def ask(fleet, words="Go?", **more):
    return fleet.client.ask(words, options=["yes", "no"], **more).decision_id


def refreshed(page):
    """Now, and not in two seconds."""
    page.evaluate("document.title = 'stale'")
    page.evaluate(REFRESH)
    expect(page).not_to_have_title("stale")


def test_of_decisions_that_come_and_go_only_those_that_were_read_are_answered(
    chromium, new_fleet, tmp_path
):
    fleet, chance, meant = new_fleet().start(slots=0), random.Random(1), set()
    on_a_phone = {
        "viewport": PHONE | {"height": 1500},
        "has_touch": True,
        "ignore_https_errors": True,
    }
    with (
        https_proxy.in_front_of(fleet.url, tmp_path / "proxy") as url,
        signed_in(chromium, url, fleet.token, **on_a_phone) as page,
    ):
        assert [cookie["secure"] for cookie in page.context.cookies()] == [True]
        page.clock.install()
        page.clock.pause_at(time.time() + 60)  # However slow the machine, taps come in time.
        raised = [ask(fleet) for _ in range(3)]

        def stir():
            waiting = [one.decision_id for one in fleet.client.decisions().items]
            if waiting[1:] and chance.random() < 0.4:
                with suppress(WaveleaseError):  # A tap may just have answered it.
                    fleet.client.answer(
                        chance.choice(waiting), "no", text="No. " * chance.randrange(30)
                    )
            words, severity = "Go? " * chance.randrange(1, 30), chance.choice(["low", "high"])
            raised.extend(ask(fleet, words, severity=severity) for _ in range(len(waiting) < 5))
            if chance.random() < 0.3:  # Which moves them all.
                page.evaluate("document.getElementById('tidy').click()")
            refreshed(page)

        page.evaluate(NOTE_WHAT_IS_SENT)
        for _ in range(7):
            stir()
            page.clock.fast_forward(3_000)  # The person reads.
            if in_sight := page.evaluate(IN_SIGHT):
                read, x, y = chance.choice(in_sight)
                for _ in range(2):  # The page changes before the tap, and before a second one.
                    stir()
                    page.touchscreen.tap(x, y)
                sent = page.evaluate("sent.splice(0)")
                assert set(sent) <= {f"answer:{read} yes"}
                meant |= {read} if sent else set()
        until(lambda: all(fleet.client.decision(one).answer for one in meant))
        approved = {one for one in raised if "yes" in str(fleet.client.decision(one).answer)}
        assert set() < approved <= meant


def test_an_answered_card_stays_and_nothing_moves_until_the_list_is_tidied(page, fleet):
    first, second = ask(fleet), ask(fleet)
    card, other = page.locator(f"#{first}"), page.locator(f"#{second}")
    expect(other).to_be_visible()
    place = other.bounding_box()
    card.get_by_role("button", name="yes").click()
    urgent = ask(fleet, severity="high")
    expect(card).to_contain_text("answered by human:")
    expect(page.locator(f"#{urgent}")).to_be_visible()
    assert other.bounding_box() == place

    page.get_by_role("button", name="Tidy the list").click()
    expect(card).to_have_count(0)
    assert page.locator(f"#{urgent}").bounding_box()["y"] < other.bounding_box()["y"]
    for one in (second, urgent):
        fleet.client.withdraw(one)


def test_a_control_never_becomes_another(page, fleet):
    run = fleet.submit(task("a", queue="unserved"))
    page.goto(links.to_run(run))
    page.clock.install()
    page.clock.pause_at(time.time() + 60)
    page.get_by_role("button", name="Pause").focus()
    place = page.get_by_role("button", name="Cancel").bounding_box()
    fleet.client.cancel(run)
    fleet.settle(run)
    refreshed(page)
    retry = page.get_by_role("button", name="Retry")
    expect(retry).to_have_attribute("aria-disabled", "true")
    page.keyboard.press("Enter")
    page.mouse.click(place["x"] + place["width"] - 10, place["y"] + 10)
    page.clock.fast_forward(3_000)
    expect(retry).to_be_enabled()
    assert fleet.client.status(run).status == "cancelled"


def test_typed_text_outlasts_more_decisions_and_another_persons_answer(page, fleet):
    run = fleet.submit(task("a", queue="unserved"))
    asked = ask(fleet, run_id=run, severity="low")
    page.goto(links.to_run(run))
    (box := page.locator(f"#{asked}").get_by_label("Your answer")).fill("Half a thought")
    urgent = [ask(fleet, run_id=run, severity="high") for _ in range(3)]
    expect(page.locator(f"#{urgent[-1]}")).to_be_visible()
    fleet.client.answer(asked, "no")
    expect(page.locator(f"#{asked}")).to_contain_text("answered by human:")
    page.get_by_role("button", name="Tidy the list").click()
    refreshed(page)
    expect(box).to_have_value("Half a thought")
    for one in urgent:
        fleet.client.withdraw(one)


def test_a_task_is_skipped_only_once_confirmed_and_corrected_from_its_decision(page, fleet):
    run = fleet.submit(task("a", run="false", max_attempts=1))
    card, questions = page.locator(f"#{fleet.decision(run).decision_id}"), []
    page.on("dialog", lambda dialog: (questions.append(dialog.message), dialog.dismiss()))
    card.get_by_role("button", name="Skip the task").click()
    assert questions == ["Skip a, and all that builds on it?"]
    card.get_by_text("Correct the task").click()
    card.get_by_label("Its command").fill("echo mended")
    refreshed(page)
    card.get_by_role("button", name="Save, and go on").click()
    expect(page.locator("#result")).to_contain_text("mended")
    assert until(lambda: fleet.client.status(run).status == "completed")


def test_a_notice_that_the_page_is_stale_leaves_the_navigation_free(page):
    page.set_viewport_size(PHONE)
    page.route("/", lambda route: route.abort())
    page.evaluate(REFRESH)
    expect(notice := page.get_by_role("status")).to_contain_text("Not up to date")
    top = page.locator(".top").bounding_box()
    assert notice.bounding_box()["y"] > top["y"] + top["height"]


def test_a_place_that_was_left_a_moment_ago_takes_no_tap_for_another_button(page):
    page.clock.install()
    page.clock.pause_at(time.time() + 60)
    assert page.evaluate(
        """async () => {
          const {steadily} = await import('/static/steady.js');
          const [left, come] = [0, 1].map(() => document.createElement('button'));
          for (const one of [left, come]) Object.assign(one.style, {position: 'fixed', top: '60%'});
          document.querySelector('main').replaceChildren(left);
          steadily(() => left.remove());
          steadily(() => document.querySelector('main').append(come));
          return come.ariaDisabled;
        }"""
    )
