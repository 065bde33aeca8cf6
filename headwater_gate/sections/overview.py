"""The result of `sections`, as JSON and as text."""

import re
import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path

from headwater_gate.audit.checkout import Checkout
from headwater_gate.audit.texts import instruction_texts
from headwater_gate.base.git import Repo
from headwater_gate.base.text import pluralize
from headwater_gate.models.config import ABSENT
from headwater_gate.models.rules import judged_rules
from headwater_gate.probe_files.load import load_rules
from headwater_gate.report.tables import table
from headwater_gate.report.text import text_table
from headwater_gate.sections.findings import RunFinding, findings_by_rule, load_runs
from headwater_gate.sections.inventory import ListedSection, linked_documents, list_sections
from headwater_gate.sections.price import CarryingPrice, carrying_price

_COLUMNS = ["line", "section", "tokens", "share", "per 1,000 tasks", "rules"]
_LONGEST_HEADING = 50
_WIDTH = 100
# Bytes that could not be decoded stand as these characters.
_NOT_UTF8 = re.compile(r"[\udc80-\udcff]")


@dataclass(frozen=True)
class Overview:
    sections: list[ListedSection]
    linked: dict[str, int]
    price: CarryingPrice
    findings: dict[str, list[RunFinding]]
    has_runs: bool
    judged_rules: list[str]

    def as_json(self) -> dict[str, object]:
        return {
            "sections": [self._section_json(listed) for listed in self.sections],
            "linked": [{"file": path, "tokens": tokens} for path, tokens in self.linked.items()],
            "turns": self.price.turns,
        }

    def _section_json(self, listed: ListedSection) -> dict[str, object]:
        file, section, rules = listed
        usd = round(self.price.usd_per_task(section.tokens), 6)
        findings = [finding for name in rules for finding in self.findings[name]]
        return {
            "file": file.path,
            "heading": section.heading,
            "line": section.line,
            "tokens": section.tokens,
            "rules": rules,
            "not_checked": [name for name in rules if name in self.judged_rules],
            "name": f"{file.path}#{section.name}",
            "share": round(listed.share, 4),
            "loaded": "every_turn" if file.always_loaded_by else "on_demand",
            "loaded_by": file.always_loaded_by,
            "usd_per_task": usd if file.always_loaded_by else None,
            "findings": [finding._asdict() for finding in findings],
        }

    def lines(self) -> Iterator[str]:
        if not self.sections:
            yield "This repository has no instruction files. Write an AGENTS.md to begin with."
            return
        # The files that cost the most come last, where a terminal leaves them in view.
        in_order = sorted(self.sections, key=lambda listed: bool(listed.file.always_loaded_by))
        for file, group in groupby(in_order, key=lambda listed: listed.file):
            own = list(group)
            tokens = pluralize(sum(listed.section.tokens for listed in own), "token")
            agents = ", ".join(file.always_loaded_by)
            loaded = f"on every turn by {agents}" if agents else "on demand"
            rows = [row for listed in own for row in self._rows(listed)]
            yield (
                text_table(table(f"{file.path}: {tokens}, loaded {loaded}", _COLUMNS, rows)) + "\n"
            )
        for paragraph in self._closing_notes():
            yield textwrap.fill(paragraph, _WIDTH)

    def _rows(self, listed: ListedSection) -> Iterator[list[str]]:
        file, section, rules = listed
        cost = f"${1000 * self.price.usd_per_task(section.tokens):,.2f}"
        cells = [
            str(section.line),
            textwrap.shorten(section.name, _LONGEST_HEADING, placeholder="..."),
            f"{section.tokens:,}",
            f"{listed.share:.0%}",
            cost if file.always_loaded_by else "",
        ]
        for described in [self._described(name) for name in rules] or [""]:
            yield [*cells, described]
            cells = [""] * len(cells)

    def _described(self, rule: str) -> str:
        if rule in self.judged_rules:
            return f"{rule}: not checked (judged)"
        if not self.has_runs:
            return rule
        findings = self.findings[rule]
        texts = []
        for one in findings:
            agent = f" for {one.agent}" if len({f.agent for f in findings}) > 1 else ""
            control = "" if one.control == ABSENT else f" against {one.control}"
            texts.append(f"{one.finding.replace('_', ' ')}{agent}{control}")
        return f"{rule}: {'; '.join(texts) or 'not measured'}"

    def _closing_notes(self) -> Iterator[str]:
        for file in dict.fromkeys(listed.file for listed in self.sections):
            if _NOT_UTF8.search(file.text):
                yield f"{file.path} is not in UTF-8, so agents misread it too. Save it as UTF-8."
        if self.linked:
            yield (
                f"These files point to {pluralize(len(self.linked), 'other document')}, which an"
                f" agent reads only on demand ({sum(self.linked.values()):,} tokens)."
            )
        yield f"Tokens are estimated at four bytes each. {self.price.explanation}"
        if not any(listed.rules for listed in self.sections):
            yield "No section has a rule yet. `headwater-gate rules draft` proposes some."
        elif not self.has_runs:
            yield "To see which rules work, give a run's folder: `headwater-gate sections DIR`."


def build_overview(repo: Repo, run_folders: Sequence[Path]) -> Overview:
    checkout = Checkout(repo)
    gate, rules, runs = checkout.gate(), load_rules(repo.root), load_runs(run_folders)
    files = instruction_texts(checkout, gate)
    return Overview(
        sections=list_sections(files, rules),
        linked=linked_documents(checkout, files),
        price=carrying_price(gate, runs),
        findings=findings_by_rule(runs, rules),
        has_runs=bool(runs),
        judged_rules=list(judged_rules(rules)),
    )
