"""Install the agent CLIs and cloud libraries that a plan needs, at the versions that we tested."""

import importlib
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

from headwater_gate.agents.registry import cli_of
from headwater_gate.base.errors import CannotJudge
from headwater_gate.gateway.clouds import has_library
from headwater_gate.models.trial import Plan
from headwater_gate.sandbox.job import Job
from headwater_gate.sandbox.no_sandbox import NoSandbox
from headwater_gate.sandbox.process import execute

_INSTALL_SECONDS = 600


def install_agents(plan: Plan, folder: Path) -> None:
    """Install into `folder` each CLI that is not on PATH, and add them to PATH.

    npm runs without the API keys, and outside the checkout, whose .npmrc a pull request can edit.
    """
    packages = _missing_packages(plan)
    if not packages:
        return
    folder.mkdir(parents=True, exist_ok=True)
    # Some CLIs put their program in place with an install script, which npm 12 runs only if asked.
    allowed = {package.rpartition("@")[0]: True for package in packages}
    (folder / "package.json").write_text(json.dumps({"allowScripts": allowed}), encoding="utf-8")
    command = ["npm", "install", "--prefix", ".", "--no-audit", "--no-fund", *packages]
    npm = execute(NoSandbox([]), Job(command, folder, folder, _INSTALL_SECONDS, online=True))
    if not npm.ok:
        cause = f"cannot install {', '.join(packages)}: {npm.output[-1000:].strip()}"
        raise CannotJudge(cause, "install it in an earlier step of the workflow")
    os.environ["PATH"] += f"{os.pathsep}{folder / 'node_modules/.bin'}"


def install_cloud_libraries(plan: Plan) -> None:
    """Add the extra of each agent's `provider` to our own environment, from the Action's lock."""
    clouds = {agent.provider for agent in plan.agents.values() if agent and agent.provider}
    for cloud in sorted(clouds):
        if has_library(cloud):
            continue
        lock = Path(os.environ["GITHUB_ACTION_PATH"], "action", f"requirements-{cloud}.txt")
        # Without -I, a pip/ in the checkout would be run. Wheels run no code as they install.
        command = [sys.executable, "-I", "-m", "pip", "install", "--quiet", "--no-deps"]
        command += ["--only-binary=:all:", f"--requirement={lock}"]
        pip = subprocess.run(command, capture_output=True, encoding="utf-8", errors="replace")
        if pip.returncode:
            cause = f"cannot install the libraries for {cloud}: {pip.stderr[-1000:].strip()}"
            raise CannotJudge(cause, "check that the runner can reach PyPI, and re-run the job")
        importlib.invalidate_caches()


def _missing_packages(plan: Plan) -> list[str]:
    packages = set()
    for agent in plan.agents.values():
        cli = cli_of(agent)
        if cli and not shutil.which(cli.PROGRAM):
            packages.add(cli.PACKAGE)
    return sorted(packages)
