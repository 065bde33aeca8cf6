import platform
import sys
from pathlib import Path

import pytest

from headwater_gate.environments.toolchains.python_installs import _installed
from headwater_gate.sandbox.programs import mounts_for_prefix
from headwater_gate.sandbox.runner_pythons import runner_pythons

ARCHITECTURE = "x64" if platform.machine() == "x86_64" else "arm64"


@pytest.fixture
def cached(tmp_path, monkeypatch):
    monkeypatch.delenv("AGENT_TOOLSDIRECTORY", raising=False)
    monkeypatch.setenv("RUNNER_TOOL_CACHE", str(tmp_path))

    def add(version):
        prefix = tmp_path / "Python" / version / ARCHITECTURE
        (prefix / "bin").mkdir(parents=True)
        return prefix

    return add


def test_each_minor_version_has_one_library_folder_and_ours_wins(cached, monkeypatch):
    _, newest, ours, _, _ = map(cached, ["3.9.9", "3.9.10", "3.13.1", "3.13.2", "3.15.0-rc.1"])
    monkeypatch.setattr(sys, "base_prefix", str(ours))
    assert runner_pythons() == [newest, ours]
    assert mounts_for_prefix(ours).env == {"LD_LIBRARY_PATH": f"{newest}/lib:{ours}/lib"}
    assert mounts_for_prefix(Path("/usr")).env == {}


def test_a_cached_python_that_needs_its_library_folder_is_found(cached):
    prefix = cached(platform.python_version())
    program = prefix / "bin/python3"
    needs_library = f'case "$LD_LIBRARY_PATH" in *{prefix}/lib*) ;; *) exit 127;; esac'
    start = f'exec -a "$0" {Path(sys.executable).resolve()} "$@"'
    program.write_text(f"#!/bin/bash\n{needs_library}\n{start}\n")
    program.chmod(0o755)
    assert program in [python.program for python in _installed()]
