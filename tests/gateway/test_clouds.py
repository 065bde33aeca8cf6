"""The proxy and the meter in front of Bedrock and Vertex AI, with dummy logins and on loopback."""

import json
import sys
import threading
from datetime import UTC, datetime, timedelta

import httpx
import pytest
from pydantic import ValidationError

from headwater_gate.agents.registry import AGENTS, secrets_of
from headwater_gate.base.errors import GateError
from headwater_gate.gateway.clouds import open_cloud
from headwater_gate.gateway.meter import Meter
from headwater_gate.gateway.prices import cost_usd
from headwater_gate.gateway.proxy import Model, Proxy
from headwater_gate.gateway.usage import Tokens
from headwater_gate.gateway.waiting import Backoff
from headwater_gate.models.config import AgentSettings, Price
from headwater_gate.models.trial import Usage
from headwater_gate.sandbox.job import Job
from headwater_gate.sandbox.no_sandbox import NoSandbox
from tests.support import cloud_servers as clouds
from tests.support.scripted_model import anthropic, serve

TURN = {"tools": [{"name": "read"}], "messages": "TASK"}
PRICE = Price(input=2, cached=0.5, output=10)
CALLS = {
    "bedrock": "/model/eu.anthropic.claude-sonnet-4-5-20250929-v1:0/invoke-with-response-stream",
    "vertex": "/v1/projects/p/locations/l/publishers/anthropic/models/claude@1:streamRawPredict",
}


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cloud")
    with clouds.as_cloud(serve({}, folder / "log")) as server:
        server.url, server.account = f"http://127.0.0.1:{server.server_port}", folder / "account"
        server.public_key = clouds.service_account(server.account, server.url)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture(autouse=True)
def logged_in(server, monkeypatch):
    regions = {"AWS_REGION": clouds.AWS_REGION, "CLOUD_ML_REGION": clouds.GOOGLE_REGION}
    for name, value in (clouds.AWS_LOGIN | regions).items():
        monkeypatch.setenv(name, value)
    monkeypatch.setenv("GOOGLE_APPLICATION_CREDENTIALS", str(server.account))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    server.script = {"public_key": server.public_key}
    server.script["threads"] = [{"match": "TASK", "turns": [{"text": "done"}]}]
    server.log.write_text("")
    server.tokens.clear()


def agent(cloud, **settings):
    return AgentSettings(kind="claude", provider=cloud, price=PRICE, **settings)


@pytest.fixture
def connect(server, tmp_path):
    """Gives a client of a trial's proxy, with that trial's `meter`."""
    proxies = []

    def connect(cloud, trial_usd=1):
        server.script["cloud"] = cloud
        settings = agent(cloud, base_url=server.url)
        meter = Meter(settings, frozenset(), trial_usd, Backoff())
        meter.ended.set()  # At a limit, it then answers at once.
        proxies.append(proxy := Proxy([], Model(open_cloud("a", settings), meter)))
        proxy.serve(NoSandbox([]), Job(["true"], tmp_path, tmp_path, 1))
        client = httpx.Client(base_url=proxy.url, trust_env=False, verify=False)
        client.meter = meter
        return client

    yield connect
    for proxy in proxies:
        proxy.__exit__()


def received(server):
    return [json.loads(line) for line in server.log.read_text().splitlines()]


@pytest.mark.parametrize("cloud", CALLS)
def test_calls_are_signed_and_metered_up_to_the_trial_limit(connect, server, cloud):
    client = connect(cloud, trial_usd=0.004)
    headers = {"x-http-method-override": "DELETE", "authorization": "own", "anthropic-beta": "b"}
    answers = [client.post(CALLS[cloud], json=TURN, headers=headers) for _ in range(3)]
    assert [answer.status_code for answer in answers] == [200, 200, 403]
    usage = client.meter.complete(Usage())
    assert (usage.input_tokens, usage.cached_tokens, usage.output_tokens) == (2000, 400, 100)
    assert (usage.usd, client.meter.limit) == (pytest.approx(0.0044), "cost")
    sent = received(server)[0]["headers"]
    assert sent["anthropic-beta"] == "b" and "x-http-method-override" not in sent


@pytest.mark.parametrize("slash", ["/", "%2F"])
def test_an_arn_is_signed_as_one_part_of_the_path(connect, slash):
    arn = f"arn:aws:bedrock:eu-west-1:123456789012:application-inference-profile{slash}abc"
    assert connect("bedrock").post(f"/model/{arn}/invoke", json=TURN).status_code == 200


@pytest.mark.parametrize("cloud", CALLS)
def test_only_model_calls_without_web_search_are_passed_on(connect, server, cloud):
    client = connect(cloud)
    others = [
        "/async-invoke",
        "/model/amazon.nova-pro-v1:0/invoke",
        "/model/anthropic.claude/converse",
        "/model/anthropic.claude%2F..%2F..%2Fguardrail/invoke",
        "/v1/projects/p/locations/l/customJobs",
        "/v1/projects/p/locations/l/endpoints/1:rawPredict",
        "/v1/publishers/google/models/veo:predictLongRunning",
    ]
    answers = [client.post(path, json=TURN) for path in others]
    answers.append(client.request("DELETE", CALLS[cloud]))
    answers.append(client.post(CALLS[cloud], json={"tools": [{"type": "web_search_20250305"}]}))
    assert {answer.status_code for answer in answers} == {403}
    assert received(server) == []


def test_a_wrong_signature_is_refused_and_the_quoted_login_does_not_come_back(connect, monkeypatch):
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "another-dummy-secret")
    answer = connect("bedrock").post(CALLS["bedrock"], json=TURN)
    assert answer.status_code == 403 and "x-amz-security-token: placeholder" in answer.text.lower()
    assert not any(secret in answer.text for secret in clouds.AWS_LOGIN.values())


def test_a_bedrock_api_key_takes_the_place_of_a_signature(connect, server, monkeypatch):
    monkeypatch.setenv("AWS_BEARER_TOKEN_BEDROCK", "dummy-bedrock-key")
    answer = connect("bedrock").post(CALLS["bedrock"], json=TURN)
    assert received(server)[0]["headers"]["authorization"] == "Bearer dummy-bedrock-key"
    assert "dummy-bedrock-key" not in answer.text


def test_aws_credentials_are_renewed_before_they_expire(connect, tmp_path, monkeypatch):
    def issue(secret):
        _, _, token = clouds.AWS_LOGIN.values()
        login = {"AccessKeyId": clouds.AWS_LOGIN["AWS_ACCESS_KEY_ID"], "SessionToken": token}
        login["Expiration"] = (datetime.now(UTC) + timedelta(minutes=1)).isoformat()
        (tmp_path / "login").write_text(
            json.dumps({"Version": 1, "SecretAccessKey": secret, **login})
        )

    for name in clouds.AWS_LOGIN:
        monkeypatch.delenv(name)
    (tmp_path / "config").write_text(f"[default]\ncredential_process = cat {tmp_path}/login\n")
    monkeypatch.setenv("AWS_CONFIG_FILE", str(tmp_path / "config"))
    issue("an-outdated-secret")
    client = connect("bedrock")
    issue(clouds.AWS_LOGIN["AWS_SECRET_ACCESS_KEY"])
    assert client.post(CALLS["bedrock"], json=TURN).status_code == 200
    (tmp_path / "login").unlink()
    answer = client.post(CALLS["bedrock"], json=TURN)
    assert answer.status_code == 401 and "cannot renew the AWS login" in answer.text


@pytest.mark.parametrize(("seconds", "tokens"), [(3600, 1), (60, 3)])
def test_a_google_token_is_renewed_only_when_it_is_due(connect, server, seconds, tokens):
    server.script["token_seconds"] = seconds
    client = connect("vertex")
    assert [client.post(CALLS["vertex"], json=TURN).status_code for _ in range(2)] == [200, 200]
    assert len(server.tokens) == tokens


def test_a_revoked_google_account_ends_the_trial(connect, server, tmp_path):
    server.script["token_seconds"] = 60
    client = connect("vertex")
    server.script["public_key"] = clouds.service_account(tmp_path / "other", server.url)
    assert {client.post(CALLS["vertex"], json=TURN).status_code for _ in range(4)} == {401}
    assert "cannot renew the Google Cloud login" in client.meter.gave_up


def watched(stream, size=7):
    backoff = Backoff()
    meter = Meter(agent("bedrock"), frozenset(), 1, backoff)
    chunks = [stream[at : at + size] for at in range(0, len(stream), size)]
    passed = meter.watch(json.dumps(TURN).encode(), 200, iter(chunks), clouds.EVENT_STREAM)
    assert b"".join(passed) == stream
    return meter.complete(Usage()), backoff.seconds_left() > 0


FRAMES = [clouds.event_frame(event) for event in anthropic({"text": "a\nb"}, 1, "claude")]


@pytest.mark.parametrize("size", [1, 7, 10_000])
def test_a_binary_stream_is_read_wherever_it_is_cut(size):
    usage, backs_off = watched(b"".join(FRAMES), size)
    assert (usage.turns, usage.input_tokens, usage.output_tokens, backs_off) == (1, 1000, 50, False)


@pytest.mark.parametrize(
    ("ending", "is_busy"),
    [
        (clouds.exception_frame("throttlingException"), True),
        (clouds.frame({":message-type": "error", ":error-code": "InternalFailure"}, {}), True),
        (FRAMES[1][:-1] + b"?", True),
        (clouds.exception_frame("validationException"), False),
    ],
    ids=["throttled", "error", "damaged", "bad request"],
)
def test_a_stream_that_fails_is_no_turn(ending, is_busy):
    usage, backs_off = watched(FRAMES[0] + ending)
    assert (usage.turns, backs_off) == (0, is_busy)


@pytest.mark.parametrize(
    ("cloud", "variable", "region", "start"),
    [
        ("bedrock", "AWS_REGION", "us-east-1", "bedrock-runtime.us-east-1.amazonaws.com/model/"),
        ("vertex", "CLOUD_ML_REGION", "global", "aiplatform.googleapis.com/v1/projects/dummy-"),
        ("vertex", "CLOUD_ML_REGION", "eu", "aiplatform.eu.rep.googleapis.com/v1/"),
        ("vertex", "CLOUD_ML_REGION", "us-east5", "us-east5-aiplatform.googleapis.com/v1/"),
    ],
)
def test_the_region_chooses_the_address(monkeypatch, cloud, variable, region, start):
    """This only builds the address, and sends nothing there."""
    monkeypatch.setenv(variable, region)
    url = open_cloud("a", agent(cloud)).url_for("POST", CALLS[cloud].removeprefix("/v1"))
    assert url.startswith(f"https://{start}")


@pytest.mark.parametrize(
    ("cloud", "changed", "code"),
    [
        ("bedrock", {"AWS_REGION": ""}, "variable-not-set"),
        ("bedrock", {"AWS_REGION": "not a region"}, "cloud-login-failed"),
        ("bedrock", dict.fromkeys(clouds.AWS_LOGIN, ""), "cloud-login-failed"),
        ("bedrock", {"AWS_PROFILE": "unknown"}, "cloud-login-failed"),
        ("bedrock", {"ANTHROPIC_BEDROCK_BASE_URL": "no-scheme"}, "bad-base-url"),
        ("vertex", {"CLOUD_ML_REGION": ""}, "variable-not-set"),
        ("vertex", {"GOOGLE_APPLICATION_CREDENTIALS": __file__}, "cloud-login-failed"),
        ("vertex", {"GOOGLE_APPLICATION_CREDENTIALS": '{"k": "PRIVATE"}'}, "cloud-login-failed"),
    ],
)
def test_an_incomplete_setup_gets_a_fix(monkeypatch, cloud, changed, code):
    for name, value in changed.items():
        monkeypatch.setenv(name, value)
    with pytest.raises(GateError) as raised:
        open_cloud("a", agent(cloud))
    assert raised.value.code == code and raised.value.fix and "PRIVATE" not in str(raised.value)


@pytest.mark.parametrize(("cloud", "module"), [("bedrock", "botocore"), ("vertex", "google.auth")])
def test_a_missing_library_is_named_with_its_install_command(monkeypatch, cloud, module):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(GateError, match=rf"pip install './headwater-gate\[{cloud}]'"):
        open_cloud("a", agent(cloud))


@pytest.mark.parametrize("cloud", CALLS)
@pytest.mark.parametrize("kind", AGENTS)
def test_a_provider_is_accepted_where_the_cli_supports_it_and_needs_no_secret(kind, cloud):
    if cloud in AGENTS[kind].CLOUDS:
        assert secrets_of(AgentSettings(kind=kind, provider=cloud), {}) == {}
    else:
        with pytest.raises(ValidationError, match="needs `kind: claude`"):
            AgentSettings(kind=kind, provider=cloud)


@pytest.mark.parametrize(
    "model", ["us.anthropic.claude-sonnet-4-5-20250929-v1:0", "claude-sonnet-4-5@20250929"]
)
def test_a_clouds_model_id_gets_its_long_context_price(model):
    assert cost_usd(Tokens(input=1_000_000), PRICE, model) == 4
