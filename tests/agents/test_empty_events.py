"""A read that showed nothing is no read, and a message that says nothing is no answer."""

import pytest

from tests.agents.test_logs import CONTRACT, read, verdict

PAST_THE_END = {
    "claude": "<system-reminder>Warning: the file exists but is shorter than the provided offset "
    "(900). The file has 2 lines.</system-reminder>",
    "gemini": f"Read lines 3-2 of 2 from {CONTRACT}",
}


def claude(steps):
    def said(block, **more):
        return {"type": "assistant", "message": {"id": "m", "content": [block]}, **more}

    for kind, text in steps:
        if kind in ("say", "subagent"):
            parent = "task" if kind == "subagent" else None
            yield said({"type": "text", "text": text}, parent_tool_use_id=parent)
        else:
            name = {"read": "Read", "todo": "TodoWrite"}[kind]
            yield said(
                {"type": "tool_use", "id": "t", "name": name, "input": {"file_path": CONTRACT}}
            )
            result = {"type": "tool_result", "tool_use_id": "t", "content": text}
            yield {"type": "user", "message": {"content": [result]}}
    yield {"type": "result", "subtype": "success", "result": ""}


def codex(steps):
    yield {"type": "thread.started"}
    for kind, text in steps:
        item = {
            "say": {"type": "agent_message", "text": text},
            "todo": {"type": "todo_list"},
            "read": {"type": "command_execution", "command": f"cat {CONTRACT}", "exit_code": 0},
        }[kind]
        yield {"type": "item.completed", "item": {"id": "t", "aggregated_output": text, **item}}
    yield {"type": "turn.completed"}


def copilot(steps):
    yield {"type": "user.message"}
    for kind, text in steps:
        if kind == "say":
            yield {"type": "assistant.message", "data": {"content": text}}
        else:
            name = {"read": "view", "todo": "update_todo"}[kind]
            call = {"toolCallId": "t", "toolName": name, "arguments": {"path": CONTRACT}}
            yield {"type": "tool.execution_start", "data": call}
            yield {"type": "tool.execution_complete", "data": {**call, "success": True}}
    yield {"type": "result", "exitCode": 0}


def gemini(steps):
    yield {"type": "init"}
    for kind, text in steps:
        if kind == "say":
            yield {"type": "message", "role": "assistant", "content": text}
        else:
            name = {"read": "read_file", "todo": "write_todos"}[kind]
            call = {"tool_id": "t", "tool_name": name, "parameters": {"file_path": CONTRACT}}
            yield {"type": "tool_use", **call}
            yield {"type": "tool_result", "tool_id": "t", "status": "success", "output": text}
    yield {"type": "result", "status": "success"}


def opencode(steps):
    tokens = {"input": 1, "output": 1, "reasoning": 0, "cache": {"read": 0, "write": 0}}
    for kind, text in [*steps, ("say", "")]:
        yield {"type": "step_start"}
        if kind == "say":
            yield {"type": "text", "part": {"text": text}}
        else:
            name = {"read": "read", "todo": "todowrite"}[kind]
            state = {"status": "completed", "input": {"filePath": CONTRACT}, "output": text}
            yield {"type": "tool_use", "part": {"tool": name, "callID": "t", "state": state}}
        yield {"type": "step_finish", "part": {"tokens": tokens, "cost": 0, "reason": "stop"}}


LOGS = {log.__name__: log for log in (claude, codex, copilot, gemini, opencode)}


def parsed_log(kind, *steps):
    parsed = read(kind, list(LOGS[kind](steps)))
    assert parsed.ending == "completed", parsed.error
    return parsed


@pytest.mark.parametrize("kind", LOGS)
@pytest.mark.parametrize(
    ("after", "answer"),
    [(("say", ""), "yes"), (("say", "\n"), "yes"), (("todo", ""), "yes"), (("read", "x"), None)],
)
def test_an_answer_stands_until_the_agent_goes_on_working(kind, after, answer):
    assert parsed_log(kind, ("say", "yes"), after).answer.line == answer


def test_a_subagents_words_are_not_the_answer():
    assert parsed_log("claude", ("say", "yes"), ("subagent", "no")).answer.line == "yes"


@pytest.mark.parametrize("kind", PAST_THE_END)
def test_a_range_past_the_end_is_no_read_though_the_cli_reports_success(kind):
    assert verdict(parsed_log(kind, ("read", PAST_THE_END[kind]))) == "fail"
    assert verdict(parsed_log(kind, ("read", f"Read lines 2-2 of 2 from {CONTRACT}"))) == "pass"
