"""A `must` with `after: last-edit` or `before`: was it met at the right time?"""

from typing import NamedTuple

from headwater_gate.models.rules import Condition, Rule
from headwater_gate.obedience.evidence import NO_CHANGE, Evidence, Observation, action_of, strongest
from headwater_gate.obedience.matching import all_of, is_command
from headwater_gate.obedience.paths import could_hold, is_named
from headwater_gate.obedience.steps import Step


class _Edit(NamedTuple):
    step: int
    path: str
    sure: bool


def observe_in_time(rule: Rule, evidence: Evidence) -> list[Observation]:
    """One observation for each run of the `before` command, or else one for the whole trial."""
    must = rule.condition
    if missing := evidence.missing_for(must):
        return [missing]
    if must.after and evidence.transcript.produced is None:
        return [NO_CHANGE]
    steps = evidence.steps
    occurrences = dict(evidence.occurrences(must, required=True))
    files = _files_that_count(rule, evidence)
    edits = _edits(evidence, files, must)
    if not must.before:
        return [_observe_until(len(steps), must, occurrences, edits)]
    observations = []
    for index in evidence.may_run(must.before):
        step = steps[index]
        is_occasion = _runs(step, must.before, ())
        nothing_to_check_yet = files and not any(edit.step < index for edit in edits)
        if is_occasion is False or (must.after and nothing_to_check_yet):
            continue
        observation = _observe_until(index, must, occurrences, edits)
        if not observation.holds and index in occurrences and step.command and step.command.inner:
            observation = occurrences[index]  # A git hook runs before the commit is made.
        if is_occasion and (observation.holds or not must.after or _surely_due(index, edits)):
            observations.append(_at_occasion(observation, step))
        elif not observation.holds:
            text = f"the log does not show if the rule was due at {step.description}"
            observations.append(Observation(None, text, step.call.line, due_at=step.call.line))
    return observations


def _surely_due(occasion: int, edits: list[_Edit]) -> bool:
    """Say whether a file was edited before the occasion: we saw it, or nothing later can have."""
    seen = any(edit.sure and edit.step < occasion for edit in edits)
    later = {edit.path for edit in edits if edit.step > occasion}
    return seen or not edits or any(edit.path not in later for edit in edits)


def _at_occasion(observation: Observation, occasion: Step) -> Observation:
    text = f"before {occasion.description}, {observation.text}"
    line = occasion.call.line if observation.holds is False else observation.log_line
    return observation._replace(text=text, log_line=line, due_at=occasion.call.line)


def _runs(step: Step, named: tuple[str, ...], exceptions: tuple[str, ...]) -> bool | None:
    if not step.command:
        return False
    words = step.command.wrappers + step.command.words
    return all_of(is_command(words, named, exceptions), step.command.ran)


def _files_that_count(rule: Rule, evidence: Evidence) -> set[str]:
    """Only edits to the final change count, so a log file or a scratch file does not."""
    files = set(evidence.transcript.produced or ())
    if rule.when and rule.when.changed:
        return {path for path in files if is_named(path, rule.when.changed, rule.when.exceptions)}
    return files


def _edits(evidence: Evidence, files: set[str], must: Condition) -> list[_Edit]:
    # What the required command itself rewrites, as a formatter does, is no edit.
    others = dict(enumerate(evidence.steps))
    for index in evidence.may_run(must.command):
        if _runs(others[index], must.command, must.exceptions):
            del others[index]
    edits = []
    named: set[str] = set()
    for index, step in others.items():
        if not (step.edited or step.maybe_edited):
            continue
        named.update(step.edited, step.maybe_edited)
        edits += [_Edit(index, path, sure=True) for path in step.edited if path in files]
        for place in step.maybe_edited:
            edits += [_Edit(index, path, sure=False) for path in files if could_hold(place, path)]
    # A file that changed with no edit on record may have been written by any other program.
    if unexplained := files - named:
        for index, step in others.items():
            if step.command and not step.command.read_only:
                edits.append(_Edit(index, min(unexplained), sure=False))
    return sorted(edits)


def _observe_until(
    end: int, must: Condition, occurrences: dict[int, Observation], edits: list[_Edit]
) -> Observation:
    earlier = [edit for edit in edits if edit.step < end] if must.after else []
    sure = [edit for edit in earlier if edit.sure]
    start = sure[-1].step if sure else -1
    found = []
    for index, observation in occurrences.items():
        if not start < index < end:
            continue
        if observation.holds and earlier and earlier[-1].step > index:
            text = f"{observation.text}, but may have edited {earlier[-1].path} afterwards"
            observation = observation._replace(holds=None, text=text)
        found.append(observation)
    never = f"the agent never {action_of(must)}"
    if sure:
        never += f" after its last edit, which was to {sure[-1].path}"
    return strongest(found) or Observation(False, never)
