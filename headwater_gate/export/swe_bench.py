"""Export probes as SWE-bench rows, one JSON object on each line."""

import json
import re
from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path

from headwater_gate.base.errors import BadInput
from headwater_gate.base.files import scratch_folder, subfolder, write_atomically
from headwater_gate.base.git import Repo
from headwater_gate.export.commits import Commits
from headwater_gate.models.config import GateConfig
from headwater_gate.models.probe import Patched, Probe
from headwater_gate.workspace.trees import read_entries, split_change


def write_swe_bench(repo: Repo, gate: GateConfig, probes: Sequence[Probe], output: Path) -> None:
    if output.is_dir():
        raise BadInput(
            "output-exists: this is a folder",
            "give --output the name of a file",
            code="output-exists",
            file=output,
        )
    with scratch_folder() as scratch:
        rows = [json.dumps(_row(repo, gate, probe, scratch)) + "\n" for probe in probes]
    write_atomically(output, "".join(rows).encode())


def _row(repo: Repo, gate: GateConfig, probe: Probe, scratch: Path) -> dict[str, str]:
    assert isinstance(probe.expect, Patched)
    fix, tests = split_change(repo, probe, gate.corpus)
    base, name = repo.require_commit(str(probe.base)), _repository_name(repo)
    # These patches apply to the repository's own commit, so they hold files as git stores them.
    after = repo.entries(repo.require_commit(str(probe.reference)))
    stored = read_entries(repo, {p: entry for p, entry in after.items() if p in fix or p in tests})
    fix, tests = ({path: stored.get(path) for path in change} for change in (fix, tests))
    touched = {p: entry for p, entry in repo.entries(base).items() if p in fix or p in tests}
    with subfolder(scratch) as folder:
        commits = Commits(folder)
        start = commits.commit("start", read_entries(repo, touched))
        patch = commits.patch(start, commits.commit("fix", fix, start))
        test_patch = commits.patch(start, commits.commit("tests", tests, start))
    merged = datetime.fromtimestamp(repo.committed_at(str(probe.reference)), UTC)
    return {
        "repo": name,
        "instance_id": f"{name.replace('/', '__')}-{probe.id.removeprefix('pr-')}",
        "base_commit": base,
        "patch": patch,
        "test_patch": test_patch,
        "problem_statement": probe.prompts[0],
        "hints_text": "",
        "created_at": f"{merged:%Y-%m-%dT%H:%M:%SZ}",
        "version": "",
        "FAIL_TO_PASS": json.dumps(probe.expect.fail_to_pass),
        "PASS_TO_PASS": json.dumps(probe.expect.pass_to_pass),
        "environment_setup_commit": base,
    }


def _repository_name(repo: Repo) -> str:
    """Return OWNER/NAME only, since the remote's full address may hold a password."""
    address = repo.text("config", "--get", "remote.origin.url", ok=(0, 1))
    found = re.fullmatch(r"(?:\w+://|\w+@).*[:/]([\w.-]+/[\w.-]+?)(?:\.git)?/?", address)
    return found[1] if found else f"local/{repo.root.name}"
