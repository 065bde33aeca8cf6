"""Write what a repository lacks, and say what was found. Nothing of the user's is overwritten."""

import os
import shlex
import shutil
from collections import defaultdict
from collections.abc import Iterator

from headwater_gate.agents.registry import AGENTS, cloud_in_use
from headwater_gate.audit.checkout import Checkout, gate_on_disk
from headwater_gate.audit.checks import audit
from headwater_gate.audit.discovery import Discovery, discover, once_held, uncovered
from headwater_gate.base.errors import BadInput
from headwater_gate.base.files import write_atomically
from headwater_gate.base.git import PROBES_DIR, Repo, in_probes_dir
from headwater_gate.base.text import pluralize
from headwater_gate.draft.rules import draft_rules
from headwater_gate.environments.commit_files import CommitFiles
from headwater_gate.environments.detect import describe_setup
from headwater_gate.environments.runner_options import with_project_options
from headwater_gate.environments.runners.registry import RUNNERS
from headwater_gate.grade.verdicts import abbreviate
from headwater_gate.guard.install import hook_advice
from headwater_gate.models.config import CliKind, GateConfig, TestSettings
from headwater_gate.onboarding.gate_file import gate_text
from headwater_gate.onboarding.origin import own_origin
from headwater_gate.onboarding.workflow import write_workflow
from headwater_gate.probe_files.layout import GATE_FILE, RULES_FILE
from headwater_gate.probe_files.load import find_rules, load_gate
from headwater_gate.probe_files.schema import write_schemas
from headwater_gate.probe_files.write import add_rules
from headwater_gate.sandbox.registry import SANDBOXES
from headwater_gate.workspace.classify_paths import is_test

_MOST_SHOWN = 6
_HARMLESS_ENDINGS = (".schema.json", ".md", ".jsonl", ".gitkeep", RULES_FILE)
_NEXT = """Next:
  headwater-gate mine
  headwater-gate run --tier smoke --out {out}
Both are free. Before a paid run, `headwater-gate doctor` checks that all is ready."""


def initialise(repo: Repo) -> Iterator[str]:
    """Write gate.yml, rules.yml, their schemas and the workflow, and yield the lines to print."""
    checkout = Checkout(repo)
    found = discover(checkout, once_held(checkout))
    if existing := gate_on_disk(repo):
        yield f"Kept {existing}."
        if missing := uncovered(checkout, found, load_gate(repo.root).corpus):
            yield f"  Its `corpus` does not cover {abbreviate(missing)}, so every arm keeps them."
            yield "  To measure them, add them to `corpus` and run `headwater-gate bump`."
    else:
        yield from _write_gate(checkout, found)
    gate = load_gate(repo.root)
    write_schemas(repo.root / PROBES_DIR)
    yield from _write_rules(repo)
    yield from write_workflow(repo, gate)
    if findings := audit(repo, gate):
        count = pluralize(len(findings), "finding")
        yield f"`headwater-gate audit` has {count} in the instruction files. Run it to see more."
    yield from ("", hook_advice(repo, own_origin()), "")
    yield from _things_to_fix_first_few(checkout, gate)
    yield _NEXT.format(out=shlex.quote(f"{repo.root}-smoke"))


def _write_gate(checkout: Checkout, found: Discovery) -> Iterator[str]:
    repo = checkout.repo
    _require_free_probes_folder(checkout)
    tests, about_tests = _detect_tests(repo)
    kind = _choose_agent(checkout, found)
    write_atomically(repo.root / GATE_FILE, gate_text(found, tests, about_tests, kind).encode())
    yield f"Wrote {GATE_FILE}."
    if found.files:
        shallowest = sorted(found.files, key=lambda path: (path.count("/"), path.startswith(".")))
        yield f"  instruction files: {_first_few(shallowest)}"
    else:
        yield "  instruction files: none yet. Write an AGENTS.md to have something to measure."
    for reason in sorted(set(found.left_out.values())):
        paths = sorted(path for path in found.left_out if found.left_out[path] == reason)
        yield f"  left out ({reason}): {_first_few(paths)}"
    if found.candidates:
        yield f"  linked documents that you may want to add: {_first_few(found.candidates)}"
    yield f"  tests: {about_tests}"
    if cloud := cloud_in_use(AGENTS[kind], os.environ):
        yield f"  agent: {kind} through {cloud}, since {AGENTS[kind].CLOUDS[cloud].switch} is set"
    else:
        yield f"  agent: {kind}"


def _write_rules(repo: Repo) -> Iterator[str]:
    """Draft the first rules. A second `init` must not bring back one that the user deleted."""
    if existing := find_rules(repo.root):
        yield f"Kept {existing}."
        return
    draft = draft_rules(repo)
    if draft.rules:
        count = pluralize(len(draft.rules), "rule")
        yield f"Wrote {add_rules(repo.root, draft.rules)}, with {count} to check on every trial."
        yield f"  {_first_few(list(draft.rules))}"
        yield "  They are drafts from your instruction files. Delete any that is not what you mean."
    if not draft.rules:
        yield "No rule could be drafted, so runs will not show what the agent obeys."
        yield "  `headwater-gate rules draft` says how to write a first one."
    elif draft.left_to_write:
        count = pluralize(len(draft.left_to_write), "sentence")
        yield f"`headwater-gate rules draft` lists {count} for which it could draft no rule."


def _first_few(paths: list[str]) -> str:
    rest = paths[_MOST_SHOWN:]
    return ", ".join(paths[:_MOST_SHOWN]) + (f" and {len(rest)} more" if rest else "")


def _require_free_probes_folder(checkout: Checkout) -> None:
    """Reject a `probes/` that holds the project's own files, since agents never see that folder."""
    paths = [path for path in checkout.files if path == PROBES_DIR or in_probes_dir(path)]
    probe_folders = tuple(p.removesuffix("probe.yml") for p in paths if p.endswith("/probe.yml"))
    project_files = []
    for path in paths:
        if not path.startswith(probe_folders) and not path.endswith(_HARMLESS_ENDINGS):
            project_files.append(path)
    if project_files:
        raise BadInput(
            f"this folder already holds project files ({abbreviate(project_files)}). "
            "headwater-gate needs it for its probes, and hides it from agents",
            "move those files to another folder",
            file=PROBES_DIR,
        )


def _detect_tests(repo: Repo) -> tuple[TestSettings, str]:
    """Return the settings that all tests have in common, and a line that describes them."""
    head = repo.commit("HEAD")
    project = CommitFiles(repo, head or "")
    test_files = filter(is_test(TestSettings()), project.entries) if head else ()
    directories = defaultdict(set)
    for path in test_files:
        for name, runner in RUNNERS.items():
            if directory := runner.project_dir_for(project, path):
                directories[name].add(directory)
    if not directories:
        return TestSettings(), "none detected; to name a runner, see docs/reference/settings.md"
    if len(directories) > 1:
        return TestSettings(), f"{', '.join(sorted(directories))}; detected for each pull request"
    [(name, found)] = directories.items()
    tests = TestSettings(runner=name, directory=found.pop() if len(found) == 1 else None)
    tests = with_project_options(tests, project)
    return tests, f"{tests.runner}; setup: {describe_setup(repo, project.commit, tests)}"


def _choose_agent(checkout: Checkout, found: Discovery) -> CliKind:
    """Prefer a CLI that loads the instruction files, then an installed one, then the first."""

    def merit(kind: CliKind) -> tuple[bool, bool]:
        loads_instructions = bool(AGENTS[kind].auto_loaded_files(found.files, checkout.text).always)
        return loads_instructions, bool(shutil.which(AGENTS[kind].PROGRAM))

    return max(AGENTS, key=merit)


def _things_to_fix_first_few(checkout: Checkout, gate: GateConfig) -> Iterator[str]:
    if problem := SANDBOXES[gate.sandbox]([]).problem():
        yield f"First: {problem}\n"
    if checkout.repo.is_shallow():
        yield "First: this clone is shallow, so it cannot be mined\n  fix: git fetch --unshallow\n"
    if checkout.ignored([GATE_FILE]):
        yield f"First: git ignores {GATE_FILE}\n  fix: add `!/{PROBES_DIR}/` to .gitignore\n"
