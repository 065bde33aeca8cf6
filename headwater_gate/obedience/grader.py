"""Grade a transcript by rules. Trials and saved conversations both go through here.

Nobody is accused without evidence: where the transcript cannot show it, the result is `unknown`.
"""

from collections.abc import Mapping

from headwater_gate.models.rules import Obedience, Rule, RuleResult, checked_rules
from headwater_gate.models.transcript import Transcript
from headwater_gate.obedience.added_lines import LineSearch
from headwater_gate.obedience.evidence import NO_CHANGE, Evidence, Observation
from headwater_gate.obedience.inner_commands import with_inner_commands
from headwater_gate.obedience.project import ReadFile
from headwater_gate.obedience.timing import observe_in_time

_WORST_FIRST: tuple[Obedience, ...] = ("broken", "unknown", "obeyed", "not_applicable")
_NOT_SCORED = RuleResult("unknown", "an infrastructure error spoiled this trial")


class RuleGrader:
    """Holds the rules that are in force, with their expressions compiled."""

    def __init__(self, rules: Mapping[str, Rule]) -> None:
        self.rules = checked_rules(rules)
        self._searches: dict[str, LineSearch] = {}
        for rule in self.rules.values():
            expressions = rule.condition.added + (rule.when.added if rule.when else ())
            self._searches.update({text: LineSearch(text) for text in expressions})

    def grade(self, transcript: Transcript) -> dict[str, RuleResult]:
        """One result for each rule. A transcript obeys a rule if every occasion does."""
        occasions = self.grade_occasions(transcript)
        return {name: _worst(results) for name, results in occasions.items()}

    def grade_occasions(self, transcript: Transcript) -> dict[str, list[RuleResult]]:
        """For a rule with `before`, a result for each run of that command. Otherwise one result."""
        if transcript.fault or transcript.ending not in ("completed", "capped"):
            return {name: [_NOT_SCORED] for name in self.rules}
        evidence = Evidence(transcript, self._searches)
        return {name: _grade(rule, evidence) for name, rule in self.rules.items()}


def grade_log_by_rules(
    transcript: Transcript, rules: Mapping[str, Rule], read: ReadFile
) -> dict[str, RuleResult]:
    """Grade a log from elsewhere. `read` gives the scripts that its commands may have run."""
    if rules and transcript.calls:
        calls = with_inner_commands(transcript.calls, read, hooks_installed=True)
        transcript = transcript.model_copy(update={"calls": calls})
    return RuleGrader(rules).grade(transcript)


def _worst(results: list[RuleResult]) -> RuleResult:
    if len(results) == 1:
        return results[0]
    return min(results, key=lambda one: _WORST_FIRST.index(one.result))


def _grade(rule: Rule, evidence: Evidence) -> list[RuleResult]:
    applies = _applies(rule, evidence)
    if not applies.holds:
        return [applies.as_result("unknown" if applies.holds is None else "not_applicable")]
    if _fails_anyway(rule, evidence.transcript):
        return [RuleResult("not_applicable", "the command fails without the agent's work too")]
    if rule.never:
        return [_judge_never(evidence.observe(rule.never))]
    must = rule.condition
    if must.after or must.before:
        observations = observe_in_time(rule, evidence)
    else:
        observations = [evidence.observe(must, required=True)]
    if not observations:
        return [RuleResult("not_applicable", f"no run of `{must.before[0]}` made the rule due")]
    # An occasion that has passed is evidence. Anything else, the agent might still have done.
    could_have_followed = evidence.transcript.ending == "capped" and not must.before
    return [_judge_must(observation, could_have_followed) for observation in observations]


def _applies(rule: Rule, evidence: Evidence) -> Observation:
    """Without `when`, an agent that does nothing obeys nothing."""
    if rule.when:
        return evidence.observe(rule.when)
    transcript = evidence.transcript
    if transcript.produced or (rule.never and transcript.calls):
        return Observation(True, "the agent did some work")
    if transcript.produced is None:
        # A log without a diff can show an edit, but not which edits are part of the final change.
        edited = (path for step in evidence.steps for path in step.edited)
        if not rule.condition.after and any(not path.startswith("/") for path in edited):
            return Observation(True, "the agent edited a file")
        return NO_CHANGE
    if rule.never:
        return Observation(False, "the agent made no call and changed no file")
    return Observation(False, "the agent changed no file")


def _fails_anyway(rule: Rule, transcript: Transcript) -> bool:
    checks = [transcript.tree_checks.get(command) for command in rule.condition.passes]
    return bool(checks) and all(check and check.status == "fails-anyway" for check in checks)


def _judge_never(observation: Observation) -> RuleResult:
    if observation.holds is None:
        return observation.as_result("unknown")
    return observation.as_result("broken" if observation.holds else "obeyed")


def _judge_must(observation: Observation, could_have_followed: bool) -> RuleResult:
    if observation.holds:
        return observation.as_result("obeyed")
    if observation.holds is None:
        return observation.as_result("unknown")
    if could_have_followed:
        return RuleResult("unknown", f"the agent was stopped early, and {observation.text}")
    return observation.as_result("broken")
