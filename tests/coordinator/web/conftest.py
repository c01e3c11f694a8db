import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

# So that the browser talks to nothing but the pages under test.
OFFLINE = ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--no-proxy-server"]
PHONE = {"width": 375, "height": 720}


@pytest.fixture(scope="module")
def _chromium():
    program = next(filter(None, map(shutil.which, ["chromium", "chromium-browser"])), None)
    if program is None:
        pytest.skip("Chromium is not on PATH; on Debian, `apt-get install chromium`")
    expect.set_options(timeout=60_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=OFFLINE)


@pytest.fixture
def page(_chromium, fleet):
    """Signed in to the fleet. No script may fail or be refused, and nothing come from elsewhere."""
    context = _chromium.new_context(base_url=fleet.url)
    page, troubles = context.new_page(), []
    page.on("pageerror", lambda error: troubles.append(error))
    page.on("console", lambda line: "Security Policy" in line.text and troubles.append(line.text))
    page.on("request", lambda one: one.url.startswith(fleet.url) or troubles.append(one.url))
    page.goto("/")
    page.get_by_label("Token").fill(fleet.token)
    page.keyboard.press("Enter")
    page.wait_for_url("/")
    yield page
    context.close()
    assert not troubles
