"""Run inside an exported Harbor task: `prepare` builds its image, and `verify` grades the agent.

Both start in the folder that holds the task's two commits and its settings.
"""

import json
import os
import re
import shlex
import sys
from contextlib import closing
from pathlib import Path
from typing import Any

from headwater_gate.base.errors import CannotJudge, GateError
from headwater_gate.base.files import scratch_folder, write_atomically
from headwater_gate.base.git import Repo
from headwater_gate.base.text import printable
from headwater_gate.environments.cache import evict
from headwater_gate.grade.grader import grade_transcript
from headwater_gate.models.config import GateConfig
from headwater_gate.models.probe import Probe
from headwater_gate.models.transcript import Transcript
from headwater_gate.sandbox.no_sandbox import NoSandbox
from headwater_gate.verify.verifier import Verifier
from headwater_gate.workspace.starting_repo import NO_CONVERSIONS, StartingRepo
from headwater_gate.workspace.trees import File, read_entries, write_files

TASK, BUNDLE = "task.json", "commits.bundle"
_TREE, _KEPT, _REWARD = Path("/app"), Path("/gate"), Path("/logs/verifier/reward.txt")
_STATE = _KEPT / "state.json"
# Harbor installs its agent in the container, which these would prevent.
_NOT_FOR_THE_AGENT = re.compile(r".*offline|GOPROXY|UV_PYTHON", re.I)


def prepare(verifier: Verifier, starting_repo: StartingRepo) -> None:
    """Write the starting commit, its dependencies, and a script that sets their variables."""
    home = _KEPT / "home"
    home.mkdir()
    starting_repo.copy_to(_TREE)
    resources = verifier.environment.attach(_TREE, home)
    env = {
        name: value
        for name, value in resources.env.items()
        if not _NOT_FOR_THE_AGENT.fullmatch(name)
    }
    if (home / ".cargo").exists():
        env["CARGO_HOME"] = str(home / ".cargo")
    lines = [f"export {name}={shlex.quote(value)}" for name, value in env.items()]
    lines += [f'export PATH={shlex.quote(folder)}:"$PATH"' for folder in reversed(resources.path)]
    (_KEPT / "env.sh").write_text("\n".join([*lines, ""]), "utf-8")
    variables = {name: os.environ.get(name) for name in (*env, "PATH", "HOME")}
    state = {"installed": sorted(starting_repo.new_paths(_TREE)), "variables": variables}
    _STATE.write_text(json.dumps(state), "utf-8")
    # Empty the cache of all that is not in use: downloads may hold a later release of the project.
    evict(0)


def verify(
    verifier: Verifier, starting_repo: StartingRepo, probe: Probe, installed: list[str]
) -> None:
    """Write the reward. A trial that is not scored gets none, which Harbor counts as an error."""
    result = verifier.verify(starting_repo.change_in(_TREE, installed))
    transcript = Transcript(tests=result.tests, checks=result.checks, fault=result.fault)
    verdict = grade_transcript(transcript, probe)
    print(printable(f"{result.output}\n{verdict.verdict}: {verdict.reason}"))
    if verdict.verdict == "refused":
        raise CannotJudge(verdict.reason)
    write_atomically(_REWARD, b"1\n" if verdict.verdict == "pass" else b"0\n")


def main(step: str) -> None:
    task = json.loads(Path(TASK).read_bytes())
    gate, probe = GateConfig.model_validate(task["gate"]), Probe.model_validate(task["probe"])
    state: dict[str, Any] = {"variables": {}}
    if step == "verify":
        _REWARD.unlink(missing_ok=True)
        state = json.loads(_STATE.read_bytes())
    # Without the build's variables, the toolchain would look different and be installed again.
    _set_variables({**state["variables"], "XDG_CACHE_HOME": str(_KEPT / "cache")})
    with scratch_folder() as scratch:
        Repo.scratch(scratch).run("clone", "-q", "--bare", str(Path(BUNDLE).absolute()), "commits")
        repo = Repo.scratch(scratch / "commits")
        # The exported files have been through git's conversions once already.
        write_files({"info/attributes": File(NO_CONVERSIONS.encode())}, repo.root)
        # The exported commit holds exactly what the agent gets, instruction files included.
        (scratch / "start").mkdir()
        write_files(read_entries(repo, repo.entries(str(probe.base))), scratch / "start")
        starting_repo = StartingRepo(scratch / "start")
        with closing(Verifier(repo, gate, probe, NoSandbox(()), scratch)) as verifier:
            if step == "verify":
                verify(verifier, starting_repo, probe, state["installed"])
            else:
                prepare(verifier, starting_repo)


def _set_variables(values: dict[str, str | None]) -> None:
    for name, value in values.items():
        if value is None:
            os.environ.pop(name, None)
        else:
            os.environ[name] = value


if __name__ == "__main__":
    try:
        main(sys.argv[1])
    except GateError as error:
        sys.exit(f"error: {error}")
