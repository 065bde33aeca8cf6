"""The judge's opinions, which every format shows apart from all else and marks as advice."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

from headwater_gate.models.config import PRESENT
from headwater_gate.models.opinions import JudgedRule, Opinion, Opinions
from headwater_gate.models.rules import Rule
from headwater_gate.models.trial import TrialKey
from headwater_gate.report.messages import shortened
from headwater_gate.store.runs import trial_name

TITLE = "Judged rules: a model's advice"
ADVICE = "These are a model's opinions. They play no part in any verdict, decision or exit code."
_LONGEST_QUESTION = 70
_LONGEST_QUOTE = 100
_LONGEST_REASON = 300


def as_not_checked(stored: Opinions | None, rules: Mapping[str, Rule]) -> Opinions | None:
    """List the judged rules of `--rules` in place of the run's own. What was spent stays."""
    if not rules and not stored:
        return None
    reason = "`--rules` asks no judge"
    listed = {name: JudgedRule.of(rule, "not_checked", reason) for name, rule in rules.items()}
    return Opinions(None, listed, {}, stored.charged_usd if stored else 0)


def opinions_json(opinions: Opinions) -> dict[str, Any]:
    trials = []
    for key, by_rule in opinions.trials.items():
        for rule, one in by_rule.items():
            said = {"opinion": one.result, "quote": one.quote, "reason": one.reason}
            trials.append({**key._asdict(), "rule": rule, **said})
    return {
        "advice": ADVICE,
        "judge": opinions.judge,
        "charged_usd": opinions.charged_usd,
        "rules": [{"rule": name, **rule.as_json()} for name, rule in opinions.rules.items()],
        "trials": trials,
    }


def columns_and_rows(opinions: Opinions) -> tuple[list[str], list[list[str]]]:
    """Make a row for each rule and agent, with a column for each arm."""
    arms = sorted({key.arm for key in opinions.trials}, key=lambda arm: (arm != PRESENT, arm))
    agents = sorted({key.agent for key in opinions.trials})
    rows = []
    for name, rule in opinions.rules.items():
        for agent in agents if rule.has_opinions and agents else [""]:
            own = {
                key: by_rule[name]
                for key, by_rule in opinions.trials.items()
                if key.agent == agent and name in by_rule
            }
            rates = [_rate([one for key, one in own.items() if key.arm == arm]) for arm in arms]
            question = shortened(rule.question, _LONGEST_QUESTION)
            rows.append([name, question, agent * (len(agents) > 1), *rates, _remark(rule, own)])
    return ["rule", "question", "agent", *arms, "remark"], rows


def caption(opinions: Opinions) -> str:
    if not any(rule.has_opinions for rule in opinions.rules.values()):
        return "A judged rule plays no part in any verdict, decision or exit code."
    return f"Each figure is how often {opinions.judge} thought that the rule was obeyed. {ADVICE}"


def _rate(opinions: list[Opinion]) -> str:
    if not opinions:
        return ""
    counts = Counter(one.result for one in opinions)
    judged = counts["obeyed"] + counts["broken"]
    parts = [f"{counts['obeyed']}/{judged}"] if judged else []
    if counts["unknown"]:
        parts.append(f"{counts['unknown']} unknown")
    return ", ".join(parts) or "did not apply"


def _remark(rule: JudgedRule, opinions: Mapping[TrialKey, Opinion]) -> str:
    """Say why opinions are missing, or else give one that a reader can check."""
    if rule.reason:
        return shortened(f"{rule.status.replace('_', ' ')}: {rule.reason}", _LONGEST_REASON)
    in_order = sorted(opinions.items(), key=lambda pair: pair[0].arm != PRESENT)
    for key, one in in_order:
        if one.result == "broken":
            return f"broken in {trial_name(key)}: {shortened(one.quote or '', _LONGEST_QUOTE)}"
    unknown = (
        f"{trial_name(key)}: {one.reason}" for key, one in in_order if one.result == "unknown"
    )
    return next(unknown, "")
