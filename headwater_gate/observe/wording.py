"""The sentences that the text and the page share."""

from headwater_gate.base.text import pluralize
from headwater_gate.observe.findings import Findings, Rate, RuleFindings

NO_CONVERSATIONS = (
    "Found no saved conversation of Claude Code, Codex, Gemini CLI or OpenCode that started in "
    "this repository or one of its worktrees."
)
WHERE_TO_LOOK = (
    "Run this in the clone that you use with your agent, and check --since and --until. If the "
    "agent keeps its files elsewhere, set CLAUDE_CONFIG_DIR, CODEX_HOME, GEMINI_CLI_HOME or "
    "XDG_DATA_HOME as you do for the agent."
)
CAUTION = (
    "These conversations have no control arm, so they show what happened but not why. To find out "
    "whether a sentence causes the difference, use `headwater-gate run`."
)


def what_was_read(findings: Findings) -> str:
    if not findings.period:
        return NO_CONVERSATIONS
    first, last = findings.period
    agents = ", ".join(f"{kind} {count:,}" for kind, count in findings.conversations.most_common())
    period = f"on {first}" if first == last else f"from {first} to {last}"
    return f"Read {pluralize(findings.conversations.total(), 'conversation')} {period} ({agents})."


def headline(findings: Findings) -> str:
    if not findings.period:
        return WHERE_TO_LOOK
    if not findings.rules:
        return "There are no rules to check."
    rates = [rule.with_sentence for rule in findings.rules]
    total = Rate(sum(rate.obeyed for rate in rates), sum(rate.broken for rate in rates))
    if not total.judged:
        return "No rule applied to a conversation in which the agent had been told it."
    text = (
        f"Agents obeyed the rules that they had been told in {total.obeyed:,} of "
        f"{pluralize(total.judged, 'case')} ({total.share:.0%})."
    )
    if total.broken and len(rates) > 1:
        text += f" They broke the rule {findings.by_breaches[0].name} most often."
    return text


def not_checked(findings: Findings) -> str:
    if not findings.not_checked:
        return ""
    return f"Not checked, since only a run asks the judge: {', '.join(findings.not_checked)}."


def where_rules_come_from(findings: Findings) -> str:
    if not findings.rules_are_drafted:
        return ""
    if not findings.rules:
        return (
            "There is no probes/rules.yml, and no rule could be drafted from the instruction "
            "files. `headwater-gate rules draft` says how to write a first one."
        )
    return (
        "There is no probes/rules.yml, so these rules were drafted from the instruction files. "
        "To keep and edit them, run `headwater-gate rules draft --write`."
    )


def obedience(rule: RuleFindings) -> str:
    rate, before = rule.with_sentence, "` or `".join(rule.rule.condition.before)
    if rule.rule.condition.passes:
        return "Not checked: it runs a command on the agent's files, which a log does not hold."
    if rate.judged:
        unit = f"{pluralize(rate.judged, 'run')} of `{before}`"
        unit = unit if before else pluralize(rate.judged, "conversation")
        text = f"Obeyed in {rate.obeyed:,} of {unit} ({rate.share:.0%})."
    elif not any(one.was_told for one in rule.observed):
        text = "No conversation had this sentence among its instructions."
    else:
        text = "No conversation shows whether it was obeyed."
    if rule.unknown:
        text += f" The logs cannot settle {pluralize(rule.unknown, 'other case')}."
    return text


def before_the_sentence(rule: RuleFindings) -> str:
    if not rule.without_sentence.judged:
        return ""
    text = f"Where the agent did not have the sentence: {rule.without_sentence}."
    if rule.sentence.added:
        text += f" Commit {rule.sentence.added.id[:8]} added it on {rule.added_on}."
    return text


def cost(findings: Findings) -> str:
    if not findings.instructions_share:
        return ""
    share = findings.instructions_share
    amount = f"about {share:.0%}" if share >= 0.01 else "under 1%"
    return f"Carrying the instructions in every request took {amount} of all spend."
