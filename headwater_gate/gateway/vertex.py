"""Google's Vertex AI: send requests to Claude or Gemini with a token that is kept fresh."""

import os
import re
import threading
from typing import Any
from urllib.parse import quote, unquote

import google.auth
import httpx
from google.auth.exceptions import GoogleAuthError
from google.auth.transport.requests import Request

from headwater_gate.agents.interface import CloudVariables
from headwater_gate.base.errors import CannotJudge
from headwater_gate.gateway.providers import LoginFailed, model_call_headers

_SCOPE = "https://www.googleapis.com/auth/cloud-platform"
_MODEL_CALL = re.compile(
    r"(?P<version>/v1(?:beta1)?)?(?:/projects/[^/]+/locations/[^/]+)?/publishers/(?P<call>"
    r"anthropic/models/\w[\w.@-]*:(?:rawPredict|streamRawPredict)"
    r"|google/models/\w[\w.@-]*:(?:generateContent|streamGenerateContent|countTokens))"
)
_LOGIN_ERRORS = (GoogleAuthError, OSError, ValueError)


class Vertex:
    """A `Cloud` that uses Google's Application Default Credentials."""

    def __init__(self, agent: str, base_url: str, variables: CloudVariables) -> None:
        self._base_url = base_url
        self._lock = threading.Lock()
        self._tokens: list[str] = []
        self.region = variables.region_in(os.environ)
        # The region becomes part of a host's name.
        if not re.fullmatch(r"[a-z0-9-]+", self.region):
            raise CannotJudge(
                f"the agent `{agent}` needs a region of Vertex AI in {variables.region[0]}",
                f"set {variables.region[0]} to `global`, or to a region such as `europe-west1`",
                code="variable-not-set",
            )
        try:
            self._credentials, own_project = _default_credentials()
            self._login_headers()
        except _LOGIN_ERRORS as error:
            raise CannotJudge(
                f"the agent `{agent}` cannot log in to Google Cloud: {error}",
                "run `gcloud auth application-default login`; in a workflow, add the login step "
                "from docs/guide/bedrock-and-vertex.md",
                code="cloud-login-failed",
            ) from None
        self._project = variables.project_in(os.environ) or own_project or ""
        if not self._project:
            raise CannotJudge(
                f"the agent `{agent}` needs a Google Cloud project, and none is set",
                f"set {variables.project[0]} to the project's id",
                code="variable-not-set",
            )

    def url_for(self, method: str, path: str) -> str | None:
        """The project and the region are always ours, whichever ones the request names."""
        path, _, query = path.partition("?")
        found = _MODEL_CALL.fullmatch(unquote(path))
        if method != "POST" or not found:
            return None
        # Claude Code takes the API's version to be part of the base URL. Gemini CLI adds it.
        version = found["version"] or ("" if self._base_url else "/v1")
        root = self._base_url or f"https://{_host(self.region)}"
        place = f"projects/{quote(self._project, safe=':')}/locations/{self.region}"
        streaming = "?alt=sse" if "alt=sse" in query.split("&") else ""
        return f"{root}{version}/{place}/publishers/{found['call']}{streaming}"

    def headers_for(self, request: httpx.Request, placeholder: str) -> dict[str, str]:
        try:
            return model_call_headers(request, "x-vertex-ai-") | self._login_headers()
        except _LOGIN_ERRORS as error:
            cause = f"cannot renew the Google Cloud login ({type(error).__name__})"
            raise LoginFailed(cause) from None

    def secrets(self) -> list[str]:
        return list(self._tokens)

    def _login_headers(self) -> dict[str, str]:
        headers: dict[str, str] = {}
        with self._lock:
            if not self._credentials.valid:
                self._credentials.refresh(Request())
                self._tokens.append(self._credentials.token)
            self._credentials.apply(headers)
        return headers


def _default_credentials() -> tuple[Any, str | None]:
    file = os.environ.get("GOOGLE_APPLICATION_CREDENTIALS")
    # People put the key itself there by mistake, and the library's error would quote it.
    if file and not os.path.exists(file):  # noqa: PTH110  Path.exists fails on a long name.
        raise ValueError("GOOGLE_APPLICATION_CREDENTIALS does not hold the path of a file")
    return google.auth.default(scopes=[_SCOPE])


def _host(region: str) -> str:
    if region == "global":
        return "aiplatform.googleapis.com"
    if region in ("us", "eu"):
        return f"aiplatform.{region}.rep.googleapis.com"
    return f"{region}-aiplatform.googleapis.com"
