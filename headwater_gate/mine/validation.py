"""Check existing probes again, and tell a probe that went bad from a changed environment."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Literal, NamedTuple

from headwater_gate.base.errors import CannotJudge
from headwater_gate.base.git import Repo
from headwater_gate.base.progress import SILENT, ProgressDisplay
from headwater_gate.grade.grader import grade_transcript
from headwater_gate.grade.verdicts import abbreviate
from headwater_gate.mine.fairness.flags import Fairness, instruction_texts
from headwater_gate.mine.mining import lock_probes_dir
from headwater_gate.mine.red_green import RedGreenResult, Rejected, open_red_green_check
from headwater_gate.mine.repinning import trees_of
from headwater_gate.mine.result import ENVIRONMENT_CODES
from headwater_gate.models.config import GateConfig
from headwater_gate.models.probe import Mined, Probe
from headwater_gate.models.record import digest
from headwater_gate.probe_files.check_rules import check_rules
from headwater_gate.probe_files.load import find_rule, load_probe, load_shelf, working_rules_source
from headwater_gate.probe_files.write import update_probe, write_fixture
from headwater_gate.workspace.check_commits import check_probe_commits

ValidationStatus = Literal["valid", "gone-bad", "drift", "broken-environment", "nothing-to-run"]


class Validation(NamedTuple):
    probe: str
    status: ValidationStatus
    reason: str


class RuleValidation(NamedTuple):
    rule: str
    status: ValidationStatus
    reason: str


def validate_rules(repo: Repo, ids: Sequence[str] = ()) -> list[RuleValidation]:
    """Check the examples of the rules among `ids`, or else of all that are not quarantined."""
    source = working_rules_source(repo.root)
    named = {find_rule(repo.root, id) for id in ids}
    validations = []
    for name, rule in source.parse().items():
        if name in named or not (ids or rule.quarantined):
            in_force = rule.model_copy(update={"quarantined": None})
            problems = "\n".join(map(str, check_rules({name: in_force}, source)))
            validations.append(RuleValidation(name, "gone-bad" if problems else "valid", problems))
    return validations


def validate(
    repo: Repo, ids: Sequence[str] = (), progress: ProgressDisplay = SILENT
) -> list[Validation]:
    """Validate the probes among `ids`, or else all that are not quarantined."""
    with lock_probes_dir(repo.root):
        probe_set = load_shelf(repo.root)
        if ids:
            probe_ids = [id for id in dict.fromkeys(ids) if not find_rule(repo.root, id)]
            probes = [load_probe(repo.root, probe_id) for probe_id in probe_ids]
        else:
            probes = [probe for probe in probe_set.probes.values() if not probe.quarantined]
        with_tests = [probe for probe in probes if probe.expect.form == "patched"]
        validations = _run_tests(repo, probe_set.gate, with_tests, progress) if with_tests else {}
    why = (
        "only `patched` probes have tests. To check its fixtures, run `headwater-gate guard --all`"
    )
    return [
        validations.get(probe.id) or Validation(probe.id, "nothing-to-run", why) for probe in probes
    ]


def _run_tests(
    repo: Repo, gate: GateConfig, probes: Sequence[Probe], progress: ProgressDisplay
) -> dict[str, Validation]:
    for probe in probes:
        # A missing commit is reported with its own probe, and does not stop the others.
        with suppress(CannotJudge):
            check_probe_commits(repo, gate, probe)
    instructions = instruction_texts(repo, gate)
    validations: dict[str, Validation] = {}

    def on_finished(probe: Probe, outcome: RedGreenResult | Rejected) -> None:
        validation = validations[probe.id] = _judge(probe, outcome)
        if validation.status == "valid" and isinstance(outcome, RedGreenResult):
            for name, fixture in outcome.fixtures.items():
                write_fixture(repo.root, probe.id, name, fixture)
            _update_mined(repo, gate, probe, instructions, outcome.environment)
        elif validation.status != "broken-environment":
            _update_mined(repo, gate, probe, instructions)
        progress.update(len(validations), len(probes), latest=f"{probe.id}: {validation.status}")

    progress.update(0, len(probes))
    with open_red_green_check(repo, gate, progress.note) as check:
        check.check_all(probes, lambda probe, result: not _problem(probe, result), on_finished)
    return validations


def _judge(probe: Probe, outcome: RedGreenResult | Rejected) -> Validation:
    recorded = probe.mined.environment if probe.mined else None
    environment_changed = recorded and outcome.environment and recorded != outcome.environment
    if isinstance(outcome, RedGreenResult):
        problem = _problem(probe, outcome)
    elif outcome.reason.code in ENVIRONMENT_CODES and not environment_changed:
        return Validation(probe.id, "broken-environment", outcome.reason.text)
    else:
        problem = str(outcome.reason)

    if not problem:
        remark = "the environment changed, and the probe still works" if environment_changed else ""
        return Validation(probe.id, "valid", remark)
    quarantine = f"run `headwater-gate quarantine {probe.id} --reason WHY`"
    if environment_changed:
        fix = f"go back to the toolchain and `tests` settings that it worked with, or {quarantine}"
        reason = f"the environment changed, and {problem}\n  fix: {fix}"
        return Validation(probe.id, "drift", reason)
    fix = f"correct its probe.yml and run `headwater-gate bump {probe.id}`, or {quarantine}"
    return Validation(probe.id, "gone-bad", f"{problem}\n  fix: {fix}")


def _problem(probe: Probe, result: RedGreenResult) -> str:
    """Say how the tests that a probe requires disagree with this result, if they do."""
    assert probe.expect.form == "patched"
    fail_to_pass = probe.expect.fail_to_pass
    required = fail_to_pass + probe.expect.pass_to_pass
    if not fail_to_pass:
        tests = abbreviate(result.expect.fail_to_pass)
        return f"`fail_to_pass` is empty. The real fix makes these tests pass: {tests}"
    verdict = grade_transcript(result.fixtures["reference"].transcript, probe)
    if verdict.verdict != "pass":
        return f"the real fix does not pass: {verdict.reason}"
    if unstable := result.unstable_cases.intersection(required):
        return f"results vary between runs for {abbreviate(unstable)}"
    if unfair := result.only_for_real_fix.intersection(required):
        return f"another correct fix might lack or fail {abbreviate(unfair)}"
    if passing := set(fail_to_pass).difference(result.expect.fail_to_pass):
        return f"the starting commit already passes {abbreviate(passing)}"
    return ""


def _update_mined(
    repo: Repo,
    gate: GateConfig,
    probe: Probe,
    instructions: dict[str, str],
    environment: str | None = None,
) -> None:
    """Bring `mined` in probe.yml up to date. Give `environment` only if the probe works in it."""
    before = probe.mined or Mined()
    is_unedited = digest(probe.prompts[0]) == before.prompt_digest
    origin = before.prompt_from if is_unedited else "person"
    update = {
        "flags": Fairness(repo, gate, probe).flags(probe.prompts, origin, instructions),
        "environment": environment or before.environment,
        "trees": trees_of(repo, probe),
    }
    after = before.model_copy(update=update)
    if after != before:
        update_probe(repo.root, probe.id, mined=after)
