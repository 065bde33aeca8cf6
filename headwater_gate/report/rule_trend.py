"""What a new model changes about the rules, between two campaigns of the ledger."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

from headwater_gate.compare.fisher import fisher_tails
from headwater_gate.compare.pairs import ALPHA
from headwater_gate.store.ledger import RuleSummary, Tally

# Two campaigns seldom run the very same probes, which alone can move a rule's rate a little.
SMALLEST_FALL = 0.25

RuleChangeName = Literal["no_longer_needed", "needed_again", "obeyed_less"]


@dataclass(frozen=True)
class RuleChange:
    rule: str
    change: RuleChangeName
    before: Tally
    after: Tally
    """Of the arm that shows it: `present` for `obeyed_less`, and otherwise `absent`."""

    def __str__(self) -> str:
        counts = f"{self.after.passed}/{self.after.graded}"
        counts += f", before {self.before.passed}/{self.before.graded}"
        if self.change == "obeyed_less":
            return f"the new model obeys the rule {self.rule} less ({counts}): reword or enforce it"
        if self.change == "needed_again":
            return (
                f"the new model needs the rule {self.rule} (obeyed without it: {counts}): keep it"
            )
        return f"the new model no longer needs the rule {self.rule} (obeyed without it: {counts})"


def changes_with_a_new_model(
    before: Mapping[str, RuleSummary], after: Mapping[str, RuleSummary], same_instructions: bool
) -> list[RuleChange]:
    """Compare the rules that are still graded the same way.

    If the instruction files changed too, only the arm without them isolates the model.
    """
    shared = [
        name for name in after if name in before and before[name].version == after[name].version
    ]
    changes = []
    for name in shared:
        old, new = before[name], after[name]
        if same_instructions and _fell(old.present, new.present, len(shared)):
            changes.append(RuleChange(name, "obeyed_less", old.present, new.present))
        elif old.finding in ("works", "ignored") and new.finding == "not_needed":
            changes.append(RuleChange(name, "no_longer_needed", old.absent, new.absent))
        elif old.finding == "not_needed" and new.finding == "works":
            changes.append(RuleChange(name, "needed_again", old.absent, new.absent))
    return changes


def _fell(old: Tally, new: Tally, rules: int) -> bool:
    if not (old.graded and new.graded):
        return False
    if old.passed / old.graded - new.passed / new.graded < SMALLEST_FALL:
        return False
    chance_of_so_few, _ = fisher_tails([(old, new)])
    return chance_of_so_few * rules <= ALPHA
