"""A small project whose tests run in milliseconds, through the `junit` runner."""

import json
import sys

from headwater_gate.base.git import Repo
from headwater_gate.mine.mining import mine
from headwater_gate.probe_files.load import load_probe

# A function named test_a__b reports as the case test_a[b]; one that returns "skip" is skipped.
RUNNER = """\
import os, sys
sys.path.insert(0, "src")
report = open(os.environ["JUNIT_XML"], "w")
report.write("<testsuite>")
for file in sorted(name for name in os.listdir("tests") if name.startswith("test_")):
    found = {}
    try:
        exec(open(f"tests/{file}").read(), found)
    except ImportError as error:
        print(error)
        continue
    for name in [name for name in found if name.startswith("test_")]:
        try:
            mark = "<skipped/>" if found[name]() == "skip" else ""
        except Exception:
            mark = "<failure/>"
        name = "{}[{}]".format(*name.split("__")) if "__" in name else name
        report.write(f'<testcase file="tests/{file}" name="{name}">{mark}</testcase>')
report.write("</testsuite>")
"""
COMMAND = [sys.executable, "-S", "-B", "run_tests.py"]
TITLE = "Totals are wrong whenever a cart holds more than one item"


def gate_file(extra="", **tests):
    settings = json.dumps({"runner": "junit", "command": COMMAND, **tests})
    return f"format: 1\nversion: 1\ncorpus: [AGENTS.md]\nsandbox: none\ntests: {settings}\n{extra}"


def start_shop(project):
    project.commit(
        {
            "probes/gate.yml": gate_file(),
            "run_tests.py": RUNNER,
            "src/shop.py": "total = 0\n",
            "tests/test_old.py": "def test_old(): pass\n",
        }
    )
    return project


def squash(project, number, tests="def test_it(): assert shop.total >= {n}", title=TITLE, files=()):
    """A pull request that sets shop.total to its number, with these tests."""
    change = {
        "src/shop.py": f"total = {number}\n",
        f"tests/test_{number}.py": f"import os, shop\n{tests.replace('{n}', str(number))}\n",
        **dict(files),
    }
    project.write(change)
    project.git("add", "--", *change)
    project.git("commit", "-qm", f"{title} (#{number})")
    return project.git("rev-parse", "HEAD")


def mined(project, **options):
    """The outcomes by number, from a call in this process."""
    return {outcome.pr: outcome for outcome in mine(Repo.find(project.root), **options)}


def probe_of(project, number):
    return load_probe(project.root, f"pr-{number}")
