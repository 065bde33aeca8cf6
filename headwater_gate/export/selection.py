"""Select the probes to export."""

from collections.abc import Sequence

from headwater_gate.base.errors import BadInput
from headwater_gate.base.git import Repo
from headwater_gate.models.probe import Probe
from headwater_gate.probe_files.load import ProbeSet, load_probe
from headwater_gate.workspace.check_commits import check_probe_commits


def select_probes(repo: Repo, probe_set: ProbeSet, ids: Sequence[str]) -> list[Probe]:
    """Return the named probes, or else all that can be exported."""
    probes = [load_probe(repo.root, probe_id) for probe_id in dict.fromkeys(ids)]
    for probe in probes:
        if why := _why_not_exportable(probe):
            raise BadInput(
                f"not-exportable: {probe.id} {why}",
                "leave it out of the command",
                code="not-exportable",
            )
    if not ids:
        probes = [probe for probe in probe_set.probes.values() if not _why_not_exportable(probe)]
    if not probes:
        raise BadInput(
            "nothing-to-export: only probes that have tests (type `patched`) and are not "
            "quarantined can be exported, and there are none",
            "run `headwater-gate mine` to make some",
            code="nothing-to-export",
        )
    for probe in probes:
        check_probe_commits(repo, probe_set.gate, probe)
    return probes


def _why_not_exportable(probe: Probe) -> str | None:
    if probe.expect.form != "patched":
        return f"is of type `{probe.expect.form}`, and only `patched` probes have tests"
    if probe.quarantined:
        return f"is quarantined ({probe.quarantined})"
    if not probe.expect.fail_to_pass:
        return "has no test in `fail_to_pass`"
    return None
