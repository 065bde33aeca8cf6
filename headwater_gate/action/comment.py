"""Our comment on a pull request. A hidden marker in it remembers the results already paid for."""

from contextlib import suppress
from importlib.metadata import version
from typing import Any, Literal, NamedTuple

from pydantic import Field, ValidationError

from headwater_gate.action.result import NO_VERDICT, ActionResult
from headwater_gate.action.runner import LONGEST_COMMENT, RE_RUN, cut, run_url
from headwater_gate.github.client import GitHub
from headwater_gate.github.comments import own_comment, put_comment
from headwater_gate.models.record import Record, digest
from headwater_gate.models.trial import Plan

_MARKER_START, _MARKER_END = "<!-- headwater-gate ", " -->\n"
_BEFORE_REPORT = "<!-- headwater-gate report -->\n\n"
_MOST_RESULTS = 20


class PaidResult(NamedTuple):
    decision: str
    exit_code: int
    headline: str
    url: str


class StoredResults(Record):
    """The content of the marker."""

    format: Literal[1] = 1
    results: dict[str, PaidResult] = Field(default_factory=dict)
    """By `result_key`, oldest first."""
    shown: str | None = None
    """The key of the result whose full report the comment holds."""


def result_key(plan: Plan) -> str:
    """Digest everything that a result depends on, except the base commit.

    The base moves with every merge, and that alone is no reason to pay again.
    """
    content: dict[str, Any] = plan.as_json() | {"base": None, "left_out": None}
    for probe in content["probes"].values():
        if probe["base"] == plan.base:
            probe["base"] = None
    return digest([version("headwater-gate"), content])


class CommentCache:
    """Reads the comment when it is created, and writes it on `post`."""

    def __init__(self, github: GitHub, number: int) -> None:
        self._github, self._number = github, number
        self.comment = own_comment(github, number, _MARKER_START)
        self._stored = StoredResults()
        self._stored_report = ""
        self._key_to_show: str | None = None
        if self.comment and not self.comment.tampered:
            marker, _, rest = self.comment.body.removeprefix(_MARKER_START).partition(_MARKER_END)
            with suppress(ValidationError):
                self._stored = StoredResults.model_validate_json(marker)
                self._stored_report = rest.partition(f"\n{_BEFORE_REPORT}")[2]

    def recall(self, key: str) -> ActionResult | None:
        """Return the result of an earlier run with this key, if there was one."""
        paid = self._stored.results.get(key)
        if not paid:
            return None
        reused = (
            f"This is from [an earlier run]({paid.url}) with the same instruction files and "
            "probes. Nothing was spent this time."
        )
        result = ActionResult(paid.decision, paid.exit_code, paid.decision, [paid.headline, reused])
        if paid.decision == NO_VERDICT:
            result.sections.append(RE_RUN)
        if self._stored.shown == key:
            self._key_to_show = key
            result.report = self._stored_report
        return result

    def remember(self, key: str, result: ActionResult) -> None:
        """Add a result to the marker that the next `post` writes."""
        paid = PaidResult(result.decision, result.exit_code, result.sections[0], run_url())
        newest = list(self._stored.results.items())[-(_MOST_RESULTS - 1) :]
        self._stored = StoredResults(results=dict(newest) | {key: paid})
        self._key_to_show = key

    def post(self, result: ActionResult) -> None:
        marker = self._stored.model_copy(update={"shown": self._key_to_show}).model_dump_json()
        body = _MARKER_START + marker + _MARKER_END + result.markdown.removesuffix(result.report)
        if result.report:
            body += _BEFORE_REPORT + result.report
        body = cut(body, LONGEST_COMMENT)
        self.comment = put_comment(self._github, self._number, self.comment, body)
