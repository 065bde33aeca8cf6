"""A `command` agent that lies outside the system's folders works in the sandbox."""

import os
import sys
import venv
from pathlib import Path

import pytest

from headwater_gate.models.config import argv
from headwater_gate.run.required_programs import missing_script, resources_for_command
from headwater_gate.sandbox.bubblewrap import Bubblewrap
from headwater_gate.sandbox.job import Job
from headwater_gate.sandbox.process import execute
from tests.support.calc import Calc
from tests.support.tools import need_bubblewrap


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    root = tmp_path_factory.mktemp("outside").resolve()
    venv.create(root / "venv", symlinks=True)
    [packages] = root.glob("venv/lib/python*/site-packages")
    python = Path(sys.executable).resolve()
    files = {
        packages / "library.py": "WORD = 'ran'",
        "agent.py": "import library; print(library.WORD)",
        "plain.py": "print('ran')",
        "venv/bin/tool": f"#!{root}/venv/bin/python\nimport library; print(library.WORD)",
        "manager/shims/lang": f'#!/bin/sh\nexec {root}/manager/libexec/run "$@"',
        "manager/libexec/run": "#!/bin/sh\necho ran",
        "flags.py": f"#!/usr/bin/env -S {python} -S\nprint('ran')",
        "checkout/bin/agent": "#!/bin/sh\necho ran",
        "checkout/lib/answer.txt": "the answer",
        "cargo/bin/finder": f"#!/bin/sh\ncat {root}/cargo/credentials",
        "cargo/credentials": "the answer",
        "data.txt": "ran\n",
    }
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
        (root / name).chmod(0o755)
    (root / "links").mkdir()
    (root / "links/tool").symlink_to(root / "venv/bin/tool")
    return root


@pytest.fixture
def run(root, tmp_path, monkeypatch):
    need_bubblewrap()
    folders = [str(root / name) for name in ("links", "manager/shims", "venv/bin")]
    monkeypatch.setenv("PATH", os.pathsep.join([*folders, os.environ["PATH"]]))

    def run(command):
        words = [word.replace("@", str(root)) for word in argv(command)]
        sandbox = Bubblewrap([root / "checkout"])
        job = Job(words, tmp_path, tmp_path, 60, resources=resources_for_command(words, sandbox))
        return execute(sandbox, job).output

    return run


@pytest.mark.parametrize(
    "command",
    [
        ["@/venv/bin/python", "@/agent.py"],
        ["python3", "-u", "@/plain.py"],
        ["tool"],
        ["lang"],
        ["@/flags.py"],
        ["@/checkout/bin/agent"],
        ["sh", "@/checkout/bin/agent"],
        ["cat", "@/data.txt"],
        "@/venv/bin/python3 '@/agent.py' --fast",
        "cd . && A=b timeout 50s env B=c tool | cat",
        ["bash", "-ec", "true\nexec python3 -X dev @/plain.py"],
    ],
    ids=str,
)
def test_its_programs_and_scripts_are_there(run, command):
    assert run(command) == "ran\n"


@pytest.mark.parametrize(
    "command",
    [
        "cat @/cargo/credentials",
        "python3 -c 'import sys; print(open(sys.argv[1]).read())' @/checkout/lib/answer.txt",
        "@/checkout/bin/agent; cat @/checkout/lib/answer.txt",
        ["cat", "@/checkout/lib/answer.txt"],
        ["@/cargo/bin/finder"],
    ],
    ids=str,
)
def test_nothing_else_is(run, command):
    assert "No such file" in run(command)


def test_a_bare_python_comes_without_its_packages(run):
    assert "No module named 'library'" in run("python3 @/agent.py")


@pytest.mark.parametrize(
    ("command", "missing"),
    [
        ("python3 tools/agent.py", "tools/agent.py"),
        (["node", "/no/such/agent"], "/no/such/agent"),
        (["sh", "/workspace/here.sh"], None),
        ("cd tools && python3 agent.py", None),
        ("python3 -m pytest x.py", None),
        ("if", None),
    ],
)
def test_a_script_that_is_not_there_is_named(tmp_path, command, missing):
    (tmp_path / "here.sh").touch()
    assert missing_script(argv(command), tmp_path) == missing


def test_a_script_newer_than_the_probe_halts_the_run_unscored(project):
    calc = Calc(project)
    project.commit({"agent.py": "pass"})
    calc.configure("python3 agent.py")
    said = calc.run(code=3).stderr
    assert "runs agent.py, which is not there in the workspace of the probe p1" in said
