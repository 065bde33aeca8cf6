"""Node: every node_modules folder of one install, and the package manager that made it."""

import json
import os
import re
import shlex
import shutil
from functools import partial
from itertools import chain
from pathlib import Path

from headwater_gate.base.files import remove_tree
from headwater_gate.base.paths import folder_of, join, upwards
from headwater_gate.environments.commit_files import CommitFiles, table
from headwater_gate.environments.toolchains.commands import tool_output
from headwater_gate.environments.toolchains.context import BuildContext
from headwater_gate.environments.toolchains.interface import Prepared
from headwater_gate.environments.toolchains.node_dropped import add_dropped, dropped_packages
from headwater_gate.environments.toolchains.node_versions import node_for
from headwater_gate.sandbox.job import JobResources, Mount
from headwater_gate.sandbox.programs import mounts_for_prefix, mounts_for_program
from headwater_gate.workspace.trees import copy_tree

_LOCKS = ("pnpm-lock.yaml", "yarn.lock", "package-lock.json", "npm-shrinkwrap.json")
_MANIFESTS = (*_LOCKS, "package.json", "pnpm-workspace.yaml", ".npmrc", ".yarnrc*", "*.patch")
_PNPM_FOR_LOCK = {"5": "7", "6": "8"}
_GENERATES = re.compile(r"generate|codegen|node_modules|^(node|tsx|ts-node|sh|bash) ")
# Where test runners and bundlers insist on writing.
_CACHES = (".cache", ".vite", ".vite-temp", ".vitest", ".tmp")
# In capitals: a package manager blanks the others for its scripts, and so for nested calls.
_SETTINGS = {
    "npm": {},
    "pnpm": {
        "NPM_CONFIG_MANAGE_PACKAGE_MANAGER_VERSIONS": "false",
        "NPM_CONFIG_PACKAGE_MANAGER_STRICT": "false",
        "NPM_CONFIG_VERIFY_DEPS_BEFORE_RUN": "false",
        # pnpm 11 no longer reads npm's variables.
        "PNPM_CONFIG_VERIFY_DEPS_BEFORE_RUN": "false",
    },
    "yarn": {"YARN_NODE_LINKER": "node-modules"},
}


def root_of(project: CommitFiles, directory: str) -> str:
    """Where the install runs: beside the lock, or at the top of the workspace."""
    workspaces = (up for up in upwards(directory) if _is_workspace_root(project, up))
    return project.nearest(directory, *_LOCKS) or next(workspaces, directory)


def _is_workspace_root(project: CommitFiles, folder: str) -> bool:
    listed = "workspaces" in project.manifest(folder, "package.json")
    return listed or project.has(folder, "pnpm-workspace.yaml")


def manager_of(project: CommitFiles, directory: str) -> str:
    root = root_of(project, directory)
    if project.has(root, "pnpm-lock.yaml") or project.has(root, "pnpm-workspace.yaml"):
        return "pnpm"
    return "yarn" if project.has(root, "yarn.lock") else "npm"


def installs(project: CommitFiles, directory: str) -> list[str]:
    root, manager = root_of(project, directory), manager_of(project, directory)
    if manager == "pnpm":
        steps = ["pnpm install --frozen-lockfile", "pnpm install --no-frozen-lockfile"]
    elif manager == "yarn" and "__metadata:" in project.text(root, "yarn.lock"):
        return ["yarn install", "yarn install --no-immutable --mode=skip-build"]
    elif manager == "yarn":
        steps = ["yarn install --ignore-engines"]
    else:
        dated = f"npm install --legacy-peer-deps --before {project.day}T23:59:59Z"
        steps = ["npm ci", dated] if project.nearest(root, *_LOCKS) == root else [dated]
    return [*steps, f"{steps[-1]} --ignore-scripts"]


def _manager_releases(project: CommitFiles, directory: str) -> list[str]:
    """The package manager as the project pins it, then one that reads its lock."""
    root, manager = root_of(project, directory), manager_of(project, directory)
    pinned = _pinned_manager(project, directory)
    if manager == "pnpm":
        lock = re.search(r"lockfileVersion: \D?(\d+)", project.text(root, "pnpm-lock.yaml"))
        # Early releases of pnpm 7 and 8 do not work on today's Node.
        old = _PNPM_FOR_LOCK.get(lock[1] if lock else "")
        versions = [old] if old else [*pinned, "10"]
        return [f"pnpm@{version}" for version in versions]
    if "__metadata:" in project.text(root, "yarn.lock"):
        return [f"@yarnpkg/cli-dist@{version}" for version in (*pinned, "4")]
    fallback = ["yarn@1"] if manager == "yarn" else []
    return [*(f"{manager}@{version}" for version in pinned), *fallback]


def _pinned_manager(project: CommitFiles, directory: str) -> list[str]:
    """The version in `packageManager`, if it is about the manager that made the lock."""
    manifest = project.manifest(root_of(project, directory), "package.json")
    pattern = rf"^{manager_of(project, directory)}@(\d+\.\d+\.\d+)"
    return re.findall(pattern, str(manifest.get("packageManager")))


def _note_missing_manager(context: BuildContext, project: CommitFiles, shared: Path) -> None:
    """Record that another major release stands in for the pinned package manager."""
    pinned = _pinned_manager(project, context.directory)
    manager = manager_of(project, context.directory)
    package = shared / "manager/node_modules" / manager / "package.json"
    if not pinned or not package.is_file():
        return
    used = json.loads(package.read_bytes())["version"]
    sentence = (
        f"the project pins {manager} {pinned[0]}, which needs another Node or could not be "
        f"downloaded, so {manager} {used} was used"
    )
    if used.split(".")[0] != pinned[0].split(".")[0] and sentence not in context.missing_tools:
        context.missing_tools.append(sentence)


def _generates_code(project: CommitFiles, root: str) -> bool:
    """Whether an install may write code made from the project's own into node_modules."""
    if project.matching(["*.prisma"], root):
        return True
    for path in project.matching(["package.json", "!node_modules/"], root):
        scripts = table(project.manifest(path), "scripts")
        for name in ("install", "postinstall", "prepare"):
            if _GENERATES.search(str(scripts.get(name))):
                return True
    return False


def prepare(context: BuildContext) -> Prepared:
    """Install the packages once. Each job gets the node_modules folders read-only."""
    root = root_of(context.real_fix, context.directory)
    node, missing_node = node_for(context.real_fix, root)
    context.missing_tools.extend(filter(None, [missing_node]))
    tools = JobResources()
    if node.parent != Path("/usr/bin"):
        tools += mounts_for_prefix(node.parent.parent)
    manager = manager_of(context.real_fix, context.directory)
    env = {"NPM_CONFIG_UPDATE_NOTIFIER": "false", **_SETTINGS[manager]}
    tools += JobResources(path=(str(node.parent),), env=env)
    tools += mounts_for_program("npm") or JobResources()
    install_steps = context.install_steps(installs, _MANIFESTS, root)
    if _generates_code(context.real_fix, root):
        context.keep_to_these_commits()
    dropped = dropped_packages(context.start, context.real_fix) if len(install_steps) > 1 else []
    context.identity.append(tool_output(str(node), "--version"))
    shared = context.cached(
        [str(node), dropped], partial(_install, context, install_steps, dropped, tools)
    )
    folders = json.loads((shared / "folders.json").read_bytes())
    _note_missing_manager(context, context.real_fix, shared)

    def attach(tree: Path, home: Path) -> JobResources:
        tree_in_job, mounts = context.sandbox.tree_path(tree), [Mount(shared / "manager")]
        for index, folder in enumerate(folders):
            source = shared / "tree" / folder
            (tree / folder).parent.mkdir(parents=True, exist_ok=True)
            if not context.sandbox.isolates:
                remove_tree(tree / folder)
                copy_tree(source, tree / folder)
                continue
            (tree / folder).mkdir(exist_ok=True)
            mounts.append(Mount(source, f"{tree_in_job}/{folder}"))
            for name in _CACHES:
                private = home / f".cache/node_modules/{index}{name}"
                private.mkdir(parents=True)
                mounts.append(Mount(private, f"{tree_in_job}/{folder}/{name}", writable=True))
        path = [f"{tree_in_job}/{up}/node_modules/.bin" for up in upwards(context.directory)]
        path.append(str(shared / "manager/node_modules/.bin"))
        env = {"NPM_CONFIG_FETCH_RETRIES": "0"}
        return JobResources(tuple(mounts), path=tuple(path), env=env) + tools

    return Prepared(attach)


def _install(
    context: BuildContext,
    install_steps: list[tuple[CommitFiles, list[str]]],
    dropped: list[tuple[str, str]],
    tools: JobResources,
    shared: Path,
) -> None:
    """The real fix's install serves every trial, with the packages that it dropped added to it."""
    (shared / "manager").mkdir()
    starting_folders = (
        _install_one(context, *install_steps[0], tools, shared, "earlier") if dropped else []
    )
    folders = _install_one(context, *install_steps[-1], tools, shared, "tree")
    if starting_folders:
        top = join(root_of(context.real_fix, context.directory), "node_modules")
        add_dropped(shared / "earlier", starting_folders, shared / "tree", top, dropped)
        folders = list(dict.fromkeys([*folders, top, *starting_folders]))
    for folder in folders:
        for name in _CACHES:
            remove_tree(shared / "tree" / folder / name)
            (shared / "tree" / folder / name).mkdir(parents=True, exist_ok=True)
    (shared / "folders.json").write_text(json.dumps(folders), "utf-8")


def _install_one(
    context: BuildContext,
    project: CommitFiles,
    attempts: list[str],
    tools: JobResources,
    shared: Path,
    part: str,
) -> list[str]:
    """Move one commit's node_modules folders to that part of `shared`, and give their paths."""
    installer = JobResources(path=(str(shared / "manager/node_modules/.bin"),)) + tools
    where = context.directory if context.settings.setup else root_of(project, context.directory)
    with context.install_dir(project, shared, where) as checkout:
        into = shlex.quote(str(shared / "manager"))
        fetches = [
            f"(cd {into} && npm install --prefix . --engine-strict {release})"
            for release in _manager_releases(project, context.directory)
        ]
        # Node brings an npm of its own, which stands in if the pinned one does not work.
        if manager_of(project, context.directory) == "npm":
            fetches.append("true")
        checkout.run(fetches, installer)
        _note_missing_manager(context, project, shared)
        checkout.run(attempts, installer)
        folders = []
        for parent, children, _ in os.walk(checkout.tree):
            if "node_modules" in children:
                children.remove("node_modules")
                if not (found := Path(parent, "node_modules")).is_symlink():
                    folders.append(found.relative_to(checkout.tree).as_posix())
        for folder in folders:
            _link_own_packages(project, checkout.tree, checkout.tree / folder)
            (shared / part / folder).parent.mkdir(parents=True, exist_ok=True)
            shutil.move(checkout.tree / folder, shared / part / folder)
    return folders


def own_packages(project: CommitFiles) -> dict[str, str]:
    """The folder of each package in the repository, by name."""
    packages = {}
    for path in project.matching(["package.json", "!node_modules/"]):
        name = project.manifest(path).get("name")
        if name and isinstance(name, str):
            packages[name] = folder_of(path)
    return packages


def _link_own_packages(project: CommitFiles, tree: Path, modules: Path) -> None:
    """Replace copies of the tree's packages, and later releases of them, by links to the tree.

    Earlier releases stay: the tools that depend on one need it built.
    """
    declared = "".join(project.text(path) for path in project.matching(["package.json"]))
    for name, folder in own_packages(project).items():
        own_version = _version(project.text(folder, "package.json"))
        copied = re.search(rf'"{re.escape(name)}"\s*:\s*"file:', declared)
        places = (name, f".pnpm/*/node_modules/{name}", f"*/node_modules/{name}")
        for copy in list(chain.from_iterable(map(modules.glob, places))):
            if copy.is_symlink() or not (copy / "package.json").is_file():
                continue
            release = _version((copy / "package.json").read_text("utf-8", errors="replace"))
            # pnpm keeps its copy of an injected workspace package under `NAME@file+FOLDER`.
            injected = "file+" in str(copy.relative_to(modules))
            if copied or injected or (any(own_version) and release > own_version):
                remove_tree(copy)
                copy.symlink_to(os.path.relpath(tree / folder, copy.parent))


def _version(manifest: str) -> tuple[int, ...]:
    found = re.search(r'"version"\s*:\s*"(\d+)\.(\d+)\.(\d+)', manifest)
    return tuple(map(int, found.groups())) if found else ()
