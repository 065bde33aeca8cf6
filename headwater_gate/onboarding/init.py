"""Write what a repository lacks, and say what was found. Nothing of the user's is overwritten."""

import shlex
import shutil
from collections.abc import Iterator

from headwater_gate.agents.registry import AGENTS
from headwater_gate.audit.checkout import Checkout, gate_on_disk
from headwater_gate.audit.checks import audit
from headwater_gate.audit.discovery import Discovery, discover, once_held, uncovered
from headwater_gate.base.errors import BadInput
from headwater_gate.base.files import write_atomically
from headwater_gate.base.git import PROBES_DIR, Repo, in_probes_dir
from headwater_gate.base.text import pluralize
from headwater_gate.environments.commit_files import CommitFiles
from headwater_gate.environments.detect import describe_setup
from headwater_gate.environments.runners.registry import RUNNERS
from headwater_gate.grade.verdicts import abbreviate
from headwater_gate.guard.install import hook_advice
from headwater_gate.models.config import CliKind, GateConfig, TestSettings
from headwater_gate.onboarding.gate_file import gate_text
from headwater_gate.onboarding.origin import own_origin
from headwater_gate.onboarding.workflow import write_workflow
from headwater_gate.probe_files.layout import GATE_FILE
from headwater_gate.probe_files.load import load_gate
from headwater_gate.probe_files.schema import write_schemas
from headwater_gate.sandbox.registry import SANDBOXES
from headwater_gate.workspace.classify_paths import is_test

_MOST_SHOWN = 6
_NEXT = """Next:
  headwater-gate mine
  headwater-gate run --tier smoke --out {out}
Both are free. `headwater-gate doctor` checks what a paid run needs."""


def initialise(repo: Repo) -> Iterator[str]:
    checkout = Checkout(repo)
    found = discover(checkout, once_held(checkout))
    if existing := gate_on_disk(repo):
        yield f"Kept {existing}."
        if missing := uncovered(checkout, found, load_gate(repo.root).corpus):
            yield f"  Its `corpus` leaves {abbreviate(missing)} in every arm."
            yield "  To measure them, list them there and run `headwater-gate bump`."
    else:
        yield from _write_gate(checkout, found)
    gate = load_gate(repo.root)
    write_schemas(repo.root / PROBES_DIR)
    yield from write_workflow(repo, gate)
    if findings := audit(repo, gate):
        yield f"`headwater-gate audit` has {pluralize(len(findings), 'finding')} on the corpus."
    yield from ("", hook_advice(repo, own_origin()), "")
    yield from _things_to_fix_first(checkout, gate)
    yield _NEXT.format(out=shlex.quote(f"{repo.root}-smoke"))


def _write_gate(checkout: Checkout, found: Discovery) -> Iterator[str]:
    repo = checkout.repo
    if taken := [path for path in checkout.files if path == PROBES_DIR or in_probes_dir(path)]:
        _refuse_if_code(taken)
    tests, about_tests = _detect_tests(repo)
    kind = _choose_agent(checkout, found)
    write_atomically(repo.root / GATE_FILE, gate_text(found, tests, about_tests, kind).encode())
    yield f"Wrote {GATE_FILE}."
    if found.files:
        shallowest = sorted(found.files, key=lambda path: (path.count("/"), path.startswith(".")))
        yield f"  corpus: {pluralize(len(found.files), 'file')}: {_first(shallowest)}"
    else:
        yield "  corpus: none yet. Write an AGENTS.md to have something to measure."
    for reason in sorted(set(found.left_out.values())):
        paths = sorted(path for path in found.left_out if found.left_out[path] == reason)
        yield f"  left out ({reason}): {_first(paths)}"
    if found.candidates:
        yield f"  linked documents, listed there as candidates: {_first(found.candidates)}"
    yield f"  tests: {about_tests}"
    yield f"  agent: {kind}"


def _first(paths: list[str]) -> str:
    rest = paths[_MOST_SHOWN:]
    return ", ".join(paths[:_MOST_SHOWN]) + (f" and {len(rest)} more" if rest else "")


def _refuse_if_code(taken: list[str]) -> None:
    """The shelf is stripped from every workspace, and would take the project's files with it."""
    ours = {path.rpartition("/")[0] + "/" for path in taken if path.endswith("/probe.yml")}
    known = (".schema.json", ".md", ".jsonl", ".gitkeep")
    if foreign := [p for p in taken if not p.startswith(tuple(ours)) and not p.endswith(known)]:
        raise BadInput(
            f"the shelf must lie here, and no agent would get {abbreviate(foreign)}",
            "move those files to another folder",
            file=PROBES_DIR,
        )


def _detect_tests(repo: Repo) -> tuple[TestSettings, str]:
    """What all tests have in common, and a line that says so."""
    head = repo.commit("HEAD")
    project = CommitFiles(repo, head or "")
    claims = {
        (name, directory)
        for path in filter(is_test(TestSettings()), project.entries if head else ())
        for name, runner in RUNNERS.items()
        if (directory := runner.claim(project, path))
    }
    runners = sorted({name for name, _ in claims})
    if not runners:
        return (
            TestSettings(),
            "none detected at HEAD; docs/reference/settings.md says how to name a runner",
        )
    if len(runners) > 1:
        return TestSettings(), f"{', '.join(runners)}; detected for each pull request"
    tests = TestSettings(runner=runners[0], directory=min(claims)[1] if len(claims) == 1 else None)
    return tests, f"{tests.runner}; setup: {describe_setup(repo, project.commit, tests)}"


def _choose_agent(checkout: Checkout, found: Discovery) -> CliKind:
    def merit(kind: CliKind) -> tuple[bool, bool, bool]:
        loads_instructions = bool(AGENTS[kind].loading(found.files, checkout.text).always)
        return loads_instructions, bool(shutil.which(AGENTS[kind].PROGRAM)), kind == "claude"

    return max(AGENTS, key=merit)


def _things_to_fix_first(checkout: Checkout, gate: GateConfig) -> Iterator[str]:
    if problem := SANDBOXES[gate.sandbox]([]).problem():
        yield f"First: {problem}\n"
    if checkout.repo.is_shallow():
        yield "First: this clone is too shallow to mine\n  fix: git fetch --unshallow\n"
    if checkout.ignored([GATE_FILE]):
        yield f"First: git ignores {GATE_FILE}\n  fix: add `!/{PROBES_DIR}/` to .gitignore\n"
