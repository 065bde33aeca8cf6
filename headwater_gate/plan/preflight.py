"""What would make a run's answer empty or misleading. Each text starts with its stable name."""

import os
import posixpath
import re
import shutil
from collections.abc import Iterator, Mapping
from fractions import Fraction

from headwater_gate.agents.interface import Agent
from headwater_gate.agents.registry import cli_of
from headwater_gate.base.git import SYMLINK
from headwater_gate.grade.grader import grade_transcript
from headwater_gate.grade.probe_types import f1, plain_answer
from headwater_gate.grade.verdicts import abbreviate
from headwater_gate.models.config import ASSUMED_PRICE, PRESENT, AgentSettings, Arm
from headwater_gate.models.probe import Probe
from headwater_gate.models.transcript import Transcript
from headwater_gate.plan.workspace_preview import PreviewsByArm

# Words in an MCP server's settings that betray the kind of finder it offers.
_FINDER_TOOLS = {
    "syntax-tree": "ast.?grep|tree.?sitter|semgrep|comby",
    "text-search": "ripgrep|zoekt|sourcegraph",
    "import-graph": "lsp|language.?server|serena|scip|sourcegraph|code.?graph",
}
_LITTLE_WORDS = frozenset({"a", "i", "all", "both", "false", "no", "none", "one", "true", "yes"})
_FAULTS_OF_A_PROBE = ("no-test-named", "not-an-identifier", "no-wrong-answer", "no-consensus")


def why_not_comparable(probe: Probe, previews: PreviewsByArm, arm: str) -> str | None:
    """Why this probe says nothing about `present` against the arm."""
    present, other = previews[PRESENT], previews[arm]
    if not present.differing_files(other) and not present.differs_beyond_files(other):
        return "both arms give it the same workspace"
    if probe.expect.form in ("opened", "not_opened", "located"):
        paths = getattr(probe.expect, "paths", ())
        if gone := present.files_at(*paths) ^ other.files_at(*paths):
            return f"only one of the arms has {abbreviate(gone)}"
    return None


def probe_errors(
    probe: Probe, previews: PreviewsByArm, agents: Mapping[str, Agent]
) -> Iterator[str]:
    for prompt in probe.prompts:
        if told := _given_away(probe, prompt):
            yield f"answer-in-prompt: the prompt of {probe.id} names {abbreviate(told)}; reword it"
    if probe.expect.form != "opened" and probe.expect.form != "not_opened":
        return
    named = probe.expect.paths
    paths = {path for preview in previews.values() for path in preview.files_at(*named)}
    if unknown := [
        n for n in named if not any(preview.files_at(n) for preview in previews.values())
    ]:
        yield f"no-such-path: {probe.id} names {abbreviate(unknown)}, which no arm has; correct it"
    files = ((name, preview.file(name)) for name in named for preview in previews.values())
    if links := {name for name, file in files if file and file.mode == SYMLINK}:
        yield f"path-is-link: {probe.id} names the link {abbreviate(links)}; name its target"
    for name, agent in agents.items():
        if loaded := {
            p for preview in previews.values() for p in preview.loaded_unasked(agent) & paths
        }:
            yield (
                f"loaded-unasked: {name} loads {abbreviate(loaded)} without a call, so {probe.id} "
                "cannot see it read; expect a document that it links to"
            )


def _given_away(probe: Probe, prompt: str) -> list[str]:
    def named(word: str) -> bool:
        return bool(re.search(rf"(?<![\w-]){re.escape(word)}(?![\w-])", prompt, re.IGNORECASE))

    expect = probe.expect
    match expect.form:
        case "opened" | "not_opened":
            return [path for path in expect.paths if any(map(named, _telling_names(path)))]
        case "cited":
            return list(filter(named, expect.identifiers))
        case "answered":
            told = {plain_answer(answer) for answer in expect.answers if named(answer)}
            if not told <= set(map(plain_answer, expect.expected)):
                return []
            # In "with no review", the word is part of a sentence and offers no answer.
            alone = (w for w in told if re.search(rf"(?i)\b{re.escape(w)}\b(?! +\w)", prompt))
            return [*(told - _LITTLE_WORDS), *_LITTLE_WORDS.intersection(alone)]
        case "located":
            listed = list(filter(named, expect.paths))
            return listed if f1(listed, expect.paths) >= Fraction(str(expect.min_f1)) else []
    return []


def _telling_names(path: str) -> list[str]:
    """A name without an ending, such as `docs` or `install`, is also an ordinary word."""
    name = posixpath.basename(path)
    if "." in name or "/" in path:
        return [name if "." in name else path]
    return [f"{path}/", f"`{path}`"]


def agent_errors(name: str, settings: AgentSettings, arms: Mapping[str, Arm]) -> Iterator[str]:
    for arm in arms.values():
        if cli := cli_of(settings):
            reasons = cli.cannot_honour(settings, arm)
            if settings.max_turns and cli.endpoint(settings, os.environ).direct_hosts:
                reasons.append("turns cannot be counted with this login; remove `max_turns`")
        else:
            given = settings.model_dump() | arm.model_dump()
            unusable = ("effort", "max_turns", "base_url", "web_search", "deny_tools", "mcp")
            reasons = [
                f"`{key}` cannot reach a command; remove it" for key in unusable if given[key]
            ]
        yield from (f"cannot-honour: {name}: {reason}" for reason in reasons)


def agent_warnings(name: str, settings: AgentSettings) -> Iterator[str]:
    if settings.env:
        yield f"secret-inside: {name} and its commands can read {', '.join(settings.env)}"
    if settings.web_search:
        yield f"web-search: {name} may search the web, where it can find the fix"
    if settings.kind == "opencode" and not shutil.which("rg"):
        yield f"no-ripgrep: every search by {name} will fail, in all arms; install ripgrep"
    if not (cli := cli_of(settings)):
        return
    endpoint = cli.endpoint(settings, os.environ)
    if endpoint.direct_hosts:
        yield (
            f"secret-inside: {name} logs in by itself, so its commands can read "
            f"{endpoint.key_variable} and reach {', '.join(endpoint.direct_hosts)}, where the fix "
            "may be; only the caps on time and loops hold"
        )
    elif not settings.price and "cost" not in cli.OWN_CAPS:
        price = ", ".join(f"${usd:g} {kind}" for kind, usd in ASSUMED_PRICE.items())
        yield (
            f"no-price: {name} has no `price`, so its cost may be unknown, and its cap assumes "
            f"{price} for a million tokens"
        )


def loading_warnings(name: str, agent: Agent, previews: PreviewsByArm) -> Iterator[str]:
    for arm, preview in previews.items():
        always, limit = preview.always_loaded(agent), preview.loading(agent).max_bytes
        if stray := [path for path in preview.loading(agent).always if path not in preview.laid]:
            yield (
                f"outside-corpus: {name} loads {abbreviate(stray)} in every arm; "
                "to measure it, list it "
                "in `corpus` and remove any `!` pattern that leaves it out"
            )
        if limit and sum(len(preview.text(path).encode()) for path in always) > limit:
            yield f"cut-short: {name} loads only {limit:,} bytes of {abbreviate(always)} in {arm}"
        present = previews.get(PRESENT, preview)
        if not present.differs_beyond_files(preview) and (
            differing := present.differing_files(preview)
        ):
            obeyed = {p for s in (present, preview) for p in s.loading(agent).settings}
            if not differing & (
                obeyed | present.loaded_unasked(agent) | preview.loaded_unasked(agent)
            ):
                yield (
                    f"not-loaded: present and {arm} differ only in {abbreviate(differing)}, "
                    f"which {name} "
                    "does not load by itself; `headwater-gate audit` says what it loads"
                )


def probe_warnings(probe: Probe, arms: Mapping[str, Arm]) -> Iterator[str]:
    if (verdict := grade_transcript(Transcript(), probe)).code in _FAULTS_OF_A_PROBE:
        yield f"never-graded: every trial of {probe.id} will be refused: {verdict.reason}"
    for finder in probe.expect.finders if probe.expect.form == "located" else ():
        tool = re.compile(_FINDER_TOOLS.get(finder, re.escape(finder)), re.IGNORECASE)
        for name, arm in arms.items():
            if any(tool.search(f"{key} {server}") for key, server in arm.mcp.items()):
                yield f"finder-in-arm: {name} is given a {finder} tool, the kind that made the key"
