"""Programs that tests need. Without one a test skips, except in CI, where it fails."""

import os
import shutil
import subprocess
from functools import cache

import pytest


def missing(what):
    if os.environ.get("HEADWATER_GATE_REQUIRE_TOOLS"):
        pytest.fail(f"{what} is required here")
    pytest.skip(f"needs {what}")


def need(program):
    return shutil.which(program) or missing(program)


@cache
def _bubblewrap_works():
    trial = ["bwrap", "--unshare-all", "--ro-bind", "/", "/", "true"]
    return shutil.which("bwrap") and subprocess.run(trial, capture_output=True).returncode == 0


def need_bubblewrap():
    return _bubblewrap_works() or missing("a working bubblewrap")
