"""The product as a user gets it: outside the checkout, without the tools for development."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from uv import find_uv_bin

from tests.support.calc import FIX_IF_TOLD, Calc
from tests.support.claude_conversations import ClaudeConversation
from tests.support.repos import Project
from tests.support.tools import need

ROOT = Path(__file__).parents[2]

# What Windows lacks. A module set to None cannot be imported.
WITHOUT_UNIX = """
import os, runpy, signal, socket, subprocess, sys
sys.modules.update(dict.fromkeys(["fcntl", "grp", "pty", "pwd", "resource", "termios"]))
del os.fork, os.getuid, os.geteuid, os.killpg, signal.SIGKILL, socket.AF_UNIX, socket.recv_fds
sys.argv = sys.argv[3:]
runpy.run_module("headwater_gate", run_name="__main__")
"""


def output_of(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """From a git URL, which builds the wheel from the files that git holds."""
    folder = tmp_path_factory.mktemp("install")
    source = Project(folder / "source")
    shutil.copytree(ROOT / "headwater_gate", source.root / "headwater_gate")
    for name in ("pyproject.toml", "README.md", "LICENSE", ".gitignore"):
        shutil.copy(ROOT / name, source.root)
    source.commit()
    output_of(find_uv_bin(), "venv", "--python", sys.executable, folder / "venv")
    install = ("pip", "install", "--compile-bytecode", "--python", folder / "venv")
    output_of(find_uv_bin(), *install, f"git+{source.root.as_uri()}")
    return folder / "venv"


def test_a_fresh_install_is_small_completes_in_a_shell_and_runs_the_demo(installed, tmp_path):
    files = (path for path in installed.rglob("*") if path.is_file() and not path.is_symlink())
    assert sum(path.stat().st_size for path in files) < 150e6
    env = {**os.environ, "PATH": f"{installed}/bin:{os.environ['PATH']}"}
    script = """
        eval "$(_HEADWATER_GATE_COMPLETE=bash_source headwater-gate)"
        COMP_WORDS=(headwater-gate gu) COMP_CWORD=1; _headwater_gate_completion headwater-gate
        COMP_WORDS=(headwater-gate run --ti) COMP_CWORD=2; _headwater_gate_completion headwater-gate
        echo "${COMPREPLY[@]}"
    """
    assert output_of(need("bash"), "-c", script, env=env) == "guard --tier\n"
    assert "is blocked" in output_of("headwater-gate", "demo", cwd=tmp_path, env=env)


def test_a_fresh_install_observes_a_repository_that_has_no_settings(installed, project, tmp_path):
    project.commit({"CLAUDE.md": "Never force-push.\n"})
    home = tmp_path / "home"
    conversation = ClaudeConversation(home, "one", project.root, "2099-01-10", "main")
    conversation.run("git push --force").finish()
    command = (installed / "bin/headwater-gate", "observe", "--html", tmp_path / "observe.html")
    env = {"PATH": os.environ["PATH"], "HOME": str(home)}
    assert "Obeyed in 0 of 1 conversation" in output_of(*command, cwd=project.root, env=env)
    assert "Never force-push." in (tmp_path / "observe.html").read_text()


def test_guard_audit_grade_and_report_need_nothing_of_unix(project):
    calc = Calc(project)
    calc.configure(FIX_IF_TOLD)
    calc.run()
    project.git("add", "probes")
    for command in (
        ("guard", "--all"),
        ("audit",),
        ("grade", calc.out),
        ("report", calc.out, "--format", "html"),
    ):
        project.gate(*command, prefix=(sys.executable, "-c", WITHOUT_UNIX))
