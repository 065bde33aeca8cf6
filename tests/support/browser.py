"""A real browser that can reach no network."""

from contextlib import contextmanager

from playwright.sync_api import expect, sync_playwright

from tests.support.tools import need


@contextmanager
def offline_tab():
    chromium = need("chromium")
    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=chromium, args=["--host-resolver-rules=MAP * ~NOTFOUND"]
        )
        yield browser.new_page(offline=True)
