"""A probe's commits and hidden tests, checked before anything relies on them."""

from headwater_gate.base.errors import BadInput, CannotJudge
from headwater_gate.base.git import PROBES_DIR, SUBMODULE, Repo
from headwater_gate.models.config import GateConfig
from headwater_gate.models.probe import Probe
from headwater_gate.workspace.classify_paths import is_test
from headwater_gate.workspace.trees import stripped_at
from headwater_gate.workspace.usage import split_fix


def require_pins(repo: Repo, gate: GateConfig, probe: Probe) -> None:
    """A slip in `hidden` would leave a test file to the agent, or hand it part of the fix."""
    file = f"{PROBES_DIR}/{probe.id}/probe.yml"
    try:
        commits = [repo.require_commit(ref) for ref in (probe.base, probe.reference) if ref]
    except CannotJudge as error:
        fix = f"{error.fix}; if history was rewritten, run `headwater-gate mine`"
        raise CannotJudge(error.cause, fix, file=file) from None
    if probe.expect.form != "patched":
        return
    before, after = map(repo.entries, commits)
    if unknown := {path for path in probe.hidden if path not in before and path not in after}:
        raise BadInput(
            f"`hidden` names {min(unknown)}, which is no file in `reference` or `base`",
            "list each test file by its path from the top folder, with no pattern",
            file=file,
        )
    changed = {path for path, entry in before.items() ^ after.items() if entry.mode != SUBMODULE}
    settings, left_out = gate.tests_with(probe.tests), stripped_at(repo, gate.corpus, *commits)
    test = is_test(settings)
    unclear = [p for p in changed.difference(probe.hidden) if test(p) and not left_out(p)]
    if unclear:
        unclear = list(split_fix(repo, commits[0], commits[1], unclear, settings).tests)
    if unclear:
        raise BadInput(
            f"`reference` changes {min(unclear)}, which is named like a test but not in `hidden`",
            "add it there; or, if it is part of the fix, mark it with `!` in `tests.paths`",
            file=file,
        )
