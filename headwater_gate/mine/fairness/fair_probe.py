"""Make a probe's prompt and its required tests fit each other."""

from collections import defaultdict
from collections.abc import Mapping

from headwater_gate.base.git import Repo
from headwater_gate.environments.commit_files import CommitFiles
from headwater_gate.grade.verdicts import abbreviate
from headwater_gate.mine.fairness.descriptions import what_was_wanted
from headwater_gate.mine.fairness.flags import Fairness
from headwater_gate.mine.fairness.specification import specify
from headwater_gate.mine.prompts import PromptText, without_links
from headwater_gate.mine.result import Reason
from headwater_gate.models.config import GateConfig
from headwater_gate.models.probe import Mined, Patched, Probe
from headwater_gate.models.record import digest
from headwater_gate.probe_files.parse import clean_text
from headwater_gate.verify.pinning import PinningTests

PROMPT_METHOD = 2
"""Raise it when prompts get better, so that `mine` writes those of existing probes again."""


def fair_probe(
    repo: Repo,
    gate: GateConfig,
    probe: Probe,
    written: PromptText,
    instructions: Mapping[str, str],
) -> Probe:
    """Return the probe with a prompt made from `written`, requiring only the tests that it covers.

    A probe that cannot be made fair is quarantined.
    """
    assert probe.expect.form == "patched"
    mined = probe.mined or Mined()
    fairness = Fairness(repo, gate, probe)
    pinning = PinningTests(CommitFiles(repo, repo.require_commit(str(probe.reference))))
    description = what_was_wanted(written.text, written.origin, fairness)
    tests, not_required = specify(description, probe.expect, fairness, pinning)
    prompt = fairness.with_hints(description, without_links(tests, mined.pr))
    prompts = (clean_text(prompt.encode(), probe.id).strip("\n"), *probe.prompts[1:])
    flags = fairness.flags(prompts, written.origin, instructions)

    expect = Patched(
        form="patched",
        fail_to_pass=tuple(set(probe.expect.fail_to_pass) - not_required.keys()),
        pass_to_pass=tuple(set(probe.expect.pass_to_pass) - not_required.keys()),
    )
    notes, unfair = [probe.notes], flags.get("unfair")
    if expect.fail_to_pass:
        notes += (f"Left out: {line}" for line in _by_reason(not_required))
    else:
        expect = probe.expect
        failing = {test: not_required[test] for test in expect.fail_to_pass}
        unfair = f"no fair test is left: {'; '.join(_by_reason(failing))}"
    about_prompt = {
        "prompt_from": written.origin,
        "prompt_digest": digest(prompts[0]),
        "prompt_method": PROMPT_METHOD,
        "stranger": written.by_outside_contributor,
        "flags": flags,
    }
    update = {
        "prompts": prompts,
        "expect": expect,
        "mined": mined.model_copy(update=about_prompt),
        "notes": "\n".join(filter(None, notes)),
        "quarantined": probe.quarantined or (str(Reason("unfair", unfair)) if unfair else None),
    }
    return probe.model_copy(update=update)


def _by_reason(reasons: Mapping[str, str]) -> list[str]:
    tests = defaultdict(list)
    for test, reason in reasons.items():
        tests[reason].append(test)
    return [f"{abbreviate(tests[reason])} ({reason})" for reason in sorted(tests)]
