import socket
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from headwater_gate.gateway.providers import KeyProvider
from headwater_gate.gateway.proxy import Model, Proxy
from headwater_gate.sandbox.job import Job
from headwater_gate.sandbox.process import execute
from headwater_gate.sandbox.registry import SANDBOXES
from tests.support.tools import need, need_bubblewrap

KEY = "sk-the-real-key-0123456789"


class Echo(BaseHTTPRequestHandler):
    def do_GET(self):
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        self.server.seen.append((self.path, self.headers, body))
        if "hang" in self.path:
            self.server.hanging.release()
            self.rfile.read(1)
            return
        if "break" in self.path:
            self.wfile.write(b"HTTP/1.1 200 OK\r\ncontent-length: 99\r\n\r\nhalf")
            return
        rejected = "reject" in self.path
        self.send_response(401 if rejected else 200)
        self.end_headers()
        self.wfile.write(self.headers["authorization"].encode() if rejected else b"served")

    do_POST = do_GET

    def log_message(self, *_):
        pass


class Watcher:
    def reject_reason(self, request):
        return "not that" if b"forbidden" in request else None

    def ask(self, request, send):
        return send()

    def watch(self, request, status, response, content_type):
        return response


@pytest.fixture
def server():
    with ThreadingHTTPServer(("127.0.0.1", 0), Echo) as server:
        server.seen, server.host = [], f"127.0.0.1:{server.server_port}"
        server.hanging = threading.Semaphore(0)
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
    return Proxy([], Model(KeyProvider(f"http://{server.host}/v1/", KEY), Watcher()))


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
    proxy = Proxy([server.host], Model(KeyProvider(f"http://{server.host}", KEY), Watcher()))
    arguments = f"{way} -H 'Authorization: {proxy.placeholder}' http://{server.host}/"
    assert curl(proxy, arguments) == "served"
    assert server.seen[0][1]["authorization"] == proxy.placeholder
    assert proxy.blocked_hosts == set()


@pytest.mark.parametrize("way", ["", "--noproxy ''", "--noproxy '' --proxytunnel"])
def test_any_other_server_is_out_of_reach_and_recorded(curl, server, way):
    proxy = Proxy(["127.0.0.1"], None)
    assert "served" not in curl(proxy, f"{way} http://{server.host}/")
    assert server.seen == []
    assert proxy.blocked_hosts == ({server.host} if way else set())


def test_a_model_on_this_machine_is_not_asked_through_the_users_proxy(curl, server, monkeypatch):
    monkeypatch.setenv("http_proxy", f"http://{server.host}")
    monkeypatch.setenv("no_proxy", "")
    proxy = to_model(server)
    assert curl(proxy, f"{proxy.url}/messages") == "served"
    assert server.seen[0][0] == "/v1/messages"


def test_a_response_that_breaks_off_does_not_look_whole(curl, server):
    proxy = to_model(server)
    assert "(18)" in curl(proxy, f"{proxy.url}/break")


def test_a_model_that_cannot_be_reached_is_named(curl):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        host = f"127.0.0.1:{closed.getsockname()[1]}"
        proxy = Proxy([], Model(KeyProvider(f"http://{host}", KEY), Watcher()))
        assert f"cannot reach {host}: " in curl(proxy, f"{proxy.url}/messages")


def test_a_local_port_that_cannot_appear_inside_stops_nothing(curl, server):
    proxy = Proxy(["localhost:80", "127.0.0.1:*", "localhost:99999"], None)
    assert curl(proxy, f"--noproxy '' http://{server.host}/") == "served"


def test_no_thread_or_socket_outlives_a_trial_whose_servers_hang(server, tmp_path):
    need("curl")
    need_bubblewrap()

    def in_use():
        threads = {t for t in threading.enumerate() if "process_request" not in t.name}
        for thread in set(threading.enumerate()) - threads:
            thread.join(10)
        return set(threading.enumerate()), len(list(Path("/proc/self/fd").iterdir()))

    before, sandbox = in_use(), SANDBOXES["bubblewrap"]([])
    with Proxy([server.host], Model(KeyProvider(f"http://{server.host}", KEY), Watcher())) as proxy:
        ways = ["", "--noproxy ''", "--noproxy '' --proxytunnel"]
        urls = [proxy.url, *(f"{way} http://{server.host}" for way in ways)]
        script = "".join(f"curl -s {url}/hang & " for url in urls) + "wait"
        job, inherit = proxy.serve(sandbox, Job(["sh", "-c", script], tmp_path, tmp_path, 60))

        def all_hang():
            return all(server.hanging.acquire(timeout=30) for _ in urls)

        execute(sandbox, job, should_stop=all_hang, inherit=inherit)
    threads, descriptors = in_use()
    assert len(server.seen) == len(urls)
    assert threads <= before[0] and descriptors <= before[1]


def test_host_patterns():
    with Proxy(["Docs.example", "*.cdn.example", "db.example:5432"], None) as proxy:
        assert proxy.allows("docs.example", 443) and proxy.allows("a.cdn.example", 80)
        assert proxy.allows("db.example", 5432)
        for host, port in [("docs.example", 22), ("cdn.example", 443), ("db.example", 443)]:
            assert not proxy.allows(host, port)
        assert proxy.blocked_hosts == {"docs.example:22", "cdn.example", "db.example"}
