"""A repository that has adopted the gate, and GitHub's events for it."""

import json
import multiprocessing
import os
import re
import shutil
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import yaml

from headwater_gate.cli.main import main
from tests.support.repos import Project

_ACTION = yaml.safe_load((Path(__file__).parents[2] / "action.yml").read_bytes())
DEFAULT_INPUTS = {name: declared["default"] for name, declared in _ACTION["inputs"].items()}
WAIVER = DEFAULT_INPUTS["waiver-label"]
NUMBER = 7
KEY = {"MODEL_KEY": "dummy-model-key"}
HOSTILE = "$(touch pwned) `touch pwned` ::error::boo ##[error]boo @octocat <b>[x](y)"
GOOD, BAD = "Indent with tabs.\n", "Indent as you like.\n"
PROBES = ("one", "two", "three", "four")
AGENT = (
    f"echo '{HOSTILE}' >&2; grep -qs broken AGENTS.md && exit 75; "
    "grep -qs tabs AGENTS.md && echo tabs || echo spaces"
)
GATE = f"""\
format: 1
version: 1
corpus: [AGENTS.md]
sandbox: none
agents:
  own: {{kind: command, command: {json.dumps(AGENT)}, env: [MODEL_KEY]}}
tiers:
  pr: {{agents: [own], arms: [baseline, present], repetitions: 3, trial_usd: 0.25, budget_usd: 20}}
  campaign: {{agents: [own], repetitions: 3, trial_usd: 0.25, budget_usd: 50}}
"""
PROBE = "version: 1\nexpect:\n  form: answered\n  answers: [tabs, spaces]\n  expected: [tabs]\n"
PROBE_FILES = {
    "probes/gate.yml": GATE,
    **{f"probes/{name}/probe.yml": PROBE for name in PROBES},
    **{f"probes/{name}/prompt.md": f"In part {name}: tabs or spaces?\n" for name in PROBES},
}
RULE = "Note each change in the changelog."
RULE_AGENT = "echo 2 >app.txt; grep -qs changelog AGENTS.md && echo 2 >CHANGES; echo tabs"
RULE_GATE = GATE.replace(json.dumps(AGENT), json.dumps(RULE_AGENT)).replace(
    "present], repetitions: 3", "present], screen: true, repetitions: 1"
)
RULE_FILES = {
    "AGENTS.md": f"{GOOD}\n{RULE}\n\nBe brief.\n",
    "probes/gate.yml": RULE_GATE,
    "probes/rules.yml": (
        f"format: 1\nrules:\n  changelog:\n    version: 1\n    says: {RULE}\n"
        "    must: {changed: [CHANGES]}\n"
    ),
}
NODE_PROJECT = {
    "package.json": '{"name": "sums", "scripts": {"test": "node --test"}}\n',
    "sum.js": "exports.sum = (a, b) => a - b;\n",
}
NODE_FIX = {
    "sum.js": "exports.sum = (a, b) => a + b;\n",
    "test/sum.test.js": (
        'const { sum } = require("../sum.js");\n'
        'require("node:test")("adds", () => require("node:assert").equal(sum(1, 2), 3));\n'
    ),
}
# The real command, but a runner holds so few trials that 24 of them take three.
SMALL_RUNNERS = (
    "from headwater_gate.plan import prepared_run; prepared_run.TRIALS_ON_ONE_RUNNER = 8; "
    "from headwater_gate.cli.main import main; main()"
)
# Most of a short call is its imports, so they are made once.
_FORKS = multiprocessing.get_context("forkserver")
_FORKS.set_forkserver_preload(["headwater_gate.cli.action", __name__])


def _become_the_command(args, folder, env, log):
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(env)
    with log.open("ab") as file:
        for stream in (sys.stdout, sys.stderr):
            os.dup2(file.fileno(), stream.fileno())
    sys.argv[1:] = args
    main()


class Hosted(Project):
    """Checked out as actions/checkout would for `event`."""

    def __init__(self, folder, files=PROBE_FILES):
        super().__init__(folder / "project")
        self._cache = {}
        self.origin = folder / "origin.git"
        self.git("init", "-q", "--bare", "-b", "main", str(self.origin))
        self.git("remote", "add", "origin", str(self.origin))
        self.on_main({"AGENTS.md": GOOD, "app.txt": "1\n", **files})

    def on_main(self, files=None, event="push"):
        if self.git("branch", "--list", "main"):
            self.git("checkout", "-qf", "main")
        if files:
            self.commit(files)
        self.git("push", "-q", "origin", "main")
        self.event, self.payload = event, {"ref": "refs/heads/main"}

    def pull_request(self, files, *, fork=False, draft=False, labels=(), into="main"):
        base = self.git("rev-parse", into)
        self.git("checkout", "-q", "--detach", base)
        head = self.commit(files, HOSTILE)
        self.git("checkout", "-q", "--detach", base)
        self.git("merge", "-q", "--no-ff", "-m", "Test merge", head)
        pull = {
            "number": NUMBER,
            "title": HOSTILE,
            "state": "open",
            "draft": draft,
            "labels": [{"name": name} for name in labels],
            "base": {"sha": base, "ref": into, "repo": {"id": 1}},
            "head": {"sha": head, "ref": "$(touch${IFS}pwned)", "repo": {"id": 2 if fork else 1}},
        }
        self.event = "pull_request"
        self.payload = {"action": "synchronize", "number": NUMBER, "pull_request": pull}

    def make_shallow(self):
        whole = self.root.rename(self.root.with_name("whole"))
        self.root.mkdir()
        self.git("clone", "-q", "--depth=1", whole.as_uri(), ".")
        # act copies no empty folder, and without refs/ git sees no repository.
        self.git("tag", "loose")

    def in_origin(self, *args):
        return self.git("--git-dir", str(self.origin), *args)

    def add_label(self, name):
        self.payload["pull_request"]["labels"].append({"name": name})
        self.payload |= {"action": "labeled", "label": {"name": name}}

    def action(self, github, task="check", *, code=0, env=KEY, arrived=(), attempt=1, **inputs):
        """Call the hidden command as action.yml does. `arrived` are uploads to download."""
        temp = Path(tempfile.mkdtemp(dir=self.root.parent))
        (temp / "event.json").write_text(json.dumps(self.payload))
        (temp / "summary").touch()
        served = dict(github.env)
        given = dict(DEFAULT_INPUTS)
        given |= {"task": task, "token": served.pop("GITHUB_TOKEN")}
        given |= {name.replace("_", "-"): value for name, value in inputs.items()}
        env = {
            **served,
            "GITHUB_EVENT_NAME": self.event,
            "GITHUB_EVENT_PATH": str(temp / "event.json"),
            "GITHUB_OUTPUT": str(temp / "outputs"),
            "GITHUB_STEP_SUMMARY": str(temp / "summary"),
            "GITHUB_SERVER_URL": "http://127.0.0.1",
            "GITHUB_REF": "refs/heads/main",
            "GITHUB_RUN_ID": "1",
            "GITHUB_RUN_ATTEMPT": str(attempt),
            "RUNNER_TEMP": str(temp),
            "HEADWATER_GATE_INPUTS": json.dumps(given),
            **env,
        }
        ended = self._call(["action", "prepare"], env, temp / "log")
        if "cache" in (outputs := _outputs(temp)):
            for upload in arrived:
                shutil.copytree(upload, outputs["download"], dirs_exist_ok=True)
            if outputs.get("resume") and (saved := self._cache.get(outputs["trials_key"])):
                shutil.copytree(saved, outputs["trials"])
            ended = self._call(["action", "execute"], env, temp / "log")
            if "artifact" in _outputs(temp) and Path(outputs["trials"]).exists():
                self._cache[outputs["trials_key"]] = outputs["trials"]
        log = (temp / "log").read_text()
        assert ended == code and "Traceback (most recent call last)" not in log, f"{ended}\n{log}"
        return Called(_outputs(temp), (temp / "summary").read_text(), log)

    def _call(self, args, env, log):
        given = (args, self.root, os.environ | env, log)
        process = _FORKS.Process(target=_become_the_command, args=given)
        process.start()
        process.join()
        return process.exitcode


@dataclass
class Called:
    outputs: dict
    summary: str
    log: str

    @property
    def ran_trials(self):
        return "artifact" in self.outputs

    @property
    def commands(self):
        """The lines that a runner would obey."""
        obeyed = re.sub(r"(?ms)^::stop-commands::(\w+)$.*?^::\1::$", "", self.log)
        return [line for line in obeyed.split("\n") if re.search(r"^\s*::|##\[", line)]


def _outputs(temp):
    found = re.findall(r"(?ms)^(\w+)<<(\w+)\n(.*?)\n\2$", (temp / "outputs").read_text())
    return {name: value for name, _, value in found}
