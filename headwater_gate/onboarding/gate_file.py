"""The text of a first gate.yml."""

import json
import re
from collections.abc import Iterator

from headwater_gate.audit.discovery import SHIPPED, Discovery, literal
from headwater_gate.base.text import printable
from headwater_gate.compare.confirm import MOST_FRESH_PAIRS, MOST_SUSPECTS
from headwater_gate.grade.verdicts import GRADER_VERSION
from headwater_gate.models.config import CliKind, TestSettings
from headwater_gate.probe_files.schema import GATE_MODELINE

_MOST_CANDIDATES = 20
# Few real trials reach these limits (docs/reference/settings.md). Lower ones punish an agent that
# checks its work, since it is graded half done.
_TRIAL_USD = 6
_MAX_TURNS = 150
# A dated model gets retired, so these are aliases or the CLI's default where that is possible.
# OpenCode has neither, and Codex's other models call tools in a way that its log does not show.
_AGENTS: dict[CliKind, str] = {
    "claude": f"model: sonnet, max_turns: {_MAX_TURNS}",
    "codex": f"model: gpt-5.5, max_turns: {_MAX_TURNS}",
    "gemini": f"model: pro, max_turns: {_MAX_TURNS}",
    "copilot": "",
    "opencode": f"model: anthropic/claude-sonnet-5-5, max_turns: {_MAX_TURNS}",
}
_CONFIRMATION_TRIALS = 2 * MOST_SUSPECTS * MOST_FRESH_PAIRS


def gate_text(found: Discovery, tests: TestSettings, about_tests: str, kind: CliKind) -> str:
    smoke_arms = ["    arms: [present, absent]"] if found.files else []
    lines = [
        GATE_MODELINE,
        "format: 1",
        "version: 1 # raise it with `headwater-gate bump` when corpus, tests or checks change",
        f"grader: {GRADER_VERSION}",
        "",
        "# The files under test, as gitignore patterns. They are stripped from every start tree,",
        "# so keep the names that you do not use: older or later commits may.",
        "corpus:",
        *_instruction_files(found),
        "",
        "sandbox: bubblewrap # `none` runs without it, and leaves the answer in the agent's reach",
        "",
        *_tests(tests, about_tests),
        "",
        "agents:",
        _agent(kind),
        "",
        "# trial_usd caps one trial and budget_usd the run, which stops once the answer is known.",
        f"# Each budget covers max_probes x repetitions x 2 arms, and {_CONFIRMATION_TRIALS} "
        "trials to confirm suspects.",
        "# That is the worst case. Most trials cost far less, and `headwater-gate plan` gives the",
        "# likely price.",
        "tiers:",
        "  smoke: # free: the real fix must pass and doing nothing must fail",
        "    agents: [reference, noop]",
        *smoke_arms,
        "  pr: # did this change make the corpus worse? Needs --base",
        *_paid_tier(kind, "baseline, present", probes=8, repetitions=6),
        "  campaign: # does the corpus help at all?",
        *_paid_tier(kind, "present, absent", probes=20, repetitions=6),
    ]
    return "\n".join(lines) + "\n"


def scalar(text: str) -> str:
    """Text as YAML reads it back."""
    plain = re.fullmatch(r"[A-Za-z./][\w./*-]*", text, re.ASCII) and re.search(r"\.\D|/", text)
    return text if plain else json.dumps(text, ensure_ascii=not text.isprintable())


def _agent(kind: CliKind) -> str:
    settings = ", ".join(filter(None, [f"kind: {kind}", _AGENTS[kind]]))
    return f"  {kind}: {{{settings}}}"


def _instruction_files(found: Discovery) -> Iterator[str]:
    for pattern in found.patterns:
        why = f" # {SHIPPED}" if pattern.startswith("!") else ""
        yield f"  - {scalar(pattern)}{why}"
    for path, reason in sorted(found.left_out.items()):
        if reason != SHIPPED:
            yield f"  # Imported or linked, but left out since {reason}: {scalar(path)}"
    if found.candidates:
        yield "  # The corpus links to these. Add those that are written for agents:"
    for path in found.candidates[:_MOST_CANDIDATES]:
        yield f"  # - {scalar(literal(path))}"
    if rest := found.candidates[_MOST_CANDIDATES:]:
        yield f"  # ... and {len(rest)} more"


def _tests(tests: TestSettings, about_tests: str) -> Iterator[str]:
    yield f"tests: # {printable(' '.join(about_tests.split()))}"
    if tests.runner:
        yield f"  runner: {tests.runner}"
    if tests.directory and tests.directory != ".":
        yield f"  directory: {scalar(tests.directory)}"
    yield f"  timeout: {tests.timeout} # seconds for one run of the tests"


def _paid_tier(agent: str, arms: str, *, probes: int, repetitions: int) -> Iterator[str]:
    yield f"    agents: [{agent}]"
    yield f"    arms: [{arms}]"
    yield f"    max_probes: {probes}"
    yield f"    repetitions: {repetitions}"
    yield f"    trial_usd: {_TRIAL_USD}"
    yield f"    budget_usd: {(probes * repetitions * 2 + _CONFIRMATION_TRIALS) * _TRIAL_USD}"
