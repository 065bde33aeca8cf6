"""A model server that replies from a script, in four streaming wire formats.

A script is {"threads": [{"match": "text in the request", "turns": [TURN, ...]}, ...]}, and may name
the one "key" that it accepts. A request that offers tools is served the next turn of the first
thread whose `match` it holds; the last turn repeats. Any other request, such as one for a title,
gets a throwaway answer, unless the script has "judge": true.

A turn has `text` and `calls` [{name, args | input}], or an HTTP `status`; `sleep` delays it. Each
request is added to a file as a line of JSON, with its headers.
"""

import json
import re
import sys
import threading
import time
from collections import Counter
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

IN, CACHED, OUT = 1000, 200, 50  # The usage of every turn. IN includes CACHED.


def anthropic(turn, n, model):
    blocks = []
    if "text" in turn:
        blocks.append(({"type": "text", "text": ""}, {"type": "text_delta", "text": turn["text"]}))
    for i, call in enumerate(turn.get("calls", [])):
        start = {"type": "tool_use", "id": f"toolu_{n}_{i}", "name": call["name"], "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(call["args"])}
        blocks.append((start, delta))
    usage = {"input_tokens": IN - CACHED, "output_tokens": 1, "cache_read_input_tokens": CACHED}
    message = {"id": f"msg_{n}", "type": "message", "role": "assistant", "model": model}
    yield {"type": "message_start", "message": {**message, "content": [], "usage": usage}}
    for i, (start, delta) in enumerate(blocks):
        yield {"type": "content_block_start", "index": i, "content_block": start}
        yield {"type": "content_block_delta", "index": i, "delta": delta}
        yield {"type": "content_block_stop", "index": i}
    stop = {"stop_reason": "tool_use" if turn.get("calls") else "end_turn", "stop_sequence": None}
    yield {"type": "message_delta", "usage": {"output_tokens": OUT}, "delta": stop}
    yield {"type": "message_stop"}


def responses(turn, n, model):
    items = []
    if "text" in turn:
        content = [{"type": "output_text", "text": turn["text"], "annotations": []}]
        items.append({"type": "message", "id": f"msg_{n}", "role": "assistant", "content": content})
    for i, call in enumerate(turn.get("calls", [])):
        item = {"id": f"fc_{n}_{i}", "call_id": f"call_{n}_{i}", "name": call["name"]}
        if "namespace" in call:
            item["namespace"] = call["namespace"]
        if "input" in call:
            items.append({**item, "type": "custom_tool_call", "input": call["input"]})
        else:
            items.append({**item, "type": "function_call", "arguments": json.dumps(call["args"])})
    items = [{**item, "status": "completed"} for item in items]
    response = {"id": f"resp_{n}", "object": "response", "created_at": 1, "model": model}
    yield {
        "type": "response.created",
        "response": {**response, "status": "in_progress", "output": []},
    }
    for i, item in enumerate(items):
        empty = {"content": []} if "content" in item else {}
        yield {"type": "response.output_item.added", "output_index": i, "item": item | empty}
        if empty:
            place = {"item_id": item["id"], "output_index": i, "content_index": 0}
            yield {"type": "response.output_text.delta", **place, "delta": turn["text"]}
        yield {"type": "response.output_item.done", "output_index": i, "item": item}
    usage = {"input_tokens": IN, "output_tokens": OUT, "total_tokens": IN + OUT}
    usage["input_tokens_details"] = {"cached_tokens": CACHED}
    usage["output_tokens_details"] = {"reasoning_tokens": 0}
    response |= {"status": "completed", "output": items, "usage": usage}
    yield {"type": "response.completed", "response": response}


def chat(turn, n, model):
    def chunk(delta, finish=None):
        head = {"id": f"chatcmpl-{n}", "object": "chat.completion.chunk", "created": 1}
        choice = {"index": 0, "delta": delta, "finish_reason": finish}
        return {**head, "model": model, "choices": [choice]}

    yield chunk({"role": "assistant", "content": turn.get("text", "")})
    for i, call in enumerate(turn.get("calls", [])):
        function = {"name": call["name"], "arguments": json.dumps(call["args"])}
        made = {"index": i, "id": f"call_{n}_{i}", "type": "function", "function": function}
        yield chunk({"tool_calls": [made]})
    usage = {"prompt_tokens": IN, "completion_tokens": OUT, "total_tokens": IN + OUT}
    usage["prompt_tokens_details"] = {"cached_tokens": CACHED}
    yield {**chunk({}, "tool_calls" if turn.get("calls") else "stop"), "usage": usage}
    yield "[DONE]"


def gemini(turn, n, model):
    parts = [{"text": turn["text"]}] if "text" in turn else []
    calls = turn.get("calls", [])
    parts += [{"functionCall": call, "thoughtSignature": "bW9jaw=="} for call in calls]
    candidate = {"index": 0, "content": {"role": "model", "parts": parts}, "finishReason": "STOP"}
    usage = {"promptTokenCount": IN, "cachedContentTokenCount": CACHED}
    usage |= {"candidatesTokenCount": OUT, "totalTokenCount": IN + OUT}
    yield {"candidates": [candidate], "responseId": f"resp_{n}", "usageMetadata": usage}


ROUTES = {
    r"/messages(\?|$)": anthropic,
    r"/responses$": responses,
    r"/chat/completions$": chat,
    r"[gG]enerateContent": gemini,
}


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def reply(self, code, content):
        raw = json.dumps(content).encode()
        self.send_response(code)
        self.send_header("content-type", "application/json")
        self.send_header("content-length", str(len(raw)))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(raw)

    def refuse(self, code):
        error = {"message": f"mock error {code}", "type": "api_error", "code": code}
        self.reply(code, {"type": "error", "error": error})

    def do_POST(self):
        raw = self.rfile.read(int(self.headers.get("content-length") or 0))
        body = json.loads(raw or "{}")
        api = next((api for path, api in ROUTES.items() if re.search(path, self.path)), None)
        n, turn = self.server.next_turn(self, body, offers_tools=bool(api and b'tools"' in raw))
        time.sleep(turn.get("sleep", 0))
        if re.search("count_?[tT]okens", self.path):
            return self.reply(200, {"input_tokens": IN, "totalTokens": IN})
        if not api or "status" in turn:
            return self.refuse(turn.get("status", 404))
        events = list(api(turn, n, body.get("model")))
        if api is gemini and ":stream" not in self.path:
            return self.reply(200, events[-1])
        self.send_response(200)
        self.send_header("content-type", "text/event-stream")
        self.end_headers()
        for event in events:
            head = f"event: {event['type']}\n" if api in (anthropic, responses) else ""
            data = event if isinstance(event, str) else json.dumps(event)
            self.wfile.write(f"{head}data: {data}\n\n".encode())
        return None

    do_GET = do_HEAD = do_POST


class Server(ThreadingHTTPServer):
    def __init__(self, script, log, port):
        super().__init__(("127.0.0.1", port), Handler)
        self.script, self.log = script, Path(log)
        self.lock, self.served = threading.Lock(), Counter()

    def next_turn(self, request, body, offers_tools):
        headers = {name.lower(): value for name, value in request.headers.items()}
        is_turn = self.script.get("judge") or (offers_tools and body.get("tools") != [])
        text = json.dumps(body) if is_turn else ""
        thread = next((t for t in self.script["threads"] if text and t["match"] in text), None)
        name = thread and thread["match"]
        record = {"path": request.path, "headers": headers, "thread": name, "body": body}
        with self.lock, self.log.open("a", encoding="utf-8") as file:
            file.write(json.dumps(record) + "\n")
            self.served[name] += 1
            n, count = self.served.total(), self.served[name]
        key = self.script.get("key")
        if key and not {key, f"Bearer {key}"} & set(headers.values()):
            return n, {"status": 401}
        return n, thread["turns"][:count][-1] if thread else {"text": "mock side answer"}

    def handle_error(self, request, address):
        if not isinstance(sys.exc_info()[1], ConnectionError):
            super().handle_error(request, address)


def serve(script, log, port=0):
    """A server that has yet to be started with `serve_forever`."""
    return Server(script, log, port)
