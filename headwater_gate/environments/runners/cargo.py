"""`cargo test`. A target is the root file of a test target, such as tests/api.rs or src/lib.rs.

A crate's manifest is the target for its doctests.
"""

import posixpath
import re
from collections.abc import Callable, Sequence
from pathlib import PurePosixPath
from types import MappingProxyType
from typing import Any

from headwater_gate.base.paths import folder_of, join, upwards
from headwater_gate.environments.commit_files import CommitFiles, dig, table
from headwater_gate.environments.runners.interface import (
    Invocation,
    Key,
    Manifest,
    Runner,
    TestRequest,
    TestStatuses,
    status_of,
)
from headwater_gate.environments.toolchains import rust
from headwater_gate.models.config import TestSettings
from headwater_gate.workspace.classify_paths import is_test

_MANIFEST = "Cargo.toml"
_TARGET_FOLDERS = {"bin": "src/bin", "test": "tests"}
"""Where cargo finds targets that the manifest does not list."""
# A message may stand between the result and the name.
_RESULT = re.compile(r"^(ok|failed|ignored)(?::.*)? (\S+)$", re.MULTILINE)
# The line number in a doctest's name moves with every edit above it.
_DOCTEST_RESULT = re.compile(r"^(ok|failed|ignored) (\S+ - .*?) ?\(line \d+\)", re.MULTILINE)
_QUICK_BUILD = {"CARGO_INCREMENTAL": "0", "CARGO_PROFILE_DEV_DEBUG": "0"}
_is_test = is_test(TestSettings())


def _targets(project: CommitFiles, crate: str) -> dict[str, list[str]]:
    """Each target's root file, with the flags that select it."""
    manifest = project.manifest(crate, _MANIFEST)
    targets = {
        join(crate, table(manifest, "lib").get("path", "src/lib.rs")): ["--lib"],
        join(crate, "src/main.rs"): ["--bin", str(dig(manifest, "package", "name"))],
    }
    for kind, folder in _TARGET_FOLDERS.items():
        for path in project.matching(["*.rs"], join(crate, folder)):
            name, *below = PurePosixPath(path).relative_to(join(crate, folder)).parts
            if below in ([], ["main.rs"]):
                targets[path] = [f"--{kind}", name.removesuffix(".rs")]
    if table(manifest, "package").get("autotests") is False:
        targets = {path: flags for path, flags in targets.items() if flags[0] != "--test"}
    for kind in _TARGET_FOLDERS:
        for declared in dig(manifest, kind):
            name = str(dig(declared, "name"))
            found = [path for path, flags in targets.items() if flags == [f"--{kind}", name]]
            if own_path := dig(declared, "path"):
                path = join(crate, own_path)
            elif found:
                path = found[0]
            else:
                path = join(crate, f"tests/{name}.rs" if kind == "test" else "src/main.rs")
            features = [f"--features={feature}" for feature in dig(declared, "required-features")]
            targets[path] = [f"--{kind}", name, *features]
    return {path: flags for path, flags in targets.items() if project.has(path)}


class Cargo(Runner):
    toolchain = rust
    manifests = (_MANIFEST,)
    settings = (".cargo/", "rust-toolchain", "rust-toolchain.toml", "/target/")
    sections = MappingProxyType(
        {_MANIFEST: [("test",), ("profile",), ("lib", "harness"), ("package", "autotests")]}
    )
    # Each target writes the report anew, and one that does not compile would stop them all.
    runs_targets_separately = True

    def project_dir_for(self, project: CommitFiles, path: str) -> str | None:
        crate = project.nearest(folder_of(path), _MANIFEST)
        if not crate or not (path.endswith(".rs") or _stands_for_doctests(path)):
            return None
        above = (up for up in upwards(crate) if "workspace" in project.manifest(up, _MANIFEST))
        return next(above, crate)

    def test_target(self, project: CommitFiles, path: str) -> str | None:
        crate = project.nearest(folder_of(path), _MANIFEST)
        if not crate or not path.endswith(".rs") or not _is_test(path):
            return None
        targets = _targets(project, crate)
        if path in targets:
            return path
        if "#[test]" not in project.text(path) and "::test" not in project.text(path):
            return None
        # A module with tests belongs to the target whose root lies nearest above it.
        roots = []
        for folder in upwards(folder_of(path)):
            roots += [root for root in targets if folder_of(root) == folder]
        module = PurePosixPath(path.removesuffix("/mod.rs")).stem
        for root in roots:
            if re.search(rf"\bmod {module}\b", project.text(root)):
                return root
        return roots[0] if roots else None

    def inline_targets(self, project: CommitFiles) -> set[str]:
        if not project.matching([_MANIFEST]):
            return set()
        found = project.mentioning(["#[test]", "cfg(test)"])
        sources = (path for path in found if path.endswith(".rs") and not _is_test(path))
        crates = filter(None, {project.nearest(folder_of(path), _MANIFEST) for path in sources})
        roots: set[str] = set()
        for crate in crates:
            roots.update(root for root in _targets(project, crate) if not _is_test(root))
        return roots | _doctest_targets(project)

    def test_dependencies(
        self,
        start: Manifest,
        real_fix: Manifest,
        changed: Manifest,
        is_left_out: Callable[[str], bool],
    ) -> dict[Key, Any]:
        """The crates that the real fix added or edited, and those that the change removed.

        Other entries stay as the change has them, since a right fix may keep or add any crate.
        """
        wanted: dict[Key, Any] = {}
        for key in (("dev-dependencies",), ("workspace", "dependencies")):
            before, present = table(start, *key), table(changed, *key)
            for name, entry in table(real_fix, *key).items():
                if name not in present or entry != before.get(name):
                    wanted[(*key, name)] = entry
        # Tests may also import an ordinary dependency that this change does without.
        available = table(changed, "dependencies").keys() | table(changed, "dev-dependencies")
        for name, entry in table(real_fix, "dependencies").items():
            # A local crate may exist only in the real fix, and tests can have no optional one.
            is_plain = table(entry).keys().isdisjoint({"path", "workspace", "optional"})
            if is_plain and name not in available:
                wanted.setdefault(("dev-dependencies", name), entry)
        return wanted | _without_gone_crates(changed, wanted, is_left_out)

    def build_without_tests(self, request: TestRequest) -> Invocation | None:
        """Unit tests are compiled as one with the product, which then sees their dependencies."""
        selection, _ = _selection(request)
        if "--lib" not in selection and "--bin" not in selection:
            return None
        return Invocation(["cargo", "build"], selection, _QUICK_BUILD)

    def invoke(self, request: TestRequest) -> Invocation:
        selection, harness_options = _selection(request)
        # The test binary's log is the one report that stable Rust keeps apart from the output.
        arguments = [*selection, "--", *harness_options, "--logfile", request.report]
        return Invocation(["cargo", "test"], arguments, _QUICK_BUILD)

    def read(self, report: bytes, request: TestRequest) -> TestStatuses:
        target = request.targets[0]
        if _stands_for_doctests(target):
            for result, name in _DOCTEST_RESULT.findall(report.decode(errors="replace")):
                yield f"{target}::{name}", status_of(result, passed="ok", failed="failed")
            return
        # A test inside a source file is the agent's to write, rename or leave out.
        report_all = request.inline or _is_test(target)
        words = set() if report_all else _words_in_test_files(request.project, folder_of(target))
        for result, name in _RESULT.findall(report.decode(errors="replace")):
            is_control = request.control and request.control in name
            if report_all or is_control or name.rpartition("::")[2] in words:
                yield f"{target}::{name}", status_of(result, passed="ok", failed="failed")


def _selection(request: TestRequest) -> tuple[list[str], list[str]]:
    """cargo's options for the request's target, and the user's options for the test binary."""
    project, target = request.project, request.targets[0]
    crate = project.nearest(folder_of(target), _MANIFEST) or "."
    manifest = posixpath.relpath(join(crate, _MANIFEST), request.directory)
    flags = (_targets(project, crate) | {join(crate, _MANIFEST): ["--doc"]}).get(target, ["--lib"])
    options, harness_options = _options_for(project.manifest(crate, _MANIFEST), request.args)
    return ["--manifest-path", manifest, *flags, *options], harness_options


def _stands_for_doctests(path: str) -> bool:
    return posixpath.basename(path) == _MANIFEST and not _is_test(path)


def _doctest_targets(project: CommitFiles) -> set[str]:
    """The manifest of each library whose documentation may hold examples."""
    manifests = set()
    for path in project.matching(["*.rs"]):
        crate = project.nearest(folder_of(path), _MANIFEST)
        if not crate or _is_test(path) or (manifest := join(crate, _MANIFEST)) in manifests:
            continue
        has_examples = re.search(r"//[/!] *```|doc *= *include_str", project.text(path))
        if has_examples and ["--lib"] in _targets(project, crate).values():
            manifests.add(manifest)
    return {p for p in manifests if table(project.manifest(p), "lib").get("doctest") is not False}


def _without_gone_crates(
    changed: Manifest, wanted: dict[Key, Any], is_left_out: Callable[[str], bool]
) -> dict[Key, Any]:
    """Edits that remove the crates for tests whose folder the tested tree will lack."""
    edits: dict[Key, Any] = {}
    for name, entry in table(changed, "dev-dependencies").items():
        folder, key = table(entry).get("path"), ("dev-dependencies", name)
        if key not in wanted and folder and is_left_out(join(str(folder), _MANIFEST)):
            edits[key] = None
    members = list(dig(changed, "workspace", "members"))
    kept = [m for m in members if "*" in str(m) or not is_left_out(join(str(m), _MANIFEST))]
    if kept != members:
        edits["workspace", "members"] = kept
    return edits


def _options_for(manifest: Manifest, args: Sequence[str]) -> tuple[list[str], list[str]]:
    """Split `tests.args` into cargo's own and the test binary's.

    A workspace's command names the features of all its crates, and cargo rejects those that
    this crate lacks.
    """
    words, options = list(args), []
    known = {*table(manifest, "features"), *table(manifest, "dependencies")}
    own_prefix = f"{dig(manifest, 'package', 'name')}/"
    while words and (word := words.pop(0)) != "--":
        name, _, listed = word.partition("=")
        if name not in ("--features", "-F"):
            options.append(word)
            continue
        if not listed and words:
            listed = words.pop(0)
        for feature in listed.replace(",", " ").split():
            if (feature := feature.removeprefix(own_prefix)).partition("/")[0] in known:
                options.append(f"--features={feature}")
    return options, words


def _words_in_test_files(project: CommitFiles, folder: str) -> set[str]:
    words: set[str] = set()
    for file in filter(_is_test, project.matching(["*.rs"], folder)):
        words.update(re.findall(r"\w+", project.text(file)))
    return words
