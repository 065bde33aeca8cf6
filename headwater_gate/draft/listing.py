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
_HOW_TO_START = f"""\
A draft needs a plain order, such as "Run `make test` before you finish." A list of commands gives
none, since it does not say that they must be run. Add such a sentence to your instruction files,
or write a first rule in {RULES_FILE} yourself, with your own command:

format: 1
rules:
  run-tests:
    version: 1
    must: {{ command: make test, after: last-edit }}"""


def draft_lines(draft: Draft, written_to: str | None, *, has_rules: bool) -> Iterator[str]:
    """Yield the rules as they would stand in rules.yml, and then the sentences that gave none."""
    for name, rule in draft.rules.items():
        yield f"# {draft.places[name]}"
        yield dump_yaml({name: rule.model_dump(exclude_defaults=True)})
    yield from _unchecked_lines(draft)
    count = pluralize(len(draft.rules), "rule")
    if written_to:
        yield f"Added {count} to {written_to}. Read them, and delete any that is not what you mean."
    elif draft.rules:
        yield f"Drafted {count}. To add them to {RULES_FILE}, run this again with --write."
    elif has_rules:
        yield "Drafted no new rules."
    else:
        yield f"Drafted no rules.\n{_HOW_TO_START}"


def _unchecked_lines(draft: Draft) -> Iterator[str]:
    sentences = draft.left_to_write
    if sentences:
        yield f"No rule could be drafted for {pluralize(len(sentences), 'sentence')}:"
        for file, (text, line) in sentences[:_MOST_SENTENCES]:
            yield textwrap.indent(textwrap.shorten(f"{file}:{line}: {text}", _WIDTH), "  ")
        if rest := Counter(file for file, _ in sentences[_MOST_SENTENCES:]):
            yield f"  and {rest.total():,} more in {pluralize(len(rest), 'file')}; --json lists all"
        yield "Your own agent can write more rules. The prompt for that is in headwater-gate's"
        yield "manual, in docs/guide/rules.md.\n"
    if others := len(draft.unchecked) - len(sentences):
        yield f"Passed over {pluralize(others, 'sentence')} in skills, slash commands or other"
        yield "files that your agent does not load for every task. --json lists them.\n"
