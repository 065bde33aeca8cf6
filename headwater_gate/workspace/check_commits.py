"""Check a probe's commits and its list of hidden tests before anything relies on them."""

from headwater_gate.base.errors import BadInput, CannotJudge
from headwater_gate.base.git import PROBES_DIR, SUBMODULE, Repo
from headwater_gate.models.config import GateConfig
from headwater_gate.models.probe import Probe
from headwater_gate.workspace.classify_paths import is_test
from headwater_gate.workspace.trees import excluded_paths_check
from headwater_gate.workspace.usage import split_fix


def check_probe_commits(repo: Repo, gate: GateConfig, probe: Probe) -> None:
    """Raise an error if a commit is missing, or if `hidden` does not fit the real fix.

    A mistake in `hidden` would leave a test file to the agent, or hand it a part of the fix.
    """
    file = f"{PROBES_DIR}/{probe.id}/probe.yml"
    try:
        commits = [repo.require_commit(ref) for ref in (probe.base, probe.reference) if ref]
    except CannotJudge as error:
        fix = (
            f"{error.fix}; if history was rewritten, run `headwater-gate mine` to update the probe"
        )
        raise CannotJudge(error.cause, fix, code=error.code, file=file) from None
    if probe.expect.form != "patched":
        return
    before, after = map(repo.entries, commits)
    if unknown := {path for path in probe.hidden if path not in before and path not in after}:
        raise BadInput(
            f"`hidden` names {min(unknown)}, but neither `base` nor `reference` has that file",
            "list each test file by its full path in the repository; patterns are not allowed",
            file=file,
        )
    changed = {path for path, entry in before.items() ^ after.items() if entry.mode != SUBMODULE}
    settings = gate.tests_with(probe.tests)
    is_excluded = excluded_paths_check(repo, gate.corpus, *commits)
    named_like_tests = filter(is_test(settings), changed.difference(probe.hidden))
    unlisted = [path for path in named_like_tests if not is_excluded(path)]
    if unlisted:
        unlisted = list(split_fix(repo, commits[0], commits[1], unlisted, settings).tests)
    if unlisted:
        raise BadInput(
            f"`reference` changes {min(unlisted)}, which is named like a test but not in `hidden`",
            "add it to `hidden`; if it is part of the fix, list it in `tests.paths` after a `!`",
            file=file,
        )
