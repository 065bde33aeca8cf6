"""What `rules draft` prints."""

import textwrap
from collections import Counter
from collections.abc import Iterator

from headwater_gate.base.text import pluralize
from headwater_gate.draft.rules import Draft
from headwater_gate.probe_files.layout import RULES_FILE
from headwater_gate.probe_files.yaml_text import dump_yaml

_MOST_SENTENCES = 40
_WIDTH = 120


def draft_lines(draft: Draft, written_to: str | None) -> Iterator[str]:
    """Yield the rules as they would stand in rules.yml, and then the sentences that gave none."""
    for name, rule in draft.rules.items():
        yield f"# {draft.places[name]}"
        yield dump_yaml({name: rule.model_dump(exclude_defaults=True)})
    if draft.unchecked:
        yield f"No rule could be drafted for {pluralize(len(draft.unchecked), 'sentence')}:"
        for file, (text, line) in draft.unchecked[:_MOST_SENTENCES]:
            yield textwrap.indent(textwrap.shorten(f"{file}:{line}: {text}", _WIDTH), "  ")
        if rest := Counter(file for file, _ in draft.unchecked[_MOST_SENTENCES:]):
            yield f"  and {rest.total():,} more in {pluralize(len(rest), 'file')}; --json lists all"
        yield "docs/guide/rules.md has a prompt with which your own agent can write more rules.\n"
    count = pluralize(len(draft.rules), "rule")
    if not draft.rules:
        yield "Drafted no new rules."
    elif written_to:
        yield f"Added {count} to {written_to}. Read them, and delete any that is not what you mean."
    else:
        yield f"Drafted {count}. To add them to {RULES_FILE}, run this again with --write."
