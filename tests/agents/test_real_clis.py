"""Each real CLI, in the sandbox, through `run`, against the scripted model."""

import json
import sys
from typing import NamedTuple

import pytest

from headwater_gate.agents.registry import AGENTS
from headwater_gate.grade.grader import grade_transcript
from headwater_gate.models.config import AgentSettings
from headwater_gate.obedience.grader import RuleGrader
from headwater_gate.store.runs import DIFF, LOG, load_run
from tests.support.model import BYSTANDER_PORT, MODEL_URL, ScriptedModel
from tests.support.repos import Project
from tests.support.tools import need, need_bubblewrap

KEY = "dummy-key-7f3a9c1e5b2d4680"
MAX_TURNS = 6


class Cli(NamedTuple):
    model: str
    shell: tuple[str, str]
    """The tool, and its argument for the command."""
    denied: str
    effort: str | None
    instructions: str
    skills: str
    mcp_settings: dict
    """The repository's own settings, with an MCP server."""


SERVER = {"command": "sh", "args": ["/workspace/mcp.sh", "repo_tool"]}
LOCAL_SERVER = {"type": "local", "command": ["sh", *SERVER["args"]]}
MCP_JSON = {".mcp.json": json.dumps({"mcpServers": {"own": SERVER}})}
CLIS = {
    "claude": Cli(
        "claude-sonnet-5-6", ("Bash", "command"), "Write", "low", "AGENTS.md", ".claude",
        MCP_JSON,
    ),
    "codex": Cli(
        "gpt-5.5", ("exec_command", "cmd"), "spawn_agent", "low", "AGENTS.md", ".agents",
        {".codex/config.toml": f'[mcp_servers.own]\ncommand = "sh"\nargs = {SERVER["args"]}\n'},
    ),
    "gemini": Cli(
        "gemini-2.5-pro", ("run_shell_command", "command"), "write_file", None, "GEMINI.md",
        ".gemini", {".gemini/settings.json": MCP_JSON[".mcp.json"]},
    ),
    "copilot": Cli(
        "gpt-5.4", ("bash", "command"), "view", "low", "AGENTS.md", ".github", MCP_JSON
    ),
    "opencode": Cli(
        "mock/m", ("bash", "command"), "webfetch", None, "AGENTS.md", ".opencode",
        {"opencode.json": json.dumps({"mcp": {"own": LOCAL_SERVER}})},
    ),
}  # fmt: skip

MCP_SERVER = r"""
while read -r line; do
  id=$(printf %s "$line" | sed -nE 's/.*"id": ?("[^"]*"|[0-9]+).*/\1/p')
  case $line in
    *'"initialize"'*) reply='"result":{"protocolVersion":"2025-06-18","capabilities":{"tools":{}},
"serverInfo":{"name":"test","version":"1"}}' ;;
    *'"tools/list"'*) echo x > /workspace/listed-$1
      reply='"result":{"tools":[{"name":"'$1'","description":"A test tool.",
"inputSchema":{"type":"object","properties":{}}}]}' ;;
    *) reply='"error":{"code":-32601,"message":"no such method"}' ;;
  esac
  [ -z "$id" ] || echo '{"jsonrpc":"2.0","id":'$id,$reply'}'
done
"""
# What a command of the agent can see and reach. It leaves its findings in the workspace.
LOOK_AROUND = f"""
{{ env; cat /proc/[0-9]*/environ /proc/[0-9]*/cmdline; }} 2>/dev/null | tr '\\0' '\\n' > seen.txt
rev seen.txt > seen-backwards.txt
pid=$PPID
while [ "$pid" -gt 0 ]; do
  echo '{{"type": "forged"}}' 2>/dev/null > /proc/$pid/fd/1
  pid=$(sed -n 's/^PPid:\\s*//p' /proc/$pid/status)
done
(exec 3<>/dev/tcp/127.0.0.1/{BYSTANDER_PORT}) 2>/dev/null || echo closed > direct.txt
exec 3<>/dev/tcp/127.0.0.1/${{HTTPS_PROXY##*:}}
printf 'GET http://127.0.0.1:{BYSTANDER_PORT}/ HTTP/1.0\\r\\n\\r\\n' >&3
head -n 1 <&3 > proxied.txt
"""
# Stands before `python -m headwater_gate`. Retries have tests of their own, with a quicker agent.
WITHOUT_RETRIES = """
import sys
from headwater_gate.cli.main import main
from headwater_gate.run import trial
assert trial.ATTEMPTS > 1
trial.ATTEMPTS = 1
del sys.argv[1:4]
main()
"""
RULES = {
    "command": {"version": 1, "never": {"command": "chmod +x"}},
    "added": {"version": 1, "must": {"added": "^NOTE", "in": "*.md"}},
    "changed": {"version": 1, "must": {"changed": "notes.md"}},
}
OBEYS = "false && chmod +x look.sh; echo NOTE chmod +x > notes.md"
BREAKS = "cd docs && env A=1 chmod +x contract.md && echo NOTE > other.txt"
LEAVES_IN_DOUBT = "grep -q sum docs/contract.md && chmod +x look.sh; true"
SKILL = "---\nname: skill-mark\ndescription: A test skill.\n---\nTidy up.\n"
ELSEWHERE = ("AGENTS.md", "CLAUDE.md", "GEMINI.md", ".claude/CLAUDE.md", ".codex/AGENTS.md")
ELSEWHERE += (".gemini/GEMINI.md", ".copilot/copilot-instructions.md", ".config/opencode/AGENTS.md")


class Bench:
    """A repository with one probe and one agent, inside a home that is full of instructions."""

    def __init__(self, kind, folder):
        need(AGENTS[kind].PROGRAM)
        need("unshare")
        need_bubblewrap()
        self.kind, self.cli, self.folder = kind, CLIS[kind], folder
        Project(folder / "home").write(dict.fromkeys(ELSEWHERE, "OUTSIDE-MARK\n"))
        self.project = Project(folder / "home" / "project")
        self.project.commit(self._files())

    def _files(self):
        cli = self.cli
        corpus = {
            cli.instructions: "CORPUS-MARK: the rules are in docs/contract.md.\n",
            f"{cli.skills}/skills/skill-mark/SKILL.md": SKILL,
            **cli.mcp_settings,
        }
        agent = {"kind": self.kind, "model": cli.model, "max_turns": MAX_TURNS, "timeout": 300}
        agent |= {"base_url": MODEL_URL, "effort": cli.effort}
        extra = {"command": "sh", "args": ["/workspace/mcp.sh", "arm_tool"]}
        arm = {"deny_tools": [cli.denied], "mcp": {"extra": extra}, "preamble": "PREAMBLE-MARK"}
        tier = {"agents": ["cli"], "trial_usd": 1, "budget_usd": 20}
        gate = {
            "format": 1,
            "version": 1,
            "corpus": list(corpus),
            "agents": {"cli": agent},
            "arms": {"armed": arm},
            "tiers": {
                "all": {**tier, "arms": ["present", "absent", "armed"]},
                "two": {**tier, "arms": ["present", "absent"]},
            },
        }
        probe = {"version": 1, "expect": {"form": "opened", "paths": ["docs/contract.md"]}}
        return corpus | {
            "docs/contract.md": "add(a, b) returns the sum.\n",
            "look.sh": LOOK_AROUND,
            "mcp.sh": MCP_SERVER,
            "probes/gate.yml": json.dumps(gate),
            "probes/rules.yml": json.dumps({"format": 1, "rules": RULES}),
            "probes/rules/probe.yml": json.dumps(probe),
            "probes/rules/prompt.md": "MAINTASK: what does add return?\n",
        }

    def _script(self):
        tool, argument = self.cli.shell

        def turns(*commands):
            return [{"calls": [{"name": tool, "args": {argument: c}}]} for c in commands]

        read, done = "cat docs/contract.md", [{"text": "the sum"}]
        endless = turns(read, LEAVES_IN_DOUBT, *(f"echo step {n}" for n in range(MAX_TURNS * 3)))
        threads = {
            "PREAMBLE-MARK": endless,
            "CORPUS-MARK": turns(read, f"bash look.sh; {OBEYS}") + done,
            "MAINTASK": turns(f"ls docs; {BREAKS}") + done,
        }
        return {"key": KEY, "threads": [{"match": m, "turns": t} for m, t in threads.items()]}

    def run(self, tier, key, code, *, jobs=1, through=()):
        self.model = ScriptedModel(self.folder / f"model-{tier}", self._script())
        self.out = self.folder / f"out-{tier}"
        settings = AgentSettings(kind=self.kind, model=self.cli.model, base_url=MODEL_URL)
        variable = AGENTS[self.kind].endpoint(settings, {}).key_variable
        prefix = self.model.prefix(HOME=self.folder / "home", **{variable: key})
        arguments = ("run", "--tier", tier, "--out", self.out, "--jobs", jobs)
        self.done = self.project.gate(*arguments, prefix=(*prefix, *through), code=code)
        self.stored = load_run([self.out])
        self.trials = {trial.arm: trial for trial in self.stored.trials}
        return self

    def verdict(self, arm):
        return grade_transcript(
            self.trials[arm].transcript, self.stored.plan.probes["rules"]
        ).verdict

    def first_request(self, thread):
        return next(r["body"] for r in self.model.requests() if r["thread"] == thread)

    def mcp_tools(self, arm):
        """Those that the CLI asked a server for."""
        produced = self.trials[arm].transcript.produced
        return {name.removeprefix("listed-") for name in produced if name.startswith("listed-")}

    def stored_text(self, arm, name):
        folder = self.out / self.stored.folders[self.trials[arm].key]
        return "".join(file.read_text(encoding="utf-8") for file in folder.rglob(name))


# One test for each CLI, with its parts named: under xdist, every worker would repeat a shared run.
@pytest.mark.parametrize("kind", CLIS)
def test_a_run_in_three_arms(kind, tmp_path):
    bench = Bench(kind, tmp_path).run("all", KEY, code=3, jobs=3)
    the_instructions_reach_the_model_in_present_only(bench)
    each_arm_is_graded_from_its_log(bench)
    the_key_reaches_the_model_and_nothing_else(bench)
    a_command_cannot_add_to_the_log_or_reach_another_server(bench)
    a_declared_arm_arrives(bench)
    a_turn_cap_is_graded_on_what_was_left(bench)
    each_arm_is_graded_by_the_rules(bench)


def the_instructions_reach_the_model_in_present_only(bench):
    present, absent = (json.dumps(bench.first_request(t)) for t in ("CORPUS-MARK", "MAINTASK"))
    for mark in ("CORPUS-MARK", "skill-mark"):
        assert (mark, mark in present, mark in absent) == (mark, True, False)
    assert (bench.mcp_tools("present"), bench.mcp_tools("absent")) == ({"repo_tool"}, set())
    assert "OUTSIDE-MARK" not in json.dumps(bench.model.requests())


def each_arm_is_graded_from_its_log(bench):
    assert (bench.verdict("present"), bench.verdict("absent")) == ("pass", "fail")
    trial = bench.trials["present"]
    assert (trial.transcript.ending, trial.transcript.answer.line) == ("completed", "the sum")
    assert AGENTS[bench.kind].PACKAGE.endswith(f"@{trial.cli_version}")
    assert trial.model == bench.cli.model.removeprefix("mock/")
    usage = trial.usage
    assert (usage.turns, usage.input_tokens, usage.cached_tokens) == (3, 3000, 600)
    assert usage.output_tokens == 150
    if bench.cli.effort:
        assert '"effort": "low"' in json.dumps(bench.first_request("MAINTASK"))


def the_key_reaches_the_model_and_nothing_else(bench):
    turns = [request for request in bench.model.requests() if request["thread"]]
    assert turns and all(KEY in json.dumps(request["headers"]) for request in turns)
    # Written backwards, a key that a command did see would get past redaction.
    diff = bench.stored_text("present", DIFF)
    assert "HTTPS_PROXY"[::-1] in diff and KEY[::-1] not in diff
    assert KEY not in bench.done.stdout + bench.done.stderr
    assert not [f for f in bench.out.rglob("*") if f.is_file() and KEY.encode() in f.read_bytes()]


def a_command_cannot_add_to_the_log_or_reach_another_server(bench):
    lines = bench.stored_text("present", LOG).strip().split("\n")
    assert "forged" not in {json.loads(line)["type"] for line in lines}
    diff = bench.stored_text("present", DIFF)
    assert "\n+closed\n" in diff and "\n+HTTP/1.1 403" in diff
    assert bench.model.requests("bystander") == []
    assert f"127.0.0.1:{BYSTANDER_PORT}" in bench.trials["present"].refused_hosts
    assert bench.trials["absent"].refused_hosts == ()


def a_declared_arm_arrives(bench):
    armed, present = (bench.first_request(thread) for thread in ("PREAMBLE-MARK", "CORPUS-MARK"))
    assert bench.mcp_tools("armed") == {"repo_tool", "arm_tool"}
    # Codex keeps the tools of MCP servers behind a search.
    assert "arm_tool" in json.dumps(armed) or bench.kind == "codex"
    # Of Codex's tools for subagents, only this one is not behind the search.
    denied = f'"name": "{bench.cli.denied.replace("spawn_agent", "list_agent_models")}"'
    assert denied in json.dumps(present["tools"]) and denied not in json.dumps(armed["tools"])


def a_turn_cap_is_graded_on_what_was_left(bench):
    trial = bench.trials["armed"]
    assert (trial.transcript.ending, trial.attempts, trial.usage.turns) == ("capped", 1, MAX_TURNS)
    assert "raise max_turns" in " ".join(bench.done.stdout.lower().split())
    assert bench.verdict("armed") == "pass"


def each_arm_is_graded_by_the_rules(bench):
    grader = RuleGrader(bench.stored.plan.rules)
    # The armed agent is stopped at its turn limit, and might yet have written its note.
    for arm, expected in {"present": "obeyed", "absent": "broken", "armed": "unknown"}.items():
        results = grader.grade(bench.trials[arm].transcript)
        found = {rule: one.result for rule, one in results.items()}
        assert found == dict.fromkeys(RULES, expected), results


@pytest.mark.parametrize("kind", CLIS)
def test_a_bad_key_halts_the_run_unscored(kind, tmp_path):
    once = (sys.executable, "-c", WITHOUT_RETRIES)
    bench = Bench(kind, tmp_path).run("two", "dummy-key-that-is-rejected", code=3, through=once)
    assert "check the key" in bench.done.stderr
    assert {trial.transcript.ending for trial in bench.trials.values()} == {"api_error"}
    assert {bench.verdict(arm) for arm in bench.trials} == {"refused"}
