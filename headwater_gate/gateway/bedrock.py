"""Amazon Bedrock: sign requests to Claude, and read the binary stream that answers them."""

import base64
import json
import os
import re
from http import HTTPStatus
from urllib.parse import quote, unquote

import httpx
from botocore.auth import SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.eventstream import EventStreamBuffer, EventStreamMessage, ParserError
from botocore.exceptions import BotoCoreError, ClientError, NoCredentialsError
from botocore.session import Session

from headwater_gate.agents.interface import CloudVariables
from headwater_gate.base.errors import CannotJudge
from headwater_gate.gateway.providers import LoginFailed, model_call_headers
from headwater_gate.gateway.usage import Reply

_MODEL_CALL = re.compile(r"/model/(.+)/(invoke|invoke-with-response-stream|count-tokens)")
# The meter cannot read the requests and answers of other makers' models. An ARN hides its model.
_CLAUDE = re.compile(r"[\w.:-]*claude[\w.:-]*|arn:aws[\w-]*:bedrock:[\w:-]+/[\w.:-]+")
# botocore raises the last three for an unreadable token file, for a `credential_process` that
# prints no JSON, and for credentials that are still expired after a refresh.
_LOGIN_ERRORS = (BotoCoreError, ClientError, OSError, ValueError, RuntimeError)


class Bedrock:
    """A `Cloud` that uses a Bedrock API key if one is set, and otherwise botocore's chain."""

    def __init__(self, agent: str, base_url: str, variables: CloudVariables) -> None:
        self._api_key = os.environ.get("AWS_BEARER_TOKEN_BEDROCK", "").strip()
        self._secrets = {self._api_key} - {""}
        try:
            session = Session()
            self.region: str = variables.region_in(os.environ) or _profile_region(agent, session)
            # This also gives its region to the client that assumes a role.
            session.set_config_variable("region", self.region)
            self._base_url: str = (
                base_url or session.create_client("bedrock-runtime").meta.endpoint_url
            )
            if not self._api_key:
                self._credentials = session.get_credentials()
                self._sign(AWSRequest("POST", self._base_url))
        except _LOGIN_ERRORS as error:
            raise CannotJudge(
                f"the agent `{agent}` cannot log in to AWS: {error}",
                "log in as you do for the AWS CLI, such as with `aws sso login` and AWS_PROFILE; "
                "in a workflow, add the login step from docs/guide/bedrock-and-vertex.md",
                code="cloud-login-failed",
            ) from None

    def url_for(self, method: str, path: str) -> str | None:
        call = _MODEL_CALL.fullmatch(unquote(path.partition("?")[0]))
        if method != "POST" or not call or not _CLAUDE.fullmatch(call[1]):
            return None
        return f"{self._base_url.rstrip('/')}/model/{quote(call[1], safe='')}/{call[2]}"

    def headers_for(self, request: httpx.Request, placeholder: str) -> dict[str, str]:
        headers = model_call_headers(request, "x-amzn-bedrock-")
        if self._api_key:
            return headers | {"authorization": f"Bearer {self._api_key}"}
        signed = AWSRequest(request.method, str(request.url), headers, request.content)
        try:
            self._sign(signed)
        except _LOGIN_ERRORS as error:
            raise LoginFailed(f"cannot renew the AWS login ({type(error).__name__})") from None
        return dict(signed.headers)

    def secrets(self) -> list[str]:
        return sorted(self._secrets)

    def _sign(self, request: AWSRequest) -> None:
        if not self._credentials:
            raise NoCredentialsError
        # This call renews credentials that are about to expire.
        credentials = self._credentials.get_frozen_credentials()
        self._secrets.update({credentials.access_key, credentials.secret_key})
        self._secrets.update(filter(None, [credentials.token]))
        SigV4Auth(credentials, "bedrock", self.region).add_auth(request)


def _profile_region(agent: str, session: Session) -> str:
    if region := session.get_config_variable("region"):
        return str(region)
    raise CannotJudge(
        f"the agent `{agent}` needs an AWS region, and none is set",
        "set AWS_REGION, or `region` in your AWS profile",
        code="variable-not-set",
    )


class EventStreamReply(Reply):
    """A reply in AWS's binary framing. Each frame wraps one event of the Messages API."""

    def __init__(self) -> None:
        super().__init__()
        self._frames = EventStreamBuffer()

    def feed(self, chunk: bytes) -> bool:
        self._frames.add_data(chunk)
        has_event = False
        try:
            for frame in self._frames:
                has_event |= super().feed(b"data: %b\n" % _event_in(frame))
        except (ParserError, ValueError, LookupError, TypeError):
            # The CLI cannot read a damaged stream either, and asks again.
            self.failed = self.provider_failed = True
        return has_event

    def finish(self) -> None:
        """Do nothing, since `feed` has read every whole frame."""


def _event_in(frame: EventStreamMessage) -> bytes:
    """Return a frame's event as one line. An exception, such as throttling, becomes an error."""
    if frame.headers.get(":message-type") == "event":
        return base64.b64decode(json.loads(frame.payload)["bytes"]).replace(b"\n", b" ")
    is_bad_request = frame.headers.get(":exception-type") == "validationException"
    code = HTTPStatus.BAD_REQUEST if is_bad_request else HTTPStatus.SERVICE_UNAVAILABLE
    return json.dumps({"error": {"code": code}}).encode()
