"""Everything that the page shows of one trial, as blocks that line up with those of its pair."""

from collections.abc import Iterator
from pathlib import Path
from typing import Literal, NamedTuple

from headwater_gate.base.text import pluralize
from headwater_gate.compare.usage import MEASURES
from headwater_gate.models.probe import Probe
from headwater_gate.models.transcript import Transcript
from headwater_gate.models.trial import Graded, Plan, Trial
from headwater_gate.report.diagnosis import CAUSE_NAMES
from headwater_gate.report.html.calls import call_rows
from headwater_gate.report.html.packing import Nested
from headwater_gate.report.results import Results
from headwater_gate.report.rules import evidence
from headwater_gate.report.tables import LABELS
from headwater_gate.store import runs

# Each kind of long text (diffs, test output, calls) gets this many characters for all trials
# together, and at most so many for one. A large run's page then still opens at once.
ROOM_FOR_ALL, ROOM_FOR_ONE = 5_000_000, 100_000
_FEWEST_TEST_NAMES = 20
_CHARACTERS_PER_TEST_NAME = 100
_IN_FOLDER = "The trial's folder has the rest."


class Block(NamedTuple):
    """A trial has the same blocks as every other. One that is empty in a pair is not shown."""

    title: str
    kind: Literal["facts", "rules", "calls", "names", "text", "diff"]
    """How templates/scripts/blocks.js draws the content."""
    content: Nested = ""
    note: str = ""


def trial_details(results: Results) -> list[list[Block]]:
    room = min(ROOM_FOR_ONE, ROOM_FOR_ALL // max(1, len(results.graded)))
    return [_blocks(results, one, room) for one in results.graded]


def _blocks(results: Results, graded: Graded, room: int) -> list[Block]:
    plan, trial = results.run.plan, graded.trial
    probe = plan.probes[trial.probe]
    folder = results.run.folders.get(trial.key)
    attempts = runs.attempts_of(Path(folder)) if folder else []
    attempt = attempts[-1] if attempts else None
    facts = [[label, text] for label, text in _facts(results, graded).items() if text]
    return [
        Block("Result", "facts", facts),
        Block("Answer", "facts", _answer_rows(probe, trial.transcript)),
        _failed_tests(probe, trial.transcript, room),
        Block("Rules", "rules", _rule_rows(plan, graded)),
        _test_output(graded, attempt, room),
        _error_output(graded, attempt, room),
        _calls(plan, graded, attempt, room),
        _diff(trial, runs.trial_diff(Path(folder)) if folder else "", room),
        _prompt(plan, trial),
    ]


def _facts(results: Results, graded: Graded) -> dict[str, str | None]:
    trial, verdict, _ = graded
    likely = None
    cause = results.attributions.get(trial.key)
    if cause and cause.layer != "unknown":
        likely = f"{CAUSE_NAMES[cause.layer]} ({cause.confidence} confidence): {cause.evidence}"
    checks = trial.transcript.checks or {}
    return {
        "Why": verdict.reason,
        "Likely cause": likely,
        "Required checks": ", ".join(
            f"{name} {'passed' if held else 'failed'}" for name, held in checks.items()
        ),
        "Used": ", ".join(_used(trial)),
        "Limit reached": trial.cap,
        "Put back before the tests": ", ".join(trial.restored),
        "Blocked hosts": ", ".join(trial.refused_hosts),
        "Model": trial.model,
        "Folder": f"{runs.TRIALS}/{runs.trial_name(trial.key)}",
    }


def _used(trial: Trial) -> Iterator[str]:
    for measure, read in MEASURES.items():
        label, show = LABELS[measure]
        value, source = read(trial.usage)
        if value is None:
            continue
        if measure == "usd":
            yield f"{show(value)} ({source})"
        elif measure == "seconds":
            yield show(value)
        else:
            yield pluralize(round(value), label.removesuffix("s"))


def _rule_rows(plan: Plan, graded: Graded) -> list[list[str]]:
    rows = []
    for rule, found in graded.obedience.items():
        rows.append([rule, found.result, plan.rules[rule].says or rule, evidence(graded, rule)])
    return rows


def _answer_rows(probe: Probe, transcript: Transcript) -> list[list[str]]:
    expect, answer = probe.expect, transcript.answer
    if expect.form == "answered":
        given = answer.line if answer else None
        rows = {
            "The agent's answer": given or "It gave no answer of one short line.",
            "Expected": " or ".join(expect.expected),
        }
    elif expect.form == "located":
        paths = answer.paths if answer and answer.paths else ()
        rows = {
            "The agent's answer": ", ".join(paths) or "It gave no list of files.",
            "Expected": ", ".join(expect.paths),
            "Missed": ", ".join(path for path in expect.paths if path not in paths),
            "Not expected": ", ".join(path for path in paths if path not in expect.paths),
        }
    else:
        return []
    return [[label, text] for label, text in rows.items() if text]


def _failed_tests(probe: Probe, transcript: Transcript, room: int) -> Block:
    block = Block("Tests that did not pass", "names")
    tests = transcript.tests
    if not tests or probe.expect.form != "patched":
        return block
    names = []
    for test in probe.expect.fail_to_pass + probe.expect.pass_to_pass:
        if test in tests.not_passed:
            names.append(f"{test} ({tests.not_passed[test]})")
        elif test not in tests.ids:
            names.append(f"{test} (did not run)")
    if tests.wider:
        names += [f"{test} (passes with the real fix)" for test in tests.wider.broken]
    most = max(_FEWEST_TEST_NAMES, room // _CHARACTERS_PER_TEST_NAME)
    note = f"These are the first {most:,} of {len(names):,}." if len(names) > most else ""
    return block._replace(content=names[:most], note=note)


def _test_output(graded: Graded, attempt: Path | None, room: int) -> Block:
    block = Block("Test output", "text")
    if not graded.trial.transcript.tests:
        return block
    output = _read(attempt, runs.TEST_OUTPUT).strip()
    if not output:
        return block._replace(note="The trial's folder holds no output of the tests.")
    if graded.verdict.verdict == "pass":
        return block._replace(note="The tests passed. The trial's folder has their output.")
    return _end_of(block, output, room)


def _error_output(graded: Graded, attempt: Path | None, room: int) -> Block:
    block = Block("The agent's error output", "text")
    if graded.verdict.verdict != "refused" and not graded.trial.crash:
        return block
    return _end_of(block, _read(attempt, runs.ERROR_OUTPUT).strip(), room)


def _end_of(block: Block, output: str, room: int) -> Block:
    note = f"This is the end of the output. {_IN_FOLDER}" if len(output) > room else ""
    return block._replace(content=output[-room:], note=note)


def _calls(plan: Plan, graded: Graded, attempt: Path | None, room: int) -> Block:
    block = Block("Tool calls, by line of the log", "calls")
    calls = graded.trial.transcript.calls
    if not plan.agents[graded.trial.agent]:
        return block
    if calls is None:
        return block._replace(note="The calls of this trial were not recorded.")
    if not calls:
        return block._replace(note="The agent made no call.")
    rows = call_rows(graded, attempt / runs.LOG if attempt else None, room)
    note = f"These are {len(rows):,} of {len(calls):,} calls. {_IN_FOLDER}"
    return block._replace(content=rows, note=note if len(rows) < len(calls) else "")


def _diff(trial: Trial, diff: str, room: int) -> Block:
    block = Block("The agent's change", "diff")
    changed = trial.transcript.produced
    if diff := diff.rstrip("\r\n"):
        note = f"This is the start of the diff. {_IN_FOLDER}" if len(diff) > room else ""
        return block._replace(content=diff[:room], note=note)
    if changed:
        note = f"The agent changed {', '.join(changed)}, but the diff is missing from its folder."
    elif changed is None:
        note = "It is not known what the agent changed."
    else:
        note = "The agent changed no file."
    return block._replace(note=note)


def _prompt(plan: Plan, trial: Trial) -> Block:
    if runs.is_damaged(trial):
        return Block("Prompt", "text", note="It is not known which prompt this trial got.")
    preamble = plan.arms[trial.arm].settings.preamble.strip()
    task = plan.probes[trial.probe].prompts[trial.wording].strip()
    note = "A few fixed sentences follow, which are the same in every arm."
    return Block("Prompt", "text", f"{preamble}\n\n{task}".strip(), note)


def _read(attempt: Path | None, name: str) -> str:
    if not attempt or not (attempt / name).is_file():
        return ""
    return (attempt / name).read_text(encoding="utf-8", errors="replace")
