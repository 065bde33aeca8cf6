"""Copied beside each pytest run, and loaded by the project's own Python and pytest.

pytest's JUnit report garbles ids, and is written only by a run that ends well.
"""

from __future__ import annotations

import gc
import json
import os
import random
import sys
import threading
from pathlib import Path
from typing import Any

_EXIT_SECONDS = 2


def _request() -> Any:
    return json.loads(Path(__file__).with_name("request.json").read_bytes())


def pytest_cmdline_main(config: Any) -> None:
    """Keep plugins from shuffling the tests. They stay loaded, as the project may set options."""
    options = config.option
    if hasattr(options, "randomly_reorganize"):
        options.randomly_reorganize = False
        if not isinstance(options.randomly_seed, int):
            options.randomly_seed = _request()["seed"] or 0
    if hasattr(options, "random_order_bucket"):
        options.random_order_bucket = "none"


def pytest_configure(config: Any) -> None:
    request = _request()
    config.pluginmanager.register(Reporter(config, request))
    if request["control"]:
        config.addinivalue_line("python_functions", f"test_{request['control']}")
        config.pluginmanager.register(ControlKeeper(request["control"]))


class ControlKeeper:
    """Keeps the control tests in the run, whichever tests the project's settings choose."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.controls: list[Any] = []

    def pytest_itemcollected(self, item: Any) -> None:
        if self.name in item.nodeid:
            self.controls.append(item)

    def pytest_collection_finish(self, session: Any) -> None:
        session.items += [item for item in self.controls if item not in session.items]
        for item in self.controls:
            item.own_markers.clear()  # A conftest.py may have marked them to be skipped.


class Reporter:
    def __init__(self, config: Any, request: dict[str, Any]) -> None:
        self.root, self.tree = str(config.rootdir), request["tree"]
        self.seed = request["seed"]
        self.functions = None if request["functions"] is None else set(request["functions"])
        self.names = {part for test in self.functions or () for part in test.split("::")}
        self.status = 1
        self.paths: dict[str, str] = {}
        # Opened now, since tests may replace `open`. Under xdist only the controller reports.
        report = os.devnull if hasattr(config, "workerinput") else request["report"]
        self.report = Path(report).open("ab", buffering=0)  # noqa: SIM115
        self.encode = json.JSONEncoder().encode

    def full_id(self, node_id: str) -> str:
        file, separator, name = node_id.partition("::")
        if file not in self.paths:
            self.paths[file] = os.path.relpath(f"{self.root}/{file}", self.tree)
        return self.paths[file] + separator + name

    def pytest_pycollect_makeitem(self, name: str) -> list[Any] | None:
        unwanted = self.functions is not None and name.startswith("test") and name not in self.names
        return [] if unwanted else None

    def pytest_collection_modifyitems(self, items: list[Any]) -> None:
        functions = {}
        for item in items:
            file, _, name = self.full_id(item.nodeid).partition("::")
            functions[item] = f"{file}::{name.partition('[')[0]}"
        if self.functions is not None:
            items[:] = [item for item in items if functions[item] in self.functions]
        if self.seed is not None:
            random.Random(self.seed).shuffle(items)

    def pytest_runtest_logreport(self, report: Any) -> None:
        # A test has passed only once its teardown has: "done" says that it got that far.
        outcome = report.outcome
        if outcome == "passed" and hasattr(report, "wasxfail"):
            outcome = "skipped"
        elif outcome == "passed" and report.when != "call":
            outcome = "done" if report.when == "teardown" else "started"
        elif outcome == "skipped" and hasattr(report, "context"):
            return  # One skipped subtest leaves the others to decide.
        line = self.encode({"id": self.full_id(report.nodeid), "outcome": outcome})
        self.report.write(line.encode() + b"\n")

    def pytest_sessionfinish(self, exitstatus: int) -> None:
        self.status = int(exitstatus)

    def pytest_unconfigure(self) -> None:
        self.report.close()
        # Python would wait for ever for a thread that a test left blocked.
        if sum(not thread.daemon for thread in threading.enumerate()) > 1:
            sys.stdout.flush()
            last_resort = threading.Timer(_EXIT_SECONDS, os._exit, [self.status])
            last_resort.daemon = True
            last_resort.start()
        gc.freeze()  # Spares the collections on the way out, a fifth of a short run.
