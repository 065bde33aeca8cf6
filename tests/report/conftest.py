"""One browser and one report of each state, which all tests of the HTML page share."""

from functools import cache

import pytest

from headwater_gate.report.formats import render
from headwater_gate.report.results import build_results
from headwater_gate.store.runs import load_run
from tests.support.browser import offline_tab
from tests.support.logged_runs import STATES


@pytest.fixture(scope="package")
def report_of(tmp_path_factory):
    """Gives the results and the page of a run, which is named by its state or given itself."""

    def write(run):
        results, file = build_results(run), tmp_path_factory.mktemp("page") / "report.html"
        file.write_text(render(results, "html"), encoding="utf-8")
        return results, file

    @cache
    def of_state(state):
        return write(load_run([STATES[state](tmp_path_factory.mktemp(state))]))

    return lambda run: of_state(run) if isinstance(run, str) else write(run)


@pytest.fixture(scope="module")
def tab():
    with offline_tab() as page:
        yield page


@pytest.fixture
def opened(tab, report_of):
    """Opens a report, and at the end checks that there was no error and no request."""
    problems = []

    def on_request(request):
        if not request.url.partition("#")[0].endswith("/report.html"):
            problems.append(request.url)

    def on_message(message):
        problems.append(message)

    listeners = {"console": on_message, "pageerror": on_message, "request": on_request}
    for event, listener in listeners.items():
        tab.on(event, listener)

    def open_report(run, address="", width=1280, scheme="light"):
        tab.goto("about:blank")
        tab.set_viewport_size({"width": width, "height": 800})
        tab.emulate_media(color_scheme=scheme)
        tab.goto(report_of(run)[1].as_uri() + address)
        return tab

    yield open_report
    for event, listener in listeners.items():
        tab.remove_listener(event, listener)
    assert problems == []
