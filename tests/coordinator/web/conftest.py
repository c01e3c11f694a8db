import shutil
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.coordinator.features.delivery.shop import Shop

# So that the browser talks to nothing but the pages under test.
OFFLINE = ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--no-proxy-server"]
PHONE = {"width": 375, "height": 720}


@pytest.fixture(scope="module")
def chromium():
    program = next(filter(None, map(shutil.which, ["chromium", "chromium-browser"])), None)
    if program is None:
        pytest.skip("Chromium is not on PATH; on Debian, `apt-get install chromium`")
    expect.set_options(timeout=60_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=OFFLINE)


@contextmanager
def signed_in(browser, url, token, **options):
    """No script may fail or be refused, and nothing come from elsewhere."""
    context = browser.new_context(base_url=url, **options)
    page, troubles = context.new_page(), []
    page.on("pageerror", lambda error: troubles.append(error))
    page.on("console", lambda line: "Security Policy" in line.text and troubles.append(line.text))
    page.on("request", lambda one: one.url.startswith(url) or troubles.append(one.url))
    page.goto("/")
    page.get_by_label("Token").fill(token)
    page.keyboard.press("Enter")
    page.wait_for_url("/")
    yield page
    context.close()
    assert not troubles


@pytest.fixture
def page(chromium, fleet):
    with signed_in(chromium, fleet.url, fleet.token) as page:
        yield page


@pytest.fixture
def shop(desk, repo, tmp_path):
    return Shop(desk, repo.clone(tmp_path / "shop.git", "--bare"), tmp_path / "mirrors")
