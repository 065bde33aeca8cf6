"""`patched` probes for other harnesses: which ones, their patches, and SWE-bench's rows."""

import json
import os
import re
from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path

from headwater_gate.base.errors import BadInput
from headwater_gate.base.files import scratch_folder, subfolder, write_atomically
from headwater_gate.base.git import Repo
from headwater_gate.base.probe import Patched, Probe
from headwater_gate.base.settings import Gate
from headwater_gate.shelf.load import Shelf, load_probe
from headwater_gate.workspace.trees import Change, read_entries, split_change


def choose(repo: Repo, shelf: Shelf, ids: Sequence[str]) -> list[Probe]:
    """The named probes, or all that can be exported."""
    named = [load_probe(repo.root, name) for name in dict.fromkeys(ids)]
    for probe in named:
        if reason := _obstacle(probe):
            raise BadInput(f"not-exportable: {probe.id} {reason}", "leave it out")
    if chosen := named or [probe for probe in shelf.probes.values() if not _obstacle(probe)]:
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


class History:
    """A bare repository of ours, so that no setting or attribute of the user's shapes a patch."""

    def __init__(self, folder: Path) -> None:
        self.repo = Repo.scratch(folder)
        self.repo.run("init", "-q", "--bare", "--template=", "--initial-branch=unborn")

    def commit(self, branch: str, change: Change, parent: str = "", seconds: int = 0) -> str:
        head = f"commit refs/heads/{branch}\ncommitter export <export@invalid> {seconds} +0000\n"
        stream = [f"{head}data 0\n{f'from {parent}' if parent else 'deleteall'}\n".encode()]
        for path, file in sorted(change.items(), key=lambda each: each[1] is not None):
            quoted = "".join(f"\\{byte:03o}" for byte in os.fsencode(path))
            if file is None:
                stream.append(f'D "{quoted}"\n'.encode())
            else:
                line = f'M {file.mode} inline "{quoted}"\ndata {len(file.content)}\n'
                stream += [line.encode(), file.content, b"\n"]
        self.repo.run("fast-import", "--quiet", stdin=b"".join(stream))
        return self.repo.require_commit(branch)

    def patch(self, before: str, after: str) -> str:
        """Always valid UTF-8: a file in another encoding goes as binary, a path as escapes."""
        diff = ("-c", "core.quotePath=true", "diff-tree", "-p", "--binary", before, after)
        try:
            return self.repo.run(*diff).decode()
        except UnicodeDecodeError:
            attributes = self.repo.root / "all-binary"
            attributes.write_bytes(b"* -diff\n")
            return self.repo.run("-c", f"core.attributesFile={attributes}", *diff).decode()


def committed_at(repo: Repo, commit: str | None) -> int:
    return int(repo.text("show", "-s", "--format=%ct", repo.require_commit(str(commit))))


def write_swe_bench(repo: Repo, gate: Gate, probes: Sequence[Probe], output: Path) -> None:
    if output.is_dir():
        raise BadInput("output-exists: this is a folder", "name a file for the rows", file=output)
    with scratch_folder() as scratch:
        rows = [json.dumps(_row(repo, gate, probe, scratch)) + "\n" for probe in probes]
    write_atomically(output, "".join(rows).encode())


def _row(repo: Repo, gate: Gate, probe: Probe, scratch: Path) -> dict[str, str]:
    assert isinstance(probe.expect, Patched)
    fix, tests = split_change(repo, probe, gate.corpus)
    base, name = repo.require_commit(str(probe.base)), _repository_name(repo)
    touched = {p: entry for p, entry in repo.entries(base).items() if p in fix or p in tests}
    with subfolder(scratch) as folder:
        history = History(folder)
        start = history.commit("start", read_entries(repo, touched))
        patch = history.patch(start, history.commit("fix", fix, start))
        test_patch = history.patch(start, history.commit("tests", tests, start))
    merged = datetime.fromtimestamp(committed_at(repo, probe.reference), UTC)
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
    """OWNER/NAME, and nothing else of an address that may hold a password."""
    address = repo.text("config", "--get", "remote.origin.url", ok=(0, 1))
    found = re.fullmatch(r"(?:\w+://|\w+@).*[:/]([\w.-]+/[\w.-]+?)(?:\.git)?/?", address)
    return found[1] if found else f"local/{repo.root.name}"
