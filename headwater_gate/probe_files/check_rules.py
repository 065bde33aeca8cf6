"""Report the rules that load but cannot be trusted, each with its line in rules.yml."""

from collections.abc import Iterator, Mapping

from headwater_gate.base.finding import Finding
from headwater_gate.models.rules import Rule
from headwater_gate.obedience.examples import EXPECTED_RESULTS, is_too_slow, wrong_examples
from headwater_gate.obedience.steps import quote
from headwater_gate.probe_files.layout import RULE_PREFIX
from headwater_gate.probe_files.load import RulesSource

WRONG_EXAMPLE, SLOW_EXPRESSION = "wrong-example", "slow-expression"


def check_rules(rules: Mapping[str, Rule], source: RulesSource) -> list[Finding]:
    """Check the rules that are in force."""
    findings: list[Finding] = []
    for name, rule in rules.items():
        if not rule.quarantined:
            # Each example of a slow expression would use up the time limit again.
            slow = list(_slow_expressions(name, rule, source))
            findings += slow or _wrong_examples(name, rule, source)
    return findings


def _slow_expressions(name: str, rule: Rule, source: RulesSource) -> Iterator[Finding]:
    for key in ("when", "must", "never"):
        condition = getattr(rule, key)
        for expression in filter(is_too_slow, condition.added if condition else ()):
            line = source.line(name, key, "added", expression)
            message = f"rule {name}: {quote(expression)} takes too long on some lines"
            fix = "simplify it: do not repeat a group whose parts can match the same text"
            yield Finding(SLOW_EXPRESSION, source.path, line, message, fix)


def _wrong_examples(name: str, rule: Rule, source: RulesSource) -> Iterator[Finding]:
    for example in wrong_examples(rule):
        line = source.line(name, "examples", example.listed_under, example.text)
        fix = "write an example whose result does not depend on what happens when it runs"
        if example.graded.result in EXPECTED_RESULTS.values():
            fix = (
                "correct the rule or the example. "
                "If the example's new result is what you want, "
                f"run `headwater-gate bump {RULE_PREFIX}{name}`"
            )
        yield Finding(WRONG_EXAMPLE, source.path, line, f"rule {name}: {example}", fix)
