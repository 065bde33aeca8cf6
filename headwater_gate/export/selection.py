"""Which probes can be exported."""

from collections.abc import Sequence

from headwater_gate.base.errors import BadInput
from headwater_gate.base.git import Repo
from headwater_gate.models.probe import Probe
from headwater_gate.probe_files.load import ProbeSet, load_probe
from headwater_gate.workspace.check_commits import require_pins


def choose(repo: Repo, probe_set: ProbeSet, ids: Sequence[str]) -> list[Probe]:
    """The named probes, or all that can be exported."""
    named = [load_probe(repo.root, name) for name in dict.fromkeys(ids)]
    for probe in named:
        if reason := _obstacle(probe):
            raise BadInput(f"not-exportable: {probe.id} {reason}", "leave it out")
    if chosen := named or [probe for probe in probe_set.probes.values() if not _obstacle(probe)]:
        for probe in chosen:
            require_pins(repo, probe_set.gate, probe)
        return chosen
    raise BadInput(
        "nothing-to-export: the shelf has no `patched` probe in use", "run `headwater-gate mine`"
    )


def _obstacle(probe: Probe) -> str | None:
    if probe.expect.form != "patched":
        return f"has the form `{probe.expect.form}`, and only `patched` is judged by tests"
    if probe.quarantined:
        return f"is quarantined ({probe.quarantined})"
    return None if probe.expect.fail_to_pass else "names no test that the fix must turn green"
