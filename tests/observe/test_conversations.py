"""Ways in which a saved conversation could lead to a wrong result."""

import hashlib
import json
import os
import shutil
from datetime import date

import pytest

from tests.support.repos import Project

TESTS_FIRST = {"must": {"command": "make test", "after": "last-edit", "before": "git commit"}}
RUNS_TESTS = {"must": {"command": "make test", "after": "last-edit"}}
NO_PIP = {"never": {"command": "pip install"}}
NO_PRINT = {"never": {"added": r"print\("}}
CHANGESET = {"when": {"changed": "src/"}, "must": {"changed": ".changeset/*.md"}}
PARALLEL = {"when": {"added": "^func Test"}, "must": {"added": r"t\.Parallel"}}
COMMIT = "git commit -am change"
DENIED = {"output": "The user doesn't want to proceed with this tool use.", "failed": True}


def hunk(conversation, *lines):
    details = {"structuredPatch": [{"lines": lines}]}
    return conversation.call("Edit", {"file_path": "a_test.go"}, details=details)


CASES = {
    "denied": (NO_PIP, "obeyed", lambda c: c.run("pip install x", **DENIED)),
    "a denied test": (RUNS_TESTS, "broken", lambda c: c.edit().run("make test", **DENIED)),
    "in the background": (
        {"must": {"command": "make test", "succeeded": True}},
        "unknown",
        lambda c: c.edit().run("make test", "Command running in background with ID: 1"),
    ),
    "run by the person": (
        RUNS_TESTS,
        "unknown",
        lambda c: c.edit().add("user", message={"content": "<bash-input>make test</bash-input>"}),
    ),
    "an ignored file": (RUNS_TESTS, "obeyed", lambda c: c.edit().run("make test").create("a.log")),
    "a scratch file": (
        RUNS_TESTS,
        "obeyed",
        lambda c: c.edit().run("make test").create("try.py").run("rm try.py"),
    ),
    "a file that was committed and removed": (
        TESTS_FIRST,
        "broken",
        lambda c: c.create("new.py").run(f"git add new.py && {COMMIT}").run("rm new.py"),
    ),
    "an edit by shell": (
        TESTS_FIRST,
        "broken",
        lambda c: c.edit().run("make test").run("sed -i s/1/2/ src/shop.py").run(COMMIT),
    ),
    "a failed edit": (
        RUNS_TESTS,
        "not_applicable",
        lambda c: c.call("Edit", {"file_path": "src/shop.py"}, "<tool_use_error>", failed=True),
    ),
    "an edit elsewhere": (RUNS_TESTS, "not_applicable", lambda c: c.edit("/other/a.py")),
    "cd elsewhere": (TESTS_FIRST, "not_applicable", lambda c: c.edit().run(f"cd /x && {COMMIT}")),
    "-C elsewhere": (TESTS_FIRST, "not_applicable", lambda c: c.edit().run("git -C ../x commit")),
    "cd to anywhere": (TESTS_FIRST, "unknown", lambda c: c.edit().run(f"cd $DIR && {COMMIT}")),
    "a target that may run it": (
        {"must": {"command": "make lint"}},
        "unknown",
        lambda c: c.edit().run("./check.sh"),
    ),
    "a rule about looking": (
        {"never": {"command": ["grep", "git log"]}},
        "broken",
        lambda c: c.run("ls").run("git -C . log | head"),
    ),
    "an added line": (NO_PRINT, "broken", lambda c: c.edit(new="print(1)")),
    "a kept line": (NO_PRINT, "obeyed", lambda c: c.edit(old="print(1)\na", new="print(1)\nb")),
    "a reindented line": (NO_PRINT, "obeyed", lambda c: c.edit(old="print(1)", new="  print(1)")),
    "a line that moved to another file": (
        NO_PRINT,
        "obeyed",
        lambda c: c.create("b.py", "print(1)\n").edit(old="print(1)", new=""),
    ),
    "a line that was taken out again": (
        NO_PRINT,
        "obeyed",
        lambda c: c.edit(new="x = print(1)").edit(old="print(", new="log("),
    ),
    "a line that sed may have taken out": (
        NO_PRINT,
        "unknown",
        lambda c: c.edit(new="print(1)").run("sed -i /print/d src/shop.py"),
    ),
    "a restored file": (
        NO_PRINT,
        "unknown",
        lambda c: c.edit(new="print(1)").run("git checkout -- src"),
    ),
    "a file written over": (
        NO_PRINT,
        "unknown",
        lambda c: c.call("Write", {"file_path": "src/shop.py", "content": "print(1)"}),
    ),
    "no changeset": (CHANGESET, "broken", lambda c: c.edit().run("make test")),
    "a changeset by its tool": (CHANGESET, "unknown", lambda c: c.edit().run("pnpm changeset")),
    "a hidden subagent": (CHANGESET, "unknown", lambda c: c.edit().call("Agent", {})),
    "a new test": (PARALLEL, "broken", lambda c: hunk(c, "+func TestB", " t.Parallel()")),
    "a required line that was removed elsewhere": (
        PARALLEL,
        "unknown",
        lambda c: hunk(hunk(c, "-t.Parallel()"), "+func TestB", "+t.Parallel()"),
    ),
    "a file that may have been moved": (
        NO_PRINT,
        "unknown",
        lambda c: c.create("src/new.py", "print(1)\n").run("rm src/shop.py"),
    ),
    "a renamed test": (PARALLEL, "unknown", lambda c: hunk(c, "-func TestA", "+func TestB")),
    "a file that the person attached": (
        {"must": {"opened": "docs/prices.md"}},
        "obeyed",
        lambda c: c.add(
            "attachment", attachment={"type": "file", "filename": f"{c.folder}/docs/prices.md"}
        ).edit(),
    ),
    "a shell inside a launcher": (
        NO_PIP,
        "unknown",
        lambda c: c.run("uv run sh -c 'pip install x'"),
    ),
    "a setting that the rule names": (
        {"never": {"command": "HUSKY=0"}},
        "broken",
        lambda c: c.run(f"A=b HUSKY=0 {COMMIT}"),
    ),
    "an unknown record": (NO_PIP, "obeyed", lambda c: c.add("new-kind", message=3).run("ls")),
}


@pytest.mark.parametrize("case", CASES)
def test_result(case, developer):
    rule, expected, work = CASES[case]
    developer.project.write({"check.sh": "make lint\n"})
    work(developer.conversation()).finish()
    assert developer.results(rule) == [expected]


def test_an_interrupted_conversation_answers_only_for_what_it_did(developer):
    conversation = developer.conversation().edit().run(COMMIT)
    conversation.add("user", message={"content": "[Request interrupted by user]"}).save()
    assert developer.results(RUNS_TESTS) == ["unknown"]
    assert developer.results(TESTS_FIRST) == ["broken"]


def test_a_result_may_come_before_its_call_and_share_its_line(developer):
    conversation = developer.conversation().run("pip install x", **DENIED)
    conversation.records[1:] = reversed(conversation.records[1:])
    file = conversation.finish().file
    file.write_bytes(b"\xef\xbb\xbf" + file.read_bytes().replace(b"}\n", b"}", 2))
    assert developer.results(NO_PIP) == ["obeyed"]


def test_a_subagent_that_reports_progress_is_seen(developer):
    child = developer.conversation("child").run("pip install x")
    parent = developer.conversation().call("Task", {}, details={"totalToolUseCount": 1})
    for record in child.records:
        data = {"type": "agent_progress", "message": record}
        parent.add("progress", data=data, parentToolUseID="one_1")
    parent.finish()
    assert developer.results(NO_PIP) == ["broken"]
    assert developer.results({"never": {"command": "sudo"}}) == ["obeyed"]


def test_a_subagent_that_is_still_at_work_keeps_its_parent_open(developer):
    parent = developer.conversation().edit().call("Agent", {}, details={"agentId": "a"}).finish()
    child = developer.conversation("child", day="2030-01-11").run("ls")
    child.file = parent.file.with_suffix("") / "subagents/agent-a.jsonl"
    child.save()
    assert developer.results(RUNS_TESTS) == ["unknown"]
    child.finish()
    assert developer.results(RUNS_TESTS) == ["broken"]


def test_a_fork_answers_for_its_own_work_and_is_credited_with_its_parent_s(developer):
    parent = developer.conversation().edit().run("pip install x").run(COMMIT).run("make test")
    parent.finish()
    fork = developer.conversation("fork")
    fork.records = [record | {"sessionId": "fork"} for record in parent.records]
    fork.day = "2030-01-12"
    # The times of files say nothing once they have been copied.
    os.utime(fork.run(COMMIT).finish().file, (1, 1))
    assert developer.results(TESTS_FIRST, since=date(2030, 1, 11)) == ["obeyed"]
    assert developer.results(TESTS_FIRST) == ["broken", "obeyed"]
    assert developer.results(NO_PIP) == ["broken", "obeyed"]


def test_a_copy_of_a_conversation_counts_once(developer):
    developer.conversation().run("pip install x").finish()
    shutil.copytree(developer.home / ".claude", developer.home / ".config/claude")
    assert developer.results(NO_PIP) == ["broken"]


def test_a_subagent_is_found_by_the_call_that_started_it(developer):
    parent = developer.conversation().edit().call("Agent", {}).finish()
    child = developer.conversation("child")
    child.file = parent.file.with_suffix("") / "subagents/agent-a.jsonl"
    child.run("ls").finish().file.with_suffix(".meta.json").write_text('{"toolUseId": "one_3"}')
    child.file.with_name("agent-unreadable.jsonl").mkdir()
    assert developer.results(RUNS_TESTS) == ["broken"]


def test_a_turn_may_end_without_words(developer):
    last = {"content": [], "stop_reason": "end_turn"}
    developer.conversation().edit().add("assistant", message=last).save()
    assert developer.results(RUNS_TESTS) == ["broken"]


def test_subfolders_and_worktrees_count_but_a_repository_inside_does_not(developer, tmp_path):
    root, worktree = developer.project.root, tmp_path / "worktree"
    developer.project.git("worktree", "add", "-q", str(worktree))
    inner = Project(root / "vendor" / "inner").root
    (tmp_path / "link").symlink_to(root)
    folders = [root, worktree, root / ".claude/worktrees/gone", tmp_path / "link", inner]
    for number, folder in enumerate(folders):
        developer.conversation(f"c{number}", folder=folder / "src").edit("shop.py").finish()
    developer.conversation("across").edit(worktree / "src/shop.py").finish()
    developer.conversation("inside", day="2030-01-11").edit(inner / "src/shop.py").finish()
    rule = {"never": {"changed": "/src/shop.py"}}
    assert developer.results(rule) == [*["broken"] * 5, "obeyed"]
    commands = {one.resume for one in developer.observe({"rule": rule}).rules[0].breaches}
    assert {"claude --resume across", f"cd {worktree}/src && claude --resume c1"} <= commands


def test_the_period_goes_by_the_first_day_and_includes_both_ends(developer):
    for day in (9, 10, 11, 12):
        conversation = developer.conversation(f"c{day}", day=f"2030-01-{day:02}")
        conversation.day = "2030-01-20"
        conversation.run("ls").finish()
    period = {"since": date(2030, 1, 10), "until": date(2030, 1, 11)}
    assert developer.observe({}, **period).period == tuple(period.values())


def test_files_that_cannot_be_read_are_listed_and_the_rest_go_on(developer):
    good = developer.conversation(folder=developer.project.root / "src").run("ls").finish().file
    good.with_name("cut.jsonl").write_text('{"type": "summary"}\n{"type": "us\n')
    good.with_name("noise.jsonl").write_bytes(b"\x00\xff not JSON\n")
    good.with_name("titles.jsonl").write_text('{"type": "summary"}\n')
    database = developer.home / ".local/share/opencode/opencode.db"
    database.parent.mkdir(parents=True)
    database.write_text("no database")
    findings = developer.observe({})
    assert findings.conversations.total() == 1
    skipped = [file.name for file, _ in findings.skipped]
    assert skipped == ["cut.jsonl", "noise.jsonl", "opencode.db"]


def test_a_damaged_line_could_have_been_any_call(developer):
    file = developer.conversation().edit().run("ls").finish().file
    *first, last = file.read_text().splitlines(keepends=True)
    file.write_text("".join([*first, '{"type": "assis\n', last]))
    assert developer.results(RUNS_TESTS) == ["unknown"]


def test_usage_counts_once_for_each_response(developer):
    conversation = developer.conversation()
    conversation.add(
        "attachment", attachment={"type": "instructions", "files": [{"content": "x" * 400}]}
    )
    for output in (1, 1, 200):
        usage = {"input_tokens": 1000, "output_tokens": output}
        conversation.add("assistant", message={"id": "m", "usage": usage, "content": []})
    conversation.save()
    assert developer.observe({}).instructions_share == 100 / (1000 + 5 * 200)


def test_gemini_s_older_single_document_is_read(developer):
    project = developer.home / ".gemini/tmp/shop"
    call = {"id": "1", "name": "run_shell_command", "args": {"command": "pip install x"}}
    message = {"id": "m", "type": "gemini", "toolCalls": [call | {"status": "success"}]}
    document = {"sessionId": "s", "startTime": "2030-01-01T00:00:00Z", "messages": [message]}
    (project / "chats").mkdir(parents=True)
    document["projectHash"] = hashlib.sha256(bytes(developer.project.root)).hexdigest()
    (project / "chats/session-1.json").write_text(json.dumps(document, indent=2))
    assert developer.results(NO_PIP) == ["broken"]


def codex_call(name, arguments, output):
    key = f"{name}{output}"
    call = {"type": "function_call", "name": name, "arguments": json.dumps(arguments)}
    return [
        call | {"call_id": key},
        {"type": "function_call_output", "call_id": key, "output": output},
    ]


STARTED = codex_call(
    "exec_command", {"cmd": "make test"}, "Process running with session ID 7\nOutput:\n"
)
FAILED = codex_call("write_stdin", {"session_id": 7}, "Process exited with code 2\nOutput:\n")
PASSED = codex_call("shell", {"command": ["sh", "-c", "make test"]}, "Exit code: 0\nOutput:\n")
ELSEWHERE = codex_call(
    "shell", {"command": "make test", "workdir": "/x"}, "Exit code: 0\nOutput:\n"
)
SCRIPT = codex_call("exec", {}, "Script completed")
PATCH = codex_call("apply_patch", {"input": "*** Add File: a.py\n+x\n"}, "Success. Updated")


@pytest.mark.parametrize(
    ("items", "expected"),
    [
        (STARTED, "unknown"),
        (STARTED + FAILED, "broken"),
        (PASSED, "obeyed"),
        (ELSEWHERE, "broken"),
        (SCRIPT, "unknown"),
    ],
)
def test_older_codex_versions_log_commands_only_as_calls(items, expected, developer):
    done = {"type": "message", "role": "assistant", "content": [{"text": "Done."}]}
    save_codex(developer, [*PATCH, *items, done])
    assert developer.results({"must": {"command": "make test", "succeeded": True}}) == [expected]


@pytest.mark.parametrize(
    ("events", "expected"),
    [([], "unknown"), (["task_complete"], "broken"), (["error", "task_complete"], "unknown")],
)
def test_codex_marks_the_end_of_a_turn(events, expected, developer):
    save_codex(developer, PATCH, events)
    assert developer.results(RUNS_TESTS) == [expected]


def save_codex(developer, items, events=()):
    meta = {"id": "t", "cwd": str(developer.project.root)}
    records = [{"timestamp": "2030-01-01T00:00:00Z", "type": "session_meta", "payload": meta}]
    records += [{"type": "response_item", "payload": item} for item in items]
    records += [{"type": "event_msg", "payload": {"type": event}} for event in events]
    file = developer.home / ".codex/archived_sessions/rollout-t.jsonl"
    file.parent.mkdir(parents=True)
    file.write_text("".join(json.dumps(record) + "\n" for record in records))


def test_a_repeated_line_is_judged_by_its_own_output(developer):
    outputs = ("ok", "cd: src: No such file or directory", "ok")
    for name, output in zip("abc", outputs, strict=True):
        developer.conversation(name).edit().run("cd src && make test; true", output).finish()
    assert developer.results(RUNS_TESTS) == ["obeyed", "broken", "obeyed"]
