from pathlib import Path

import pytest
from harness import SANITIZED, run
from playwright.sync_api import expect

expect.set_options(timeout=60_000)


@pytest.fixture
def page(browser):
    """It must raise no error and no dialog, break no rule of its policy, and fetch nothing."""
    page, trouble = browser.new_page(viewport={"width": 1280, "height": 800}), []
    page.on("pageerror", trouble.append)
    page.on("console", lambda message: trouble.append(message.text))
    page.on("dialog", lambda dialog: (trouble.append(dialog), dialog.dismiss()))
    page.on("request", lambda request: request.is_navigation_request() or trouble.append(request))
    yield page
    page.close()
    assert not trouble


@pytest.fixture
def show(request):
    """Opens the report of these words, and waits for its charts and flame graphs."""

    def open_report(*words, address=""):
        if words:
            run("report", *words, "-o", "out.html")
        if SANITIZED:
            pytest.skip("the page is made, and only the plain build's is opened")
        page = request.getfixturevalue("page")
        page.goto("about:blank")
        page.goto(Path("out.html").absolute().as_uri() + address)
        expect(page.locator(".chart:empty:visible, .boxes:empty")).to_have_count(0)
        return page

    return open_report
