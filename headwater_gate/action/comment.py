"""A pull request's comment, which also remembers the results that are paid for."""

from contextlib import suppress
from importlib.metadata import version
from typing import Any, Literal, NamedTuple

from pydantic import Field, ValidationError

from headwater_gate.action.context import ActionResult
from headwater_gate.action.runner import LONGEST_COMMENT, RE_RUN, cut, run_url
from headwater_gate.github.client import GitHub
from headwater_gate.github.comments import own_comment, put_comment
from headwater_gate.models.record import Record, digest
from headwater_gate.models.trial import Plan

_OPENING, _CLOSING = "<!-- headwater-gate ", " -->\n"
_BEFORE_REPORT = "<!-- headwater-gate report -->\n\n"
_MOST_RESULTS = 20


class PaidResult(NamedTuple):
    decision: str
    exit_code: int
    headline: str
    url: str


class StoredResults(Record):
    format: Literal[1] = 1
    results: dict[str, PaidResult] = Field(default_factory=dict)
    """By `result_key`, oldest first."""
    shown: str | None = None
    """The one whose report the comment holds."""


def result_key(plan: Plan) -> str:
    """All that a result rests on, but for the base commit: that moves with every merge."""
    content: dict[str, Any] = plan.as_json() | {"base": None, "left_out": None}
    for probe in content["probes"].values():
        if probe["base"] == plan.base:
            probe["base"] = None
    return digest([version("headwater-gate"), content])


class CommentCache:
    def __init__(self, github: GitHub, number: int) -> None:
        self._github, self._number = github, number
        self.comment = own_comment(github, number, _OPENING)
        self._stored, self._report = StoredResults(), ""
        self._showing: str | None = None
        if self.comment and not self.comment.tampered:
            marker, _, rest = self.comment.body.removeprefix(_OPENING).partition(_CLOSING)
            with suppress(ValidationError):
                self._stored = StoredResults.model_validate_json(marker)
                self._report = rest.partition(f"\n{_BEFORE_REPORT}")[2]

    def recall(self, key: str) -> ActionResult | None:
        if not (paid := self._stored.results.get(key)):
            return None
        note = f"The same corpus and shelf were measured in [an earlier run]({paid.url})."
        sections = [paid.headline, f"{note} Nothing was spent this time."]
        if paid.decision == "no_verdict":
            sections.append(RE_RUN)
        result = ActionResult(paid.decision, paid.exit_code, paid.decision, sections)
        if self._stored.shown == key:
            self._showing, result.report = key, self._report
        return result

    def remember(self, key: str, result: ActionResult) -> None:
        paid = PaidResult(result.decision, result.exit_code, result.sections[0], run_url())
        kept = list(self._stored.results.items())[1 - _MOST_RESULTS :]
        self._stored, self._showing = StoredResults(results=dict(kept) | {key: paid}), key

    def post(self, result: ActionResult) -> None:
        marker = self._stored.model_copy(update={"shown": self._showing}).model_dump_json()
        words = result.markdown.removesuffix(result.report)
        report = result.report and f"{_BEFORE_REPORT}{result.report}"
        body = cut(f"{_OPENING}{marker}{_CLOSING}{words}{report}", LONGEST_COMMENT)
        self.comment = put_comment(self._github, self._number, self.comment, body)
