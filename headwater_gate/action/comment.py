"""Our comment on a pull request. A hidden marker in it remembers the results already paid for."""

import json
from contextlib import suppress
from importlib.metadata import version
from typing import Any, Literal, NamedTuple

from pydantic import Field

from headwater_gate.action.result import NO_VERDICT, ActionResult
from headwater_gate.action.runner import LONGEST_COMMENT, RE_RUN, cut, run_url
from headwater_gate.base.finding import Finding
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
    title: str = ""
    only_costs_more: bool = False
    sections: tuple[str, ...] = ()
    findings: tuple[Finding, ...] = ()
    """Only the newest result keeps these two, so that the marker leaves room for the comment."""


class StoredResults(Record):
    """The content of the marker."""

    format: Literal[1] = 1
    results: dict[str, PaidResult] = Field(default_factory=dict)
    """By `result_key`, oldest first."""
    shown: str | None = None
    """The key of the result whose full report the comment holds."""


def result_key(plan: Plan) -> str:
    """Digest everything that a result depends on, except the base commit.

    The base moves with every merge, and that alone is no reason to pay again. Nor is a rule that
    arrives with the change, since it does not judge that change.
    """
    content: dict[str, Any] = plan.without_descriptions() | {"base": None, "left_out": None}
    for probe in content["probes"].values():
        if probe["base"] == plan.base:
            probe["base"] = None
    judging = [name for name in plan.rules if name not in plan.new_rules]
    content["new_rules"] = None
    content["rules"] = {name: content["rules"][name] for name in judging}
    content["inapplicable_rules"] = {
        probe: sorted(plan.inapplicable_rules.get(probe, {}).keys() & judging)
        for probe in plan.probes
    }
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
            with suppress(ValueError):
                self._stored = StoredResults.model_validate(json.loads(marker))
                self._stored_report = rest.partition(f"\n{_BEFORE_REPORT}")[2]

    def recall(self, key: str) -> ActionResult | None:
        """Return the result of an earlier run with this key, if there was one."""
        paid = self._stored.results.get(key)
        if not paid:
            return None
        reused = (
            f"This is from [an earlier run]({paid.url}) with the same instruction files, "
            "probes and rules. Nothing was spent this time."
        )
        result = ActionResult(
            paid.title or paid.decision,
            paid.exit_code,
            paid.decision,
            [paid.headline, *paid.sections, reused],
            findings=list(paid.findings),
            only_costs_more=paid.only_costs_more,
        )
        if paid.decision == NO_VERDICT:
            result.sections.append(RE_RUN)
        if self._stored.shown == key:
            self._key_to_show = key
            result.report = self._stored_report
        return result

    def remember(self, key: str, result: ActionResult) -> None:
        """Add a result to the marker that the next `post` writes."""
        results = {}
        for earlier_key, earlier in list(self._stored.results.items())[-(_MOST_RESULTS - 1) :]:
            results[earlier_key] = earlier._replace(sections=(), findings=())
        results[key] = PaidResult(
            decision=result.decision,
            exit_code=result.exit_code,
            headline=result.sections[0],
            url=run_url(),
            title=result.title,
            only_costs_more=result.only_costs_more,
            sections=tuple(result.sections[1:]),
            findings=tuple(result.findings),
        )
        self._stored = StoredResults(results=results)
        self._key_to_show = key

    def post(self, result: ActionResult) -> None:
        stored = self._stored.model_copy(update={"shown": self._key_to_show})
        # Evidence quotes the agent, whose `-->` would otherwise end the hidden marker.
        marker = json.dumps(stored.as_json(), separators=(",", ":")).replace(">", r"\u003e")
        body = _MARKER_START + marker + _MARKER_END + result.markdown.removesuffix(result.report)
        if result.report:
            body += _BEFORE_REPORT + result.report
        body = cut(body, LONGEST_COMMENT)
        self.comment = put_comment(self._github, self._number, self.comment, body)
