"""Find what would make a run's result empty or misleading, before any money is spent."""

import os
import re
import shutil
from collections.abc import Iterator, Mapping

from headwater_gate.agents.interface import Agent
from headwater_gate.agents.registry import cli_of
from headwater_gate.base.git import SYMLINK
from headwater_gate.base.text import pluralize
from headwater_gate.grade.grader import grade_transcript
from headwater_gate.grade.verdicts import GRADER_VERSION, abbreviate
from headwater_gate.models.config import ASSUMED_PRICE, PRESENT, AgentSettings, Arm, GateConfig
from headwater_gate.models.probe import Probe
from headwater_gate.models.transcript import Transcript
from headwater_gate.models.trial import Plan
from headwater_gate.plan.problems import PlanProblem
from headwater_gate.plan.prompt_hints import answers_in_prompt
from headwater_gate.plan.workspace_preview import PreviewsByArm, WorkspacePreview
from headwater_gate.probe_files.layout import GATE_FILE

# For each way of finding a probe's expected files, the MCP servers that offer the same search.
_FINDER_TOOLS = {
    "syntax-tree": "ast.?grep|tree.?sitter|semgrep|comby",
    "text-search": "ripgrep|zoekt|sourcegraph",
    "import-graph": "lsp|language.?server|serena|scip|sourcegraph|code.?graph",
}
# The grader gives these codes to every trial of a probe, whatever the agent did.
_UNGRADABLE_PROBE_CODES = ("no-test-named", "not-an-identifier", "no-wrong-answer", "no-consensus")
_CLI_ONLY_KEYS = ("effort", "max_turns", "base_url", "web_search", "deny_tools", "mcp")
_REASONS_SHOWN = 3


def plan_errors(
    plan: Plan, gate: GateConfig, given_away: set[str], out_of_reach: set[str]
) -> Iterator[PlanProblem]:
    """Check the plan as a whole.

    `given_away` names the arms that lost a probe to a known fix, and `out_of_reach` those that lost
    one because its task lies outside the folders that the change is about.
    """
    if gate.grader != GRADER_VERSION:
        yield PlanProblem(
            "other-grader",
            f"{GATE_FILE} asks for version {gate.grader} of the grader, but this release has "
            f"version {GRADER_VERSION}. Run `headwater-gate guard --all` to see what to do.",
        )
    yield from _arm_errors(plan, given_away, out_of_reach)
    if not plan.cells:
        reasons = "".join(f" {reason}." for reason in plan.left_out[:_REASONS_SHOWN])
        yield PlanProblem(
            "nothing-to-run",
            f"This tier has no probe to run.{reasons} Check your probes with "
            "`headwater-gate list`, or make some with `headwater-gate mine`.",
        )
    yield from _budget_errors(plan, gate)


def _arm_errors(plan: Plan, given_away: set[str], out_of_reach: set[str]) -> Iterator[PlanProblem]:
    if PRESENT not in plan.arms:
        if len(plan.arms) > 1:
            yield PlanProblem(
                "no-treatment",
                "Every arm is compared with `present`, which this tier does not have. "
                "Add it to the tier's `arms`.",
            )
        return
    for arm in plan.arms:
        if arm == PRESENT:
            continue
        has_probes = any(arm in assignment.arms for assignment in plan.cells)
        if arm in given_away and not has_probes:
            yield PlanProblem(
                "fix-given-away",
                f"No probe is left to compare present with {arm}, because the instruction files "
                "give the real fixes away. Take the fixes out of those files, or mine probes from "
                "changes that they do not describe.",
            )
        elif arm in out_of_reach and not has_probes:
            yield PlanProblem(
                "out-of-reach",
                "The change is only to nested instruction files, and no probe works under their "
                "folders. To measure it, mine or write a probe there.",
            )
        elif plan.arms[arm] == plan.arms[PRESENT] or (plan.left_out and not has_probes):
            files = pluralize(len(plan.arms[PRESENT].files), "instruction file")
            yield PlanProblem(
                "identical-arms",
                f"The arms present and {arm} are identical for every probe that could compare "
                f"them. The working tree has {files}. Check that `corpus` in {GATE_FILE} lists "
                f"your instruction files, or take {arm} out of the tier.",
            )


def _budget_errors(plan: Plan, gate: GateConfig) -> Iterator[PlanProblem]:
    tier = gate.tiers[plan.tier]
    if any(plan.agents.values()) and None in (tier.trial_usd, tier.budget_usd):
        yield PlanProblem(
            "no-ceiling",
            f"The tier `{plan.tier}` does not limit what it may spend. Set both `trial_usd` (for "
            "one trial) and `budget_usd` (for the whole run).",
        )
    elif any(map(cli_of, plan.agents.values())) and not plan.trial_usd:
        yield PlanProblem(
            "no-ceiling", "`trial_usd` is 0, but this tier calls a model. Set it above 0."
        )
    elif plan.projected_usd > plan.budget_usd:
        yield PlanProblem(
            "over-ceiling",
            f"{plan.trials} trials at ${plan.trial_usd:.2f} come to ${plan.projected_usd:.2f}, "
            f"which is over the run budget of ${plan.budget_usd:.2f}. Lower `repetitions` or "
            "`max_probes`, or raise `budget_usd`.",
        )


def why_not_comparable(probe: Probe, previews: PreviewsByArm, arm: str) -> str | None:
    """Say why the probe cannot compare `present` with the arm, or return None if it can.

    The reason becomes part of the plan. Rewording it would keep stored runs from resuming.
    """
    present, other = previews[PRESENT], previews[arm]
    if not present.differing_files(other) and not present.differs_beyond_files(other):
        return "both arms give it the same workspace"
    if probe.expect.form in ("opened", "not_opened", "located"):
        paths = getattr(probe.expect, "paths", ())
        if in_one_arm := present.files_at(*paths) ^ other.files_at(*paths):
            return f"only one of the arms has {abbreviate(in_one_arm)}"
    return None


def probe_errors(
    probe: Probe, previews: PreviewsByArm, agents: Mapping[str, Agent]
) -> Iterator[PlanProblem]:
    """Find the reasons why this probe could not show anything."""
    for prompt in probe.prompts:
        if answers := answers_in_prompt(probe, prompt):
            yield PlanProblem(
                "answer-in-prompt",
                f"The prompt of {probe.id} names {abbreviate(answers)}, which is what the probe "
                "checks for. Reword the prompt.",
            )
    if probe.expect.form == "opened" or probe.expect.form == "not_opened":
        yield from _path_errors(probe.id, probe.expect.paths, previews, agents)


def _path_errors(
    probe_id: str, names: tuple[str, ...], previews: PreviewsByArm, agents: Mapping[str, Agent]
) -> Iterator[PlanProblem]:
    """Check that a log could show the agent reading the files or folders that a probe names."""
    files, unknown, links = set[str](), set(names), set[str]()
    for preview in previews.values():
        for name in names:
            if found := preview.files_at(name):
                files |= found
                unknown.discard(name)
            file = preview.file(name)
            if file and file.mode == SYMLINK:
                links.add(name)
    if unknown:
        yield PlanProblem(
            "no-such-path",
            f"{probe_id} names {abbreviate(unknown)}, which no arm has. Correct its `paths`.",
        )
    if links:
        yield PlanProblem(
            "path-is-link",
            f"{probe_id} names the symbolic link {abbreviate(links)}. Name its target instead.",
        )
    for name, agent in agents.items():
        loaded = set[str]()
        for preview in previews.values():
            loaded |= preview.loaded_unasked(agent) & files
        if loaded:
            yield PlanProblem(
                "loaded-unasked",
                f"{name} loads {abbreviate(loaded)} by itself, so the log never shows the read "
                f"that {probe_id} checks for. Name a document that this file links to instead.",
            )


def probe_warnings(probe: Probe, arms: Mapping[str, Arm]) -> Iterator[PlanProblem]:
    verdict = grade_transcript(Transcript(), probe)
    if verdict.code in _UNGRADABLE_PROBE_CODES:
        yield PlanProblem(
            "never-graded",
            f"No trial of {probe.id} can be scored: {verdict.reason}. Correct the probe, or "
            "quarantine it.",
        )
    if probe.expect.form != "located":
        return
    for finder in probe.expect.finders:
        tool = re.compile(_FINDER_TOOLS.get(finder, re.escape(finder)), re.IGNORECASE)
        for name, arm in arms.items():
            if any(tool.search(f"{key} {server}") for key, server in arm.mcp.items()):
                yield PlanProblem(
                    "finder-in-arm",
                    f"The arm {name} has a {finder} tool. The same kind of search chose a probe's "
                    "expected files, which favours that arm. Confirm its result on other probes.",
                )


def log_warnings(probe: Probe, agents: Mapping[str, AgentSettings]) -> Iterator[PlanProblem]:
    without_log = [name for name, settings in agents.items() if not settings.log_kind]
    if without_log and probe.expect.form in ("opened", "not_opened"):
        yield PlanProblem(
            "no-log",
            f"{abbreviate(without_log)} has no `log`, so probes that check which files it read "
            "will not be scored. Set `log` to the CLI whose output the command prints.",
        )


def agent_errors(
    name: str, settings: AgentSettings, arms: Mapping[str, Arm]
) -> Iterator[PlanProblem]:
    """Find the settings that this agent would silently ignore."""
    for arm in arms.values():
        for reason in _unsupported_settings(settings, arm):
            yield PlanProblem("cannot-honour", f"{name}: {reason}")


def _unsupported_settings(settings: AgentSettings, arm: Arm) -> Iterator[str]:
    if cli := cli_of(settings):
        yield from cli.cannot_honour(settings, arm)
        if settings.max_turns and cli.endpoint(settings, os.environ).direct_hosts:
            yield "turns cannot be counted with this login. Remove `max_turns`."
        return
    given = settings.model_dump() | arm.model_dump()
    for key in _CLI_ONLY_KEYS:
        if given[key]:
            yield f"`{key}` has no effect on an agent of kind `command`. Remove it."


def agent_warnings(name: str, settings: AgentSettings) -> Iterator[PlanProblem]:
    if settings.env:
        yield PlanProblem(
            "secret-inside",
            f"{name} and the commands that it runs can read {', '.join(settings.env)}. "
            "Keep in `env` only what they may see.",
        )
    if settings.web_search:
        yield PlanProblem(
            "web-search",
            f"{name} may search the web, where it can find the real fix. Remove `web_search` "
            "unless the repository is private.",
        )
    if not (cli := cli_of(settings)):
        return
    if cli.NEEDS_RIPGREP and not shutil.which("rg"):
        yield PlanProblem(
            "no-ripgrep", f"`rg` is missing, so every search by {name} will fail. Install ripgrep."
        )
    endpoint = cli.endpoint(settings, os.environ)
    if endpoint.direct_hosts:
        yield PlanProblem(
            "secret-inside",
            f"{name} logs in by itself, so its commands can read {endpoint.key_variable} and "
            f"reach {', '.join(endpoint.direct_hosts)}, where the real fix may be. Only the trial "
            "limits on time and loops apply. Give that token as few rights as you can.",
        )
    elif not settings.price and "cost" not in cli.OWN_CAPS:
        price = ", ".join(f"${usd:g} {kind}" for kind, usd in ASSUMED_PRICE.items())
        yield PlanProblem(
            "no-price",
            f"{name} has no `price`, so its cost may be unknown, and its trial limit assumes "
            f"{price} for a million tokens. Set `price` to your model's rates.",
        )


def loading_warnings(name: str, agent: Agent, previews: PreviewsByArm) -> Iterator[PlanProblem]:
    """Warn where what the agent loads by itself is not what the arms are meant to measure."""
    for arm, preview in previews.items():
        loading, always = preview.auto_loaded_files(agent), preview.always_loaded(agent)
        if in_every_arm := [path for path in loading.always if path not in preview.arm_change]:
            yield PlanProblem(
                "outside-corpus",
                f"{name} loads {abbreviate(in_every_arm)} in every arm. To measure it, list it in "
                "`corpus` and remove any `!` pattern that leaves it out.",
            )
        size = sum(len(preview.text(path).encode()) for path in always)
        if loading.max_bytes and size > loading.max_bytes:
            yield PlanProblem(
                "cut-short",
                f"In {arm}, {name} loads only the first {loading.max_bytes:,} bytes of "
                f"{abbreviate(always)}. Shorten the text, or raise the CLI's limit.",
            )
        if unloaded := _unloaded_difference(agent, previews.get(PRESENT, preview), preview):
            yield PlanProblem(
                "not-loaded",
                f"The arms present and {arm} differ only in {abbreviate(unloaded)}, which {name} "
                "does not load by itself. Run `headwater-gate audit` to see what it loads.",
            )


def _unloaded_difference(
    agent: Agent, present: WorkspacePreview, other: WorkspacePreview
) -> set[str]:
    """Return the files in which two arms differ, if the agent is shown no difference at all."""
    if present.differs_beyond_files(other):
        return set()
    differing = present.differing_files(other)
    for preview in (present, other):
        loaded = preview.loaded_unasked(agent).union(preview.auto_loaded_files(agent).settings)
        if differing & loaded:
            return set()
    return differing
