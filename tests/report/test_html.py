"""The HTML report, opened from a file in a real browser."""

import pytest
from playwright.sync_api import expect, sync_playwright

from headwater_gate.compare.schedule import planned_trials
from headwater_gate.report import html as page_module
from headwater_gate.report.formats import render
from headwater_gate.report.results import build_results
from headwater_gate.store.runs import load_run
from tests.support.stored_runs import made_trial, reading, store, varied_run
from tests.support.tools import need
from tests.support.trials import make_plan, make_run, marked

MARKUP = "</script><!--<script><img src=x.png onerror=\"console.error('ran')\">"


@pytest.fixture(scope="module")
def browser():
    chromium = need("chromium")
    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=chromium, args=["--host-resolver-rules=MAP * ~NOTFOUND"]
        )


@pytest.fixture
def opened(browser, tmp_path):
    """Opens a run's report, and at the end checks for console errors and requests."""
    file, events = tmp_path / "report.html", []
    page = browser.new_page(offline=True)
    page.on("console", lambda message: events.append(message.text))
    page.on("pageerror", lambda error: events.append(error))
    page.on("request", lambda request: events.append(request.url))

    def open_report(run):
        file.write_text(render(build_results(run), "html"), encoding="utf-8")
        page.goto(file.as_uri())
        return page

    yield open_report
    page.close()
    assert events == [file.as_uri()]


def test_a_reader_filters_and_opens_a_trial_whose_markup_stays_text(opened, tmp_path):
    plan, trials = varied_run(prompt=f"prompt {MARKUP}")
    trials[0] = made_trial(plan, trials[0].key, False, reading(MARKUP), restored=(MARKUP,))
    page = opened(load_run([store(tmp_path / "run", plan, trials, diff=f"+diff {MARKUP}\r\n-b\n")]))
    listed = page.locator("#list button")
    expect(listed).to_have_count(72)
    page.select_option("[name=arm]", "present")
    expect(listed).to_have_count(36)
    page.select_option("[name=verdict]", "fail")
    page.fill("[name=text]", "PR-101")
    listed.first.click()
    expect(page.locator("#title")).to_have_text("pr-101, sonnet, present, repetition 1")
    expect(page.locator("#prompt")).to_have_text(f"prompt {MARKUP}")
    expect(page.locator("#calls li")).to_have_text([f"Read: read {MARKUP}"])
    expect(page.locator("#diff .added")).to_have_text(f"+diff {MARKUP}")
    expect(page.locator("#facts")).to_contain_text("model, medium confidence")
    expect(page.locator(".notes")).to_contain_text(MARKUP)
    expect(page.locator("img")).to_have_count(0)


def test_a_cell_of_the_grid_leads_to_its_trials_and_their_evidence(opened):
    page = opened(make_run(*varied_run()))
    expect(page.locator(".forest circle")).to_have_count(4)
    expect(page.locator(".scatter circle")).to_have_count(2)
    page.locator(".grid button").first.click()
    expect(page.locator("#list button")).to_have_count(6)
    page.locator("#list button").last.click()
    expect(page.locator("#facts")).to_contain_text("line: 3, tool: Read, path: docs/rules.md")


def test_it_fits_a_phone_and_follows_the_colour_scheme(opened):
    page = opened(make_run(*varied_run()))
    page.set_viewport_size({"width": 360, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    background = "getComputedStyle(document.body).backgroundColor"
    light = page.evaluate(background)
    page.emulate_media(color_scheme="dark")
    assert page.evaluate(background) != light


def test_ten_thousand_trials_are_listed_a_page_at_a_time(opened):
    plan = make_plan(50, 100)
    page = opened(make_run(plan, [marked(key, "1") for key in planned_trials(plan)]))
    expect(page.locator("#count")).to_have_text("Showing 100 of 10000.")
    assert page.evaluate("document.querySelectorAll('*').length") < 2000
    page.click("#more")
    expect(page.locator("#list button")).to_have_count(200)


def test_a_diff_past_its_share_is_cut_and_says_so(tmp_path):
    plan, trials = varied_run()
    folder = store(tmp_path / "run", plan, trials[:1], diff="+" * 2 * page_module.LONGEST_DIFF)
    report = render(build_results(load_run([folder])), "html")
    assert "has the whole diff" in report
    assert len(report) < 1.5 * page_module.LONGEST_DIFF
