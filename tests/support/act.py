"""Run a workflow under act, in a network that holds only it and a loopback GitHub."""

import json
import os
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import yaml

from tests.support.actions import SMALL_RUNNERS
from tests.support.github import LoopbackGitHub, issue, schema_file
from tests.support.tools import need

ROOT = Path(__file__).parents[2]
OURS = f"example/headwater-gate@{'1' * 40}"
# Each remote action, as a shell script. $SHARED outlives the jobs.
STUBS = {
    "actions/setup-python": """
        echo "python-path=$PYTHON_TO_USE" >> "$GITHUB_OUTPUT"
        [ "$GITHUB_JOB" = "$REAL_INSTALL_IN" ] ||
          install -D "$SHARED/installed" "$RUNNER_TEMP/headwater-gate-launcher"
    """,
    "actions/cache": "true",
    "actions/cache/save": 'cp -R "$FOLDER" "$SHARED/../act-cache/$KEY"',
    "actions/cache/restore": """
        newest=$(ls -dt "$SHARED/../act-cache/$KEY"* | head -n 1) || exit 0
        mkdir -p "$FOLDER" && cp -R "$newest/." "$FOLDER"
    """,
    "actions/upload-artifact": """
        [ -z "$UPLOAD_FAILS" ]
        [[ $NAME == *"${LOSE:-nothing}"* ]] || cp -R "$FOLDER" "$SHARED/artifacts/$NAME"
    """,
    "actions/download-artifact": """
        mkdir -p "$FOLDER"
        for each in "$SHARED"/artifacts/$PATTERN; do cp -R "$each/." "$FOLDER"; done
    """,
}


@dataclass
class Ran:
    lines: list
    comments: list
    pulls: list
    artifacts: Path

    @property
    def results(self):
        """Of the jobs that were not skipped, a matrix's one after another."""
        ended = (line for line in self.lines if line.get("jobResult") in ("success", "failure"))
        return [(line["jobID"], line["jobResult"]) for line in ended]

    def name_of(self, job):
        """As branch protection sees it."""
        shown = next(line["job"] for line in self.lines if line.get("jobID") == job)
        return shown.partition("/")[2].strip()

    @property
    def log(self):
        return "\n".join(line["msg"].rstrip() for line in self.lines)

    def commands(self, *names):
        return [line for line in self.lines if line.get("command") in names]

    @property
    def summary(self):
        return self.commands("summary")[-1]["content"]

    @property
    def outputs(self):
        return {line["name"]: line["arg"] for line in self.commands("set-output") if line["arg"]}


def _stub(folder, used):
    name, _, commit = used["uses"].partition("@")
    passed = {"NAME": "name", "FOLDER": "path", "PATTERN": "pattern", "KEY": "key"}
    env = {variable: f"${{{{ inputs.{key} }}}}" for variable, key in passed.items()}
    action = {
        "inputs": {key: {} for key in used["with"]},
        "outputs": {"python-path": {"value": "${{ steps.it.outputs.python-path }}"}},
        "runs": {
            "using": "composite",
            "steps": [{"id": "it", "shell": "bash", "env": env, "run": STUBS[name]}],
        },
    }
    (folder / name).mkdir(parents=True, exist_ok=True)
    (folder / name / "action.yml").write_text(yaml.safe_dump(action))
    repository = "/".join(name.split("/")[:2])
    return f"--local-repository={repository}@{commit}={folder / repository}"


def act(hosted, *, secrets, env=None, small_runners=False, merged=(), comments=(), labellings=()):
    """Only the cache outlives a call, as after "Re-run all jobs"."""
    need("act"), need("unshare"), schema_file()
    shared = Path(tempfile.mkdtemp(prefix="act-", dir=hosted.root.parent))
    (shared / "artifacts").mkdir()
    (shared / "../act-cache").mkdir(exist_ok=True)
    (shared / "event.json").write_text(json.dumps(hosted.payload))
    start = f"-c '{SMALL_RUNNERS}'" if small_runners else "-m headwater_gate"
    (shared / "installed").write_text(f'#!/bin/sh\nexec {sys.executable} -P {start} "$@"\n')
    # act copies the Action's folder into every job.
    (shared / "ours").mkdir()
    package = ("pyproject.toml", "README.md", "LICENSE", "headwater_gate")
    needed = ("action.yml", "action", *(package if env and "REAL_INSTALL_IN" in env else ()))
    subprocess.run(["cp", "-R", *needed, shared / "ours"], cwd=ROOT, check=True)
    steps = yaml.safe_load((ROOT / "action.yml").read_bytes())["runs"]["steps"]
    env = {"SHARED": shared, "PYTHON_TO_USE": sys.executable, **(env or {})}
    command = [
        *("act", hosted.event, "--json", f"--eventpath={shared / 'event.json'}"),
        *("--platform=ubuntu-24.04=-self-hosted", "--container-daemon-socket=-"),
        *("--no-cache-server", "--cache-server-addr=127.0.0.1", "--artifact-server-addr=127.0.0.1"),
        *("--github-instance=127.0.0.1:9", f"--local-repository={OURS}={shared / 'ours'}"),
        *(_stub(shared, step) for step in steps if "uses" in step),
        *(f"--secret={name}={value}" for name, value in secrets.items()),
        *(f"--env={name}={value}" for name, value in env.items()),
    ]
    offline = [sys.executable, ROOT / "tests/support/offline.py", "ACT_DISABLE_VERSION_CHECK=1"]
    done = subprocess.run(
        [*offline, sys.executable, "-m", __name__],
        cwd=ROOT,
        input=json.dumps([command, os.fspath(hosted.root), merged, comments, labellings]),
        capture_output=True,
        encoding="utf-8",
    )
    assert done.returncode == 0, done.stderr
    return Ran(*json.loads(done.stdout), shared / "artifacts")


def _inside_the_namespace(command, folder, merged, comments, labellings):
    with LoopbackGitHub() as github:
        github.comments, github.labellings = comments, labellings
        for number, commit, filed in merged:
            github.merged(number, [commit], issues=[issue(**filed)])
        env = [f"--env={k}={v}" for k, v in github.env.items() if k != "GITHUB_TOKEN"]
        done = subprocess.run([*command, *env], cwd=folder, capture_output=True, encoding="utf-8")
    lines = [json.loads(line) for line in done.stdout.split("\n") if line.startswith("{")]
    assert lines, done.stderr
    print(json.dumps([lines, github.comments, github.pulls]))


if __name__ == "__main__":
    _inside_the_namespace(*json.load(sys.stdin))
