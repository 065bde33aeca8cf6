"""Prove shelved probes again, and tell one that went bad from an environment that changed."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Literal, NamedTuple

from headwater_gate.base.errors import CannotJudge
from headwater_gate.base.git import Repo
from headwater_gate.grade.grader import grade_transcript
from headwater_gate.grade.verdicts import abbreviate
from headwater_gate.mine.fairness.flags import Fairness, instruction_texts
from headwater_gate.mine.mining import lock_probes_dir
from headwater_gate.mine.red_green import RedGreenResult, Rejected, open_red_green_check
from headwater_gate.mine.repinning import trees_of
from headwater_gate.mine.result import NOT_JUDGED
from headwater_gate.models.config import GateConfig
from headwater_gate.models.probe import Mined, Probe
from headwater_gate.models.record import digest
from headwater_gate.probe_files.load import load_probe, load_shelf
from headwater_gate.probe_files.write import update_probe, write_fixture
from headwater_gate.workspace.check_commits import require_pins

ValidationStatus = Literal["valid", "gone-bad", "drift", "broken-environment", "nothing-to-run"]


class Validation(NamedTuple):
    probe: str
    status: ValidationStatus
    reason: str


def validate(
    repo: Repo, ids: Sequence[str] = (), progress: Callable[[str], None] = lambda _: None
) -> list[Validation]:
    """The named probes, or all that are not in quarantine."""
    with lock_probes_dir(repo.root):
        probe_set = load_shelf(repo.root)
        probes = [load_probe(repo.root, name) for name in dict.fromkeys(ids)]
        probes = probes or [probe for probe in probe_set.probes.values() if not probe.quarantined]
        patched = [probe for probe in probes if probe.expect.form == "patched"]
        for probe in patched:
            # A commit that is missing here is reported by its own probe's proof.
            with suppress(CannotJudge):
                require_pins(repo, probe_set.gate, probe)
        corpus = instruction_texts(repo, probe_set.gate)
        found: dict[str, Validation] = {}

        def done(probe: Probe, result: RedGreenResult | Rejected) -> None:
            found[probe.id] = judged = _judged(probe, result)
            red_green = (
                result if isinstance(result, RedGreenResult) and judged.status == "valid" else None
            )
            if judged.status != "broken-environment":
                _record(repo, probe_set.gate, probe, red_green, corpus)
            progress(f"[{len(found)}/{len(patched)}] {probe.id}: {judged.status}")

        if patched:
            with open_red_green_check(repo, probe_set.gate, progress) as check:
                check.check_all(
                    patched, lambda probe, red_green: not _problem(probe, red_green), done
                )
    idle = "only `patched` probes have tests; `guard --all` regrades the fixtures"
    return [found.get(p.id) or Validation(p.id, "nothing-to-run", idle) for p in probes]


def _judged(probe: Probe, result: RedGreenResult | Rejected) -> Validation:
    problem = str(result) if isinstance(result, Rejected) else _problem(probe, result)
    recorded = probe.mined and probe.mined.environment
    moved = recorded and result.environment and recorded != result.environment
    if not problem:
        return Validation(probe.id, "valid", "it holds in a changed environment" if moved else "")
    if isinstance(result, Rejected) and result.name in NOT_JUDGED and not moved:
        return Validation(probe.id, "broken-environment", problem.partition(": ")[2])
    if moved:
        fix = "restore the toolchain and `tests` settings that it was proved with, or quarantine it"
        return Validation(
            probe.id, "drift", f"the environment changed, and {problem}\n  fix: {fix}"
        )
    fix = f"correct probe.yml and bump it, or `headwater-gate quarantine {probe.id} --reason WHY`"
    return Validation(probe.id, "gone-bad", f"{problem}\n  fix: {fix}")


def _problem(probe: Probe, red_green: RedGreenResult) -> str:
    assert probe.expect.form == "patched"
    named = probe.expect.fail_to_pass
    if not named:
        green = abbreviate(red_green.expect.fail_to_pass)
        return f"it names no `fail_to_pass` test; these turn green: {green}"
    if (
        verdict := grade_transcript(red_green.fixtures["reference"].transcript, probe)
    ).verdict != "pass":
        return f"the reference does not pass: {verdict.reason}"
    if unstable := red_green.dropped.intersection(named + probe.expect.pass_to_pass):
        return f"results vary between runs for {abbreviate(unstable)}"
    if particular := red_green.particular.intersection(named + probe.expect.pass_to_pass):
        return f"another correct fix might lack or fail {abbreviate(particular)}"
    if green := set(named).difference(red_green.expect.fail_to_pass):
        return f"the start tree already passes {abbreviate(green)}"
    return ""


def _record(
    repo: Repo,
    gate: GateConfig,
    probe: Probe,
    red_green: RedGreenResult | None,
    corpus: dict[str, str],
) -> None:
    """The flags as they are now; and for a probe that holds, its fixtures and environment."""
    mined = probe.mined or Mined()
    origin = mined.prompt_from if digest(probe.prompts[0]) == mined.prompt_digest else "person"
    flags = Fairness(repo, gate, probe).flags(probe.prompts, origin, corpus)
    environment = red_green.environment if red_green else mined.environment
    for name, fixture in red_green.fixtures.items() if red_green else ():
        write_fixture(repo.root, probe.id, name, fixture)
    known = {"flags": flags, "environment": environment, "trees": trees_of(repo, probe)}
    if (now := mined.model_copy(update=known)) != mined:
        update_probe(repo.root, probe.id, mined=now)
