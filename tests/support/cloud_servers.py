"""The scripted model behind the front doors of Bedrock and Vertex AI.

Signatures are checked and frames are built from the clouds' specifications, without their
libraries, so that a mistake in the product cannot cancel out here.
"""

import base64
import hashlib
import hmac
import json
import re
import struct
import time
import zlib
from urllib.parse import parse_qs, quote, unquote

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import padding, rsa

from tests.support.scripted_model import Handler, anthropic, gemini

AWS_LOGIN = {
    "AWS_ACCESS_KEY_ID": "DUMMYACCESSKEY000001",
    "AWS_SECRET_ACCESS_KEY": "dummy-secret-4c1d9e7a0b35f268",
    "AWS_SESSION_TOKEN": "dummy-session-81b6f0d3c59e24a7",
}
AWS_REGION, GOOGLE_REGION, PROJECT = "eu-west-1", "europe-west1", "dummy-project"
TOKEN_PREFIX = "dummy-google-token-"
EVENT_STREAM = "application/vnd.amazon.eventstream"
_VERTEX_CALL = re.compile(
    rf"/v1(?:beta1)?/projects/{PROJECT}/locations/{GOOGLE_REGION}/publishers/"
    r"(?:anthropic/models/(.+):streamRawPredict|google/models/.+:streamGenerateContent\?alt=sse)"
)


def service_account(file, server_url):
    """Write a dummy account that gets its tokens from the server. Returns its public key."""
    key = rsa.generate_private_key(65537, 2048)
    pem, plain = serialization.Encoding.PEM, serialization.NoEncryption()
    account = {
        "type": "service_account",
        "project_id": PROJECT,
        "client_email": "dummy@example.invalid",
        "private_key": key.private_bytes(pem, serialization.PrivateFormat.PKCS8, plain).decode(),
        "token_uri": f"{server_url}/token",
    }
    file.write_text(json.dumps(account))
    public = key.public_key().public_bytes(pem, serialization.PublicFormat.SubjectPublicKeyInfo)
    return public.decode()


def frame(headers, payload):
    """One message of AWS's event stream: lengths, checksum, string headers, payload, checksum."""
    head = b""
    for name, value in headers.items():
        head += bytes([len(name)]) + name.encode() + struct.pack(">BH", 7, len(value))
        head += value.encode()
    body = json.dumps(payload).encode()
    message = struct.pack(">II", 16 + len(head) + len(body), len(head))
    message += struct.pack(">I", zlib.crc32(message)) + head + body
    return message + struct.pack(">I", zlib.crc32(message))


def event_frame(event):
    payload = {"bytes": base64.b64encode(json.dumps(event).encode()).decode(), "p": "abcdefgh"}
    return frame({":message-type": "event", ":event-type": "chunk"}, payload)


def exception_frame(kind):
    return frame({":message-type": "exception", ":exception-type": kind}, {"message": kind})


def has_aws_signature(path, headers, body):
    """Check Signature Version 4 of a POST that has no query."""
    date = headers.get("x-amz-date", "")
    scope = f"{date[:8]}/{AWS_REGION}/bedrock/aws4_request"
    given = re.fullmatch(
        rf"AWS4-HMAC-SHA256 Credential={AWS_LOGIN['AWS_ACCESS_KEY_ID']}/{scope}, "
        r"SignedHeaders=(\S+), Signature=(\w+)",
        headers.get("authorization", ""),
    )
    if not given or headers.get("x-amz-security-token") != AWS_LOGIN["AWS_SESSION_TOKEN"]:
        return False
    names = given[1].split(";")
    lines = "".join(f"{name}:{' '.join(headers[name].split())}\n" for name in names)
    request = ["POST", quote(path), "", lines, given[1], hashlib.sha256(body).hexdigest()]
    request_hash = hashlib.sha256("\n".join(request).encode()).hexdigest()
    key = f"AWS4{AWS_LOGIN['AWS_SECRET_ACCESS_KEY']}".encode()
    for part in (*scope.split("/"), f"AWS4-HMAC-SHA256\n{date}\n{scope}\n{request_hash}"):
        key = hmac.digest(key, part.encode(), "sha256")
    return {"host", "x-amz-date"} <= set(names) and key.hex() == given[2]


def _whole_message(events):
    """Join a stream's events. After a stream has failed, Claude Code asks without streaming."""
    message = events[0]["message"]
    for event in events:
        if event["type"] == "content_block_start":
            message["content"].append(event["content_block"])
        elif event["type"] == "content_block_delta" and "text" in event["delta"]:
            message["content"][-1]["text"] = event["delta"]["text"]
        elif event["type"] == "content_block_delta":
            message["content"][-1]["input"] = json.loads(event["delta"]["partial_json"])
        elif event["type"] == "message_delta":
            message |= event["delta"] | {"usage": message["usage"] | event["usage"]}
    return message


class CloudHandler(Handler):
    """For Vertex AI, the script has the account's `public_key`, and may have `token_seconds`.

    A turn may have a Bedrock `exception`, which ends its stream after the first event.
    """

    def do_POST(self):
        raw = self.rfile.read(int(self.headers.get("content-length") or 0))
        if self.path == "/token":
            return self._give_token(parse_qs(raw.decode())["assertion"][0])
        n, turn = self.server.next_turn(self, json.loads(raw or "{}"), b'tools"' in raw)
        if self.server.script["cloud"] == "bedrock":
            return self._bedrock(raw, turn, n)
        return self._vertex(turn, n)

    do_GET = do_POST

    def _bedrock(self, raw, turn, n):
        if not has_aws_signature(self.path, self.headers, raw):
            # As AWS does, this quotes the request that it expected to be signed.
            return self.reply(403, {"message": f"The signature does not match: {self.headers}"})
        call = re.fullmatch(r"/model/([^/]+)/invoke(-with-response-stream)?", self.path)
        if not call or "status" in turn:
            return self.reply(turn.get("status", 404), {"message": "mock error"})
        model = re.sub(r".*anthropic\.|-v1:0$", "", unquote(call[1]))
        events = list(anthropic(turn, n, model))
        if not call[2]:
            return self.reply(200, _whole_message(events))
        frames = [event_frame(event) for event in events]
        if "exception" in turn:
            frames[1:] = [exception_frame(turn["exception"])]
        return self._stream(EVENT_STREAM, frames)

    def _vertex(self, turn, n):
        token = self.headers.get("authorization", "").removeprefix("Bearer ")
        if self.server.tokens.get(token, 0) < time.time() or "x-goog-api-key" in self.headers:
            return self.refuse(401)
        if not (call := _VERTEX_CALL.fullmatch(self.path)):
            return self.refuse(404)
        lines = []
        for event in (anthropic if call[1] else gemini)(turn, n, call[1]):
            head = f"event: {event['type']}\n" if call[1] else ""
            lines.append(f"{head}data: {json.dumps(event)}\n\n".encode())
        return self._stream("text/event-stream", lines)

    def _give_token(self, assertion):
        signed, _, signature = assertion.encode().rpartition(b".")
        key = serialization.load_pem_public_key(self.server.script["public_key"].encode())
        try:
            signature = base64.urlsafe_b64decode(signature + b"==")
            key.verify(signature, signed, padding.PKCS1v15(), hashes.SHA256())
        except InvalidSignature:
            return self.reply(400, {"error": "invalid_grant"})
        seconds = self.server.script.get("token_seconds", 3600)
        token = f"{TOKEN_PREFIX}{len(self.server.tokens)}"
        self.server.tokens[token] = time.time() + seconds
        return self.reply(200, {"access_token": token, "expires_in": seconds})

    def _stream(self, content_type, parts):
        self.send_response(200)
        self.send_header("content-type", content_type)
        self.end_headers()
        self.wfile.writelines(parts)


def as_cloud(server):
    """Turn a scripted model's server into that of the cloud that its script names."""
    server.RequestHandlerClass, server.tokens = CloudHandler, {}
    return server
