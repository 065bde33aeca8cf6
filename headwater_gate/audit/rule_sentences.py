"""Note the rules whose sentence is in no instruction file any more.

This never fails the audit: deleting a sentence may be the very change that its rule measures.
"""

from collections.abc import Iterable, Iterator

from headwater_gate.audit.checkout import Checkout
from headwater_gate.base.errors import BadInput
from headwater_gate.base.finding import Finding
from headwater_gate.base.sentences import find_quotation
from headwater_gate.probe_files.layout import RULE_PREFIX, RULES_FILE


def sentence_notes(checkout: Checkout, instruction_files: Iterable[str]) -> Iterator[Finding]:
    try:
        source = checkout.rules_source()
        rules = source.parse()
    except BadInput as error:
        message = f"the rules were not checked: {error.cause}"
        yield Finding("unreadable", error.file or RULES_FILE, error.line or 1, message, error.fix)
        return
    quoted = {name: rule.says for name, rule in rules.items() if rule.says and not rule.quarantined}
    if not quoted:
        return
    texts = {path: checkout.text(path) for path in instruction_files}
    for name, says in quoted.items():
        if not find_quotation(says, texts):
            message = f"rule {name} quotes a sentence that is in no instruction file"
            fix = (
                "if the sentence was reworded, update `says`. If it was dropped, run "
                f'`headwater-gate quarantine {RULE_PREFIX}{name} --reason "..."`'
            )
            yield Finding("sentence-gone", source.path, source.line(name, "says"), message, fix)
