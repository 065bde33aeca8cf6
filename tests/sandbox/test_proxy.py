import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from headwater_gate.sandbox.job import Job
from headwater_gate.sandbox.kinds import SANDBOXES
from headwater_gate.sandbox.process import execute
from headwater_gate.sandbox.proxy import Model, Proxy
from tests.support.tools import need, need_bubblewrap

KEY = "sk-the-real-key-0123456789"


class Echo(BaseHTTPRequestHandler):
    def do_GET(self):
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        self.server.seen.append((self.path, self.headers, body))
        rejected = "reject" in self.path
        self.send_response(401 if rejected else 200)
        self.end_headers()
        self.wfile.write(self.headers["authorization"].encode() if rejected else b"served")

    do_POST = do_GET

    def log_message(self, *_):
        pass


class Watcher:
    def objection(self, request):
        return "not that" if b"forbidden" in request else None

    def watch(self, request, status, response):
        return response


@pytest.fixture
def server():
    with ThreadingHTTPServer(("127.0.0.1", 0), Echo) as server:
        server.seen, server.host = [], f"127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def curl(tmp_path):
    need("curl")
    need_bubblewrap()

    def curl(proxy, arguments, kind="bubblewrap"):
        sandbox = SANDBOXES[kind]([])
        with proxy:
            job = Job(["sh", "-c", f"curl -sS {arguments}"], tmp_path, tmp_path, 60)
            job, inherit = proxy.serve(sandbox, job)
            return execute(sandbox, job, inherit=inherit).output

    return curl


def to_model(server):
    return Proxy([], Model(f"http://{server.host}/v1/", KEY, Watcher()))


@pytest.mark.parametrize("kind", SANDBOXES)
def test_the_key_is_added_outside_and_only_where_a_key_belongs(curl, server, kind):
    proxy = to_model(server)
    mine = proxy.placeholder
    headers = (
        f"-H 'Authorization: Bearer {mine}' -H 'X-Note: {mine}' -H 'Transfer-Encoding: chunked'"
    )
    assert curl(proxy, f"{headers} -d {mine} {proxy.url}/messages?a=b", kind) == "served"
    [(path, sent, body)] = server.seen
    assert (path, sent["authorization"]) == ("/v1/messages?a=b", f"Bearer {KEY}")
    assert (sent["x-note"], body) == (mine, mine.encode())


def test_a_key_quoted_in_an_error_does_not_come_back(curl, server):
    proxy = to_model(server)
    said = curl(proxy, f"-H 'Authorization: {proxy.placeholder}' {proxy.url}/reject")
    assert said == proxy.placeholder


def test_a_request_that_the_watcher_objects_to_is_not_sent(curl, server):
    proxy = to_model(server)
    assert "not that" in curl(proxy, f"-d forbidden {proxy.url}/messages")
    assert server.seen == []


@pytest.mark.parametrize("way", ["", "--noproxy ''", "--noproxy '' --proxytunnel"])
def test_an_allowed_server_is_reached_without_the_key(curl, server, way):
    proxy = Proxy([server.host], Model(f"http://{server.host}", KEY, Watcher()))
    arguments = f"{way} -H 'Authorization: {proxy.placeholder}' http://{server.host}/"
    assert curl(proxy, arguments) == "served"
    assert server.seen[0][1]["authorization"] == proxy.placeholder
    assert proxy.refused == set()


@pytest.mark.parametrize("way", ["", "--noproxy ''", "--noproxy '' --proxytunnel"])
def test_any_other_server_is_out_of_reach_and_recorded(curl, server, way):
    proxy = Proxy(["127.0.0.1"], None)
    assert "served" not in curl(proxy, f"{way} http://{server.host}/")
    assert server.seen == []
    assert proxy.refused == ({server.host} if way else set())


def test_host_patterns():
    with Proxy(["Docs.example", "*.cdn.example", "db.example:5432"], None) as proxy:
        assert proxy.allows("docs.example", 443) and proxy.allows("a.cdn.example", 80)
        assert proxy.allows("db.example", 5432)
        for host, port in [("docs.example", 22), ("cdn.example", 443), ("db.example", 443)]:
            assert not proxy.allows(host, port)
        assert proxy.refused == {"docs.example:22", "cdn.example", "db.example"}
