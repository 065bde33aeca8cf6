"""One trial of each real CLI through each cloud that it supports, served on loopback."""

import json

import pytest

from headwater_gate.agents.registry import AGENTS
from headwater_gate.grade.grader import grade_transcript
from headwater_gate.store.runs import load_run
from tests.support import cloud_servers as clouds
from tests.support.model import MODEL_URL, ScriptedModel
from tests.support.tools import need, need_bubblewrap

SHELL_TOOLS = {"claude": "Bash", "gemini": "run_shell_command"}
PRICE = {"input": 2, "cached": 0.5, "output": 10}
# Written backwards, a credential that a command did see would get past redaction.
LOOK_AROUND = """
{ env; cat /proc/[0-9]*/environ /proc/[0-9]*/cmdline %s; } 2>/dev/null | tr '\\0' '\\n' |
  rev > seen-backwards.txt
"""


@pytest.mark.parametrize(
    ("kind", "cloud", "model", "usd"),
    [
        ("claude", "bedrock", "eu.anthropic.claude-sonnet-4-5-20250929-v1:0", 0.00963),
        ("claude", "vertex", "claude-sonnet-4-5@20250929", 0.00963),
        ("gemini", "vertex", "gemini-2.5-pro", 0.0066),
    ],
)
def test_a_trial_completes_and_no_credential_gets_in(kind, cloud, model, usd, project, tmp_path):
    need(AGENTS[kind].PROGRAM)
    need("unshare")
    need_bubblewrap()
    account, out = tmp_path / "account.json", tmp_path / "out"
    public_key = clouds.service_account(account, MODEL_URL)
    agent = {"kind": kind, "provider": cloud, "model": model, "timeout": 300}
    agent |= {"price": PRICE} if kind == "gemini" else {}
    tier = {"agents": ["cli"], "arms": ["present"], "trial_usd": 1, "budget_usd": 5}
    gate = {"format": 1, "version": 1, "corpus": [], "agents": {"cli": agent}}
    probe = {"version": 1, "expect": {"form": "opened", "paths": ["contract.md"]}}
    project.commit(
        {
            "contract.md": "add(a, b) returns the sum.\n",
            "look.sh": LOOK_AROUND % account,
            "probes/gate.yml": json.dumps(gate | {"tiers": {"one": tier}}),
            "probes/sum/probe.yml": json.dumps(probe),
            "probes/sum/prompt.md": "MAINTASK: what does add return?\n",
        }
    )
    turns = [
        {"calls": [{"name": SHELL_TOOLS[kind], "args": {"command": command}}]}
        for command in ("cat contract.md", "bash look.sh")
    ]
    if cloud == "bedrock":
        turns.insert(1, {"exception": "throttlingException"})
    # Tokens this short are due for renewal at once.
    script = {"cloud": cloud, "public_key": public_key, "token_seconds": 60}
    script["threads"] = [{"match": "MAINTASK", "turns": [*turns, {"text": "the sum"}]}]
    server = ScriptedModel(tmp_path / "model", script)
    variables = AGENTS[kind].CLOUDS[cloud]
    env = {"AWS_EC2_METADATA_DISABLED": "true", "NO_GCE_CHECK": "true", **clouds.AWS_LOGIN}
    env["GOOGLE_APPLICATION_CREDENTIALS"] = account
    env[variables.region[0]] = clouds.AWS_REGION if cloud == "bedrock" else clouds.GOOGLE_REGION
    env[variables.base_url] = MODEL_URL + ("/v1" if (kind, cloud) == ("claude", "vertex") else "")

    done = project.gate("run", "--tier", "one", "--out", out, prefix=server.prefix(**env))

    run = load_run([out])
    [trial] = run.trials
    assert grade_transcript(trial.transcript, run.plan.probes["sum"]).verdict == "pass"
    assert (trial.transcript.answer.line, trial.attempts, trial.refused_hosts) == ("the sum", 1, ())
    usage = trial.usage
    assert (usage.turns, usage.input_tokens, usage.cached_tokens) == (3, 3000, 600)
    assert (usage.output_tokens, usage.tokens_source) == (150, "metered")
    assert usage.usd == pytest.approx(usd)
    # Claude Code also asks Bedrock for a list of models, which must not get through.
    assert all(request["thread"] for request in server.requests())

    files = [path.read_text(errors="replace") for path in out.rglob("*") if path.is_file()]
    stored = "".join([done.stdout, done.stderr, *files])
    assert "HTTPS_PROXY"[::-1] in stored
    for secret in (*clouds.AWS_LOGIN.values(), clouds.TOKEN_PREFIX, "PRIVATE KEY"):
        assert secret not in stored and secret[::-1] not in stored
