"""Plan the judge's part in a run, and check that it may judge the agents under test."""

import os
import re
from collections.abc import Iterator

from headwater_gate.agents.registry import cli_of
from headwater_gate.models.config import AgentSettings, Arm, GateConfig
from headwater_gate.models.judge_plan import EXAMPLE_REPETITIONS, JudgePlan
from headwater_gate.models.rules import Rule
from headwater_gate.models.trial import Plan
from headwater_gate.plan import preflight
from headwater_gate.plan.problems import PlanProblem

QUESTION_USD = 0.5
QUESTION_SECONDS = 300

# docs/reference/judged-rules.md lists these for users.
_FAMILIES = {
    "Claude": r"claude|sonnet|opus|opusplan|haiku",
    "GPT": r"gpt|chatgpt|codex|^o\d",
    "Gemini": r"gemini|gemma",
    "Grok": r"grok",
    "DeepSeek": r"deepseek",
    "Qwen": r"qwen|qwq",
    "Llama": r"llama|codellama",
    "Mistral": r"mistral|mixtral|codestral|devstral|magistral",
    "Kimi": r"kimi",
    "GLM": r"glm",
    "MiniMax": r"minimax",
    "Nova": r"nova",
    "Phi": r"phi",
}
_DEFAULT_MODELS = {"claude": "claude", "codex": "gpt", "gemini": "gemini"}
_GEMINI_ALIASES = ("auto", "pro", "flash", "flash-lite")


def plan_judge(gate: GateConfig, plan: Plan, rules: dict[str, Rule]) -> JudgePlan:
    paid = [assignment for assignment in plan.cells if plan.agents[assignment.agent]]
    if not (rules and gate.judge and paid):
        return JudgePlan(rules, gate.judge)
    settings = gate.agents[gate.judge]
    limits: dict[str, object] = {"timeout": min(settings.timeout, QUESTION_SECONDS)}
    if cli_of(settings):
        limits |= {"max_turns": 1, "web_search": False}
    trials = plan.repetitions * sum(len(assignment.arms) for assignment in paid)
    examples = sum(len(rule.examples.breaks + rule.examples.obeys) for rule in rules.values())
    return JudgePlan(
        rules,
        gate.judge,
        settings.model_copy(update=limits),
        # A tier of commands may have no trial limit above 0, and a CLI must have one.
        question_usd=min(plan.trial_usd or QUESTION_USD, QUESTION_USD),
        questions=EXAMPLE_REPETITIONS * examples + len(rules) * trials,
    )


def model_families(settings: AgentSettings) -> set[str]:
    """Return the families that the model's name shows. A distilled model has two."""
    # What stands before a slash is the provider, which may serve anyone's models.
    model = (settings.model or "").lower().rpartition("/")[2]
    is_alias = settings.kind == "gemini" and model in _GEMINI_ALIASES
    # On a cloud, a CLI gets only its maker's models, and an ARN does not show the model's name.
    if not model or is_alias or settings.provider:
        model = _DEFAULT_MODELS.get(settings.kind, "")
    return {
        family
        for family, names in _FAMILIES.items()
        if re.search(rf"(?<![a-z])(?:{names})(?![a-z])", model)
    }


def _tested_agents(plan: Plan) -> dict[str, AgentSettings]:
    return {name: settings for name, settings in plan.agents.items() if settings}


def judge_errors(judge: JudgePlan, plan: Plan) -> Iterator[PlanProblem]:
    if not (judge.name and judge.settings):
        return
    for name, settings in _tested_agents(plan).items():
        shared = model_families(settings) & model_families(judge.settings)
        if shared or name == judge.name:
            family = f"the {min(shared)}" if shared else "one"
            yield PlanProblem(
                "same-family",
                f"The judge {judge.name} and the agent {name} are both of {family} family, and "
                "models favour their own family's work. Choose a `judge` of another family.",
            )
    cli = cli_of(judge.settings)
    if cli and cli.endpoint(judge.settings, os.environ).direct_hosts:
        yield PlanProblem(
            "cannot-honour",
            f"The judge {judge.name} logs in by itself, so its tools cannot be taken away. Give "
            "it a `base_url`, or choose another `judge`.",
        )
    else:
        yield from preflight.agent_errors(judge.name, judge.settings, {"judge": Arm()})


def judge_warnings(judge: JudgePlan, plan: Plan) -> Iterator[PlanProblem]:
    if not (judge.name and judge.settings):
        return
    for warning in preflight.agent_warnings(judge.name, judge.settings):
        if warning.code == "no-price":
            yield warning
    for name, settings in {judge.name: judge.settings, **_tested_agents(plan)}.items():
        if not model_families(settings):
            yield PlanProblem(
                "unknown-family",
                f"The model family of {name} cannot be told, so the judge may be grading its own "
                "family's work. Set its `model` to a name that shows the family.",
            )
    needed = round(plan.projected_usd + judge.reserved_usd, 6)
    if needed > plan.budget_usd:
        yield PlanProblem(
            "judge-over-budget",
            f"At their limits, the trials and the judge come to ${needed:.2f}, and the run budget "
            f"is ${plan.budget_usd:.2f}. The trials come first, so opinions may be missing. To be "
            "sure of them, raise `budget_usd`.",
        )
