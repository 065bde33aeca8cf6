"""Try what `mine` will do first, without writing anything: for `doctor`."""

from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from headwater_gate.base.errors import CannotJudge
from headwater_gate.base.git import Repo
from headwater_gate.environments.errors import InstallFailed
from headwater_gate.mine.candidates import CandidateFilter
from headwater_gate.mine.drafting import ProbeDrafter
from headwater_gate.mine.history import read_merged_changes
from headwater_gate.mine.red_green import no_test_ran
from headwater_gate.models.config import GateConfig
from headwater_gate.models.probe import Probe
from headwater_gate.sandbox.job import Sandbox
from headwater_gate.verify.verifier import Verifier

_MOST_TRIED = 3
"""One pull request may have tests that cannot run here, though the others do."""


class Preview(NamedTuple):
    name: str
    passed: int
    missing_tools: list[str]


def preview_mining(repo: Repo, gate: GateConfig, sandbox: Sandbox, scratch: Path) -> Preview | None:
    """Run a recent candidate's tests with its fix. Return None if there is no candidate.

    If the tests of none of the newest few pass, raise the first one's error.
    """
    history = read_merged_changes(repo)
    candidate_filter = CandidateFilter(repo, gate, history, ())
    drafter = ProbeDrafter(repo, gate)
    errors = []
    for guess in candidate_filter.choose([each for each in history if each.pr], (), _MOST_TRIED):
        result = candidate_filter.split_by_own_commit(guess)
        if not result.change or result.status != "candidate":
            continue
        draft = drafter.draft(result.change, result.test_files)
        for probe in filter(None, (draft, drafter.without_found_options(draft))):
            try:
                return _run_tests(repo, gate, probe, sandbox, scratch)
            except CannotJudge as error:
                errors.append(CannotJudge(f"{probe.id}: {error.cause}", error.fix, code=error.code))
                if isinstance(error, InstallFailed):
                    break
    if errors:
        raise errors[0]
    return None


def _run_tests(
    repo: Repo, gate: GateConfig, probe: Probe, sandbox: Sandbox, scratch: Path
) -> Preview:
    with closing(Verifier(repo, gate, probe, sandbox, scratch)) as verifier:
        results, output = verifier.run(verifier.real_fix)
        missing_tools = verifier.environment.context.missing_tools
    if not results.passed:
        raise no_test_ran("no test passes with the real fix", output, missing_tools)
    return Preview(probe.id, len(results.passed), missing_tools)
