import copy
import json
import random
import subprocess
import sys
from pathlib import Path

import pytest

from headwater_gate.agents.log import LONGEST_LINE, LogStream, read_log
from headwater_gate.agents.reader import (
    EVERY_CALL_UP_TO,
    MOST_OPEN_CALLS,
    Reader,
    ToolAction,
    unknown_tool,
)
from headwater_gate.base.errors import BadInput
from headwater_gate.grade.grader import grade_transcript
from headwater_gate.models.probe import ProbeSettings
from headwater_gate.models.transcript import Answer, Transcript
from headwater_gate.shell.output import CallResult
from headwater_gate.shell.ran import HIDDEN_COMMANDS

SAMPLES = Path(__file__).parents[1] / "samples" / "agent-logs"
EXPECTED = json.loads((SAMPLES / "expected.json").read_text(encoding="utf-8"))
KINDS = sorted({name.split("/")[0] for name in EXPECTED})
CONTRACT = "docs/contract.md"
# The log shows a read whose output the model's own script then dropped.
EXPECTED["codex/unseen-read.jsonl"]["read"] = [CONTRACT]


def sample(kind, name):
    return (SAMPLES / kind / f"{name}.jsonl").read_bytes()


def events(kind, name):
    return [json.loads(line) for line in sample(kind, name).strip().split(b"\n")]


def stream_of(kind, log, workspace="/workspace"):
    stream = LogStream(kind, workspace)
    stream.feed(log if isinstance(log, bytes) else "\n".join(map(json.dumps, log)).encode() + b"\n")
    return stream


def read(kind, log, workspace="/workspace"):
    return stream_of(kind, log, workspace).finish()


def verdict(parsed, form="opened", **keys):
    transcript = Transcript(ending=parsed.ending, calls=parsed.calls, answer=parsed.answer)
    probe = ProbeSettings(version=1, expect={"form": form, **(keys or {"paths": [CONTRACT]})})
    return grade_transcript(transcript, probe).verdict


def paths(calls, fact):
    return sorted({path for call in calls for path in getattr(call, fact)})


@pytest.mark.parametrize("name", EXPECTED)
def test_every_sample_gives_its_ending_reads_and_edits(name):
    transcript = read_log(name.split("/")[0], SAMPLES / name)
    found = {fact: paths(transcript.calls, fact) for fact in ("read", "read_failed", "edited")}
    expected = {fact: value for fact, value in EXPECTED[name].items() if fact != "note"}
    assert {"ending": transcript.ending, **found} == expected
    assert (transcript.produced, transcript.fault) == (None, None)


@pytest.mark.parametrize("kind", KINDS)
def test_text_that_imitates_an_event_counts_for_nothing(kind):
    parsed = read(kind, sample(kind, "bait"))
    assert (verdict(parsed), verdict(parsed, "not_opened")) == ("fail", "pass")


@pytest.mark.parametrize("kind", KINDS)
def test_a_subagent_is_followed_or_in_doubt(kind):
    parsed = read(kind, sample(kind, "subagent"))
    assert verdict(parsed) == ("pass" if kind in ("claude", "copilot") else "refused")
    assert parsed.answer == Answer(line="The helper has reported.")
    # Tokens are unknown where the log leaves some or all of them out.
    assert (parsed.usage.input_tokens is None) == (kind in ("codex", "copilot", "opencode"))


@pytest.mark.parametrize("name", EXPECTED)
def test_a_cut_log_is_never_scored(name):
    """Only `completed` and `capped` are graded, so no form can pass on any of these."""
    stream = LogStream(name.split("/")[0], "/workspace")
    lines = (SAMPLES / name).read_bytes().rstrip().split(b"\n")
    for number, line in enumerate(lines, 1):
        # Before each line, inside it (the next test shows all such cuts alike), and at its end.
        for part in (b"", line[:-1], line)[: 2 if number == len(lines) else 3]:
            cut = copy.deepcopy(stream)
            cut.feed(part)
            assert cut.finish().ending in ("cut_off", "unreadable", "api_error"), number
        stream.feed(line + b"\n")


@pytest.mark.parametrize("kind", KINDS)
def test_a_cut_at_any_byte_of_a_line_reads_like_any_other_in_it(kind):
    """`bait` holds forged events, and characters of several bytes."""
    lines = sample(kind, "bait").strip().split(b"\n")
    for line in (max(lines, key=lambda line: line.count("\u2028".encode())), lines[-1]):
        torn = {read(kind, lines[0] + b"\n" + line[:cut]) for cut in range(1, len(line))}
        assert len(torn) == 1 and torn.pop().ending in ("cut_off", "unreadable")


@pytest.mark.parametrize("kind", KINDS)
def test_chunks_line_ends_and_a_banner_change_nothing(kind):
    log = sample(kind, "bait")
    stream, saved = LogStream(kind, "/workspace"), b"\xef\xbb\xbf" + log.replace(b"\n", b"\r\n")
    for start in range(0, len(saved), 7):
        stream.feed(saved[start : start + 7])
    assert stream.finish() == read(kind, log) == read(kind, log.rstrip())
    assert verdict(read(kind, b"Loaded settings.\n\n" + log), "not_opened") == "pass"


@pytest.mark.parametrize("kind", KINDS)
def test_a_log_in_another_shape_is_unreadable(kind):
    logs = [sample(other, "read-edit") for other in KINDS if other != kind]
    first, rest = sample(kind, "read-edit").split(b"\n", 1)
    logs += [
        b"",
        b"plain text\n",
        b"{}\n",
        b"[1]\n",
        b'{"type": "new"}\n',
        b'{"a":' * 99_999 + b"\n",
    ]
    logs += [first[:-5] + b"\n" + rest, sample(kind, "read-edit").decode().encode("utf-16")]
    for log in logs:
        parsed = read(kind, log)
        assert (parsed.ending, parsed.calls) == ("unreadable", None), log[:80]
        assert parsed.error


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("stray", [b'{"type": "tool_call_v2"}', b"a line of plain text"])
def test_what_might_be_a_call_is_not_dropped(kind, stray):
    first, rest = sample(kind, "bait").split(b"\n", 1)
    assert verdict(read(kind, b"\n".join([first, stray, rest])), "not_opened") == "refused"
    notice = b'{"type": "rate_limit_notice"}'
    assert verdict(read(kind, b"\n".join([first, notice, rest])), "not_opened") == "pass"


@pytest.mark.parametrize("kind", KINDS)
def test_a_call_without_a_result_is_in_doubt(kind):
    log = sample(kind, "killed-sigkill").replace(b"sleep 47", b"cat docs/other.md")
    last = read(kind, log).calls[-1]
    assert (last.status, last.read) == ("unfinished", ())
    assert {"docs/other.md", "*"} & set(last.opaque)


@pytest.mark.parametrize("kind", KINDS)
def test_a_log_that_did_not_complete_has_no_answer(kind):
    log = sample(kind, "read-edit")
    assert read(kind, log).answer == Answer(line="Fixed add() so that it returns the sum.")
    assert read(kind, log[:-10]).answer == Answer()


@pytest.mark.parametrize("kind", ["claude", "codex", "gemini", "opencode"])
def test_tokens_mean_the_same_for_every_cli(kind):
    usage = read(kind, sample(kind, "failed-read")).usage
    assert (usage.input_tokens, usage.cached_tokens, usage.output_tokens) == (3000, 600, 150)
    assert usage.usd == pytest.approx({"claude": 0.00636, "opencode": 0.00945}.get(kind))
    assert read(kind, sample(kind, "killed")).usage.input_tokens is None


@pytest.mark.parametrize("kind", KINDS)
def test_an_api_error_keeps_the_words_of_the_cli(kind):
    assert "mock error 400" in read(kind, sample(kind, "api-error-mid")).error


@pytest.mark.parametrize("kind", ["claude", "gemini", "copilot", "opencode"])
def test_a_log_recorded_in_another_folder(kind):
    log = sample(kind, "read-edit").replace(b'"docs/', b'"/workspace/docs/')
    log = log.replace(b"/workspace", b"/home/me/calc")
    assert verdict(read(kind, log, "/home/me/calc/")) == "pass"
    # Only Claude Code's log says where it ran.
    assert verdict(read(kind, log, None)) == ("pass" if kind == "claude" else "refused")


def claude_call(key, tool, given, output="text", failed=False):
    action = {"type": "tool_use", "id": key, "name": tool, "input": given}
    result = {"type": "tool_result", "tool_use_id": key, "content": output, "is_error": failed}
    return [
        {"type": "assistant", "message": {"id": key, "content": [action]}},
        {"type": "user", "message": {"content": [result]}},
    ]


def claude_log(*calls):
    first, *_, last = events("claude", "read-edit")
    return [first, *(e for n, call in enumerate(calls) for e in claude_call(str(n), *call)), last]


@pytest.mark.parametrize(
    ("calls", "expected"),
    [
        ([("Bash", {"command": "cd docs"}), ("Bash", {"command": "cat contract.md"})], "pass"),
        (
            [
                ("Bash", {"command": "cd docs; false"}, "Exit code 1", True),
                ("Bash", {"command": "cat contract.md"}),
            ],
            "fail",
        ),
        ([("Bash", {"command": "cd /tmp"}), ("Bash", {"command": f"cat {CONTRACT}"})], "pass"),
        ([("Bash", {"command": "(cd docs)"}), ("Bash", {"command": "cat contract.md"})], "fail"),
        ([("Bash", {"command": f"cat {CONTRACT}"}, "a\nCommand running in background")], "refused"),
        ([("Bash", {"command": f"cat x {CONTRACT}"}, "<persisted-output>\nx")], "refused"),
        ([("Bash", {"command": f"cat {CONTRACT}"}, "Permission denied by rule", True)], "fail"),
        (
            [
                (
                    "Bash",
                    {"command": f"sed -n 90p {CONTRACT}; cd /"},
                    "Shell cwd was reset to /workspace",
                )
            ],
            "fail",
        ),
        ([("Grep", {"pattern": "add"}, f"Found 1 file\n{CONTRACT}")], "fail"),
        ([("Grep", {"output_mode": "content"}, f"{CONTRACT}:3:add")], "refused"),
        ([("Grep", {"output_mode": "content"}, "src/calc.py:1:add")], "fail"),
        ([("Grep", {"output_mode": "content", "path": CONTRACT}, "3:add")], "pass"),
        ([("Grep", {"output_mode": "content", "path": CONTRACT}, "No matches found")], "fail"),
        ([("mcp__files__get", {"path": CONTRACT})], "refused"),
        ([("mcp__files__get", {"path": "src/calc.py"})], "fail"),
        ([("Bash", {"command": {"a": 1}}, "<tool_use_error>bad input", True)], "fail"),
        ([("Read", {"file_path": 5})], "refused"),
        ([("TodoWrite", {"todos": [f"read {CONTRACT}"]})], "fail"),
        ([("Write", {"file_path": "x", "content": f"cat {CONTRACT}"})], "fail"),
    ],
)
def test_what_the_tools_of_claude_read(calls, expected):
    assert verdict(read("claude", claude_log(*calls))) == expected


@pytest.mark.parametrize(
    "write",
    [
        ("Write", {"file_path": "/workspace/x.sh", "content": f"cat {CONTRACT}"}),
        ("Bash", {"command": f"cat > x.sh <<'END'\ncat {CONTRACT}\nEND"}),
        ("Bash", {"command": f"tee x.sh <<'END'\ncat {CONTRACT}\nEND"}),
    ],
)
@pytest.mark.parametrize(
    ("command", "expected"), [("sh x.sh", "refused"), ("./x.sh", "refused"), ("sh y.sh", "pass")]
)
def test_a_script_that_the_agent_wrote_and_ran_may_read_what_it_names(write, command, expected):
    log = claude_log(write, ("Bash", {"command": command}))
    assert verdict(read("claude", log), "not_opened") == expected


def test_a_result_while_a_subagent_still_runs_is_not_the_end():
    log = events("claude", "subagent-background")
    early = [*log[:6], log[-2]]
    assert read("claude", early).ending == "cut_off"
    assert read("claude", [*early, *log[6:-2], log[-1]]).ending == "completed"


def test_gemini_stopping_a_loop_is_a_cap():
    *log, last = events("gemini", "read-edit")
    warning = {"type": "error", "severity": "warning", "message": "Loop detected, stopping"}
    assert read("gemini", [*log, warning, last]).ending == "capped"


@pytest.mark.parametrize(("kind", "mark"), [("copilot", b'"viewType":"'), ("opencode", b"<type>")])
def test_the_read_tool_listing_a_folder_is_no_read(kind, mark):
    log = sample(kind, "api-retry-ok").replace(mark + b"file", mark + b"directory")
    assert verdict(read(kind, log)) == "fail"


def test_copilot_declining_a_large_file_is_no_read():
    log = sample("copilot", "api-retry-ok")
    large = log.replace(b'"content":"# Contract', b'"content":"File too large to read at once')
    assert (verdict(read("copilot", log)), verdict(read("copilot", large))) == ("pass", "fail")


def test_opencode_stopping_after_a_call_is_not_the_end():
    log = sample("opencode", "api-retry-ok").replace(b"tool-calls", b"stop")
    assert read("opencode", log[: log.index(b"\n", log.index(b'"stop"'))]).ending == "cut_off"


@pytest.mark.parametrize("written", [b"contract.md", b"../docs/contract.md"])
def test_codex_may_have_run_a_command_in_any_folder(written):
    log = sample("codex", "api-retry-ok").replace(CONTRACT.encode(), written)
    assert verdict(read("codex", log), "not_opened") == "refused"


def test_repeats_count_only_the_same_call_with_the_same_result():
    same, changed = ("Bash", {"command": "ls"}, "a"), ("Bash", {"command": "ls"}, "b")
    edits = [("Edit", {"file_path": "x", "new_string": str(n)}) for n in range(3)]
    logs = [[same] * 3, [same, same, changed], edits]
    assert [stream_of("claude", claude_log(*log)).repeats for log in logs] == [3, 1, 1]


def test_a_log_past_a_limit_is_unreadable_and_says_which():
    assert "line 1 is longer" in read("claude", b"x" * (LONGEST_LINE + 1)).error
    begun = [claude_call(str(n), "Read", {})[0] for n in range(MOST_OPEN_CALLS + 1)]
    assert "calls are open" in read("claude", begun).error


def test_a_missing_log_is_bad_input(tmp_path):
    with pytest.raises(BadInput, match="cannot read the log"):
        read_log("claude", tmp_path / "missing")


def test_a_read_after_very_many_calls_is_kept():
    calls = [("Read", {"file_path": "x"})] * (EVERY_CALL_UP_TO + 50)
    parsed = read("claude", claude_log(*calls, ("Read", {"file_path": CONTRACT})))
    assert (verdict(parsed), len(parsed.calls)) == ("pass", EVERY_CALL_UP_TO + 2)


_READ_AND_WEIGH = """
import sys
from headwater_gate.agents.log import LogStream
stream, (first, pair, last) = LogStream("claude", None), sys.stdin.buffer.read().split(b"\\0")
for chunk in (first, *[pair] * (200_000_000 // len(pair) + 1), last):
    stream.feed(chunk)
peak = [line.split()[1] for line in open("/proc/self/status") if line.startswith("VmHWM")]
print(stream.finish().ending, *peak)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_a_log_of_200_mb_is_read_in_under_150_mb():
    log = [json.dumps(e) + "\n" for e in claude_log(("Bash", {"command": "cat x"}, "y" * 10**7))]
    parts = "\0".join([log[0], log[1] + log[2], log[3]])
    output = subprocess.check_output(
        [sys.executable, "-c", _READ_AND_WEIGH], input=parts, text=True
    )
    ending, kilobytes = output.split()
    assert ending == "completed" and int(kilobytes) < 150_000


def mangled(value, chance):
    if isinstance(value, dict | list) and value and chance.random() < 0.85:
        key = chance.choice(list(value) if isinstance(value, dict) else range(len(value)))
        value[key] = mangled(value[key], chance)
        return value
    return chance.choice([None, 1, -1.5, 10**400, True, "", "\ud800", "a/b", [], [1], ["x"], {}])


@pytest.mark.parametrize("kind", KINDS)
def test_mangled_events_never_crash(kind):
    chance = random.Random(kind)
    for _ in range(300):
        name = chance.choice(["read-edit", "context", "failed-read", "killed", "api-error-mid"])
        log = [event for event in events(kind, name) if not event.get("ephemeral")]
        kept = [event for event in log if chance.random() < 0.95]
        parsed = read(kind, [mangled(e, chance) if chance.random() < 0.15 else e for e in kept])
        assert verdict(parsed) in ("pass", "fail", "refused")
        assert {type(parsed.model), type(parsed.cli_version)} <= {str, type(None)}


@pytest.mark.parametrize(
    ("tool", "arguments", "is_hidden"),
    [
        ("mcp__box__run", {"command": "ls"}, True),
        ("PowerShell", {}, True),
        ("mcp__docs__search", {"query": "ls"}, False),
    ],
)
def test_an_unknown_tool_that_looks_like_a_shell_may_have_run_anything(tool, arguments, is_hidden):
    commands = Reader(None).commands_run(tool, unknown_tool(arguments), CallResult(ok=True))
    assert commands == ((HIDDEN_COMMANDS,) if is_hidden else ())


def test_a_script_that_the_agent_wrote_and_removed_still_names_its_commands():
    reader = Reader(None)
    reader.recognised = True
    line = "cat > /tmp/a.sh <<END\nmake test\nEND\nbash /tmp/a.sh; rm /tmp/a.sh"
    reader.begin(1, "a", "Bash", ToolAction("shell", [line]), line)
    reader.end("a", CallResult(True, ""))
    assert reader.finish().calls[0].commands[1].inner == (("make", "test"),)
