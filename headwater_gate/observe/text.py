"""The findings as text for a terminal."""

from headwater_gate.base.text import one_line, pluralize
from headwater_gate.observe import wording
from headwater_gate.observe.findings import BREACHES_SHOWN, Findings, RuleFindings

_MOST_DOCUMENTS = 20


def text(findings: Findings) -> str:
    paragraphs = [[wording.what_was_read(findings), wording.headline(findings)]]
    if findings.period:
        paragraphs += [_rule(rule) for rule in findings.by_breaches]
        paragraphs.append([wording.not_checked(findings)])
        paragraphs += [_documents(findings), [wording.cost(findings)]]
    paragraphs.append(_skipped(findings))
    if findings.period:
        paragraphs.append([wording.where_rules_come_from(findings)])
    if findings.period and findings.rules:
        paragraphs.append([wording.CAUTION])
    joined = ["\n".join(filter(str.strip, lines)) for lines in paragraphs]
    return "\n\n".join(filter(None, joined))


def _rule(rule: RuleFindings) -> list[str]:
    place = f" ({rule.sentence.place})" if rule.sentence.place else ""
    lines = [
        one_line(rule.name + place),
        f'  "{one_line(rule.rule.says)}"' if rule.rule.says else "",
        f"  {wording.obedience(rule)}",
        f"  {wording.before_the_sentence(rule)}",
        "  Latest breaches:" if rule.breaches else "",
    ]
    for breach in rule.breaches[:BREACHES_SHOWN]:
        lines.append(f"    {breach.day}  {one_line(breach.result.evidence)}")
        lines.append(f"                {one_line(breach.resume)}")
    return lines


def _documents(findings: Findings) -> list[str]:
    if not findings.documents:
        return []
    ranked = sorted(findings.documents.items(), key=lambda pair: -pair[1])
    opened = sum(count > 0 for _, count in ranked)
    lines = [f"Linked documents and skills that agents opened, {opened} of {len(ranked)}:"]
    for path, count in ranked[:_MOST_DOCUMENTS]:
        how_often = pluralize(count, "conversation") if count else "never"
        lines.append(f"  {how_often:>18}  {one_line(path)}")
    if len(ranked) > _MOST_DOCUMENTS:
        lines.append(f"  --json and --html list the other {len(ranked) - _MOST_DOCUMENTS}.")
    return lines


def _skipped(findings: Findings) -> list[str]:
    if not findings.skipped:
        return []
    lines = [f"  {one_line(f'{file}: {reason}')}" for file, reason in findings.skipped]
    return [f"Skipped {pluralize(len(lines), 'file')}:", *lines]
