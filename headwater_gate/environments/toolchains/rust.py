"""Rust: the fetched crates, and the toolchain behind rustup's shims."""

import os
import re
import shutil
from contextlib import suppress
from functools import partial
from pathlib import Path

import tomlkit

from headwater_gate.base.errors import CannotJudge
from headwater_gate.environments.commit_files import CommitFiles, dig
from headwater_gate.environments.toolchains.commands import tool_output
from headwater_gate.environments.toolchains.context import BuildContext
from headwater_gate.environments.toolchains.installer import link_all
from headwater_gate.environments.toolchains.interface import Prepared
from headwater_gate.environments.toolchains.registries import user_file
from headwater_gate.sandbox.job import JobResources, Mount

_MANIFESTS = ("Cargo.toml", "Cargo.lock", "**/.cargo/config*")
_PINS = ("rust-toolchain.toml", "rust-toolchain")


def installs(project: CommitFiles, directory: str) -> list[str]:
    return ["cargo fetch"]


def prepare(context: BuildContext) -> Prepared:
    """Fetch the crates of both commits."""
    root = _toolchain(context.real_fix, context.directory)
    tools = JobResources((Mount(root),), path=(f"{root}/bin",))
    install_steps = context.install_steps(installs, _MANIFESTS, ".")
    context.identity.append(tool_output(f"{root}/bin/rustc", "--version"))
    shared = context.cached(str(root), partial(_install, context, install_steps, tools))

    def attach(tree: Path, home: Path) -> JobResources:
        (home / ".cargo").mkdir(exist_ok=True)
        link_all((shared / "home").glob("[!.]*"), home / ".cargo")
        lock = tree / context.directory / "Cargo.lock"
        if lock.parent.is_dir() and not os.path.lexists(lock) and (shared / lock.name).exists():
            shutil.copyfile(shared / lock.name, lock)
        path = (str(shared / "home/bin"),)
        return tools + JobResources((Mount(shared),), path=path, env={"CARGO_NET_OFFLINE": "true"})

    return Prepared(attach)


def _toolchain(project: CommitFiles, directory: str) -> Path:
    """The toolchain that the project pins if it is installed, or else the user's default."""
    folder = project.nearest(directory, *_PINS) or "."
    pins = "".join(project.text(folder, name) for name in _PINS)
    if pinned := re.search(r"""(?:channel\s*=\s*["']|\A)(\w[\w.-]*)""", pins):
        with suppress(CannotJudge):
            rustc = tool_output(
                "env", "RUSTUP_AUTO_INSTALL=0", "rustup", "which", "--toolchain", pinned[1], "rustc"
            )
            return Path(rustc).resolve().parent.parent
    return Path(tool_output("rustc", "--print", "sysroot")).resolve()


def _install(
    context: BuildContext,
    install_steps: list[tuple[CommitFiles, list[str]]],
    tools: JobResources,
    shared: Path,
) -> None:
    (shared / "home").mkdir()
    users_home = Path(os.environ.get("CARGO_HOME") or Path.home() / ".cargo")
    sources = dig(tomlkit.parse(user_file(users_home / "config.toml")).unwrap(), "source")
    (shared / "home/config.toml").write_text(tomlkit.dumps({"source": sources}), "utf-8")
    for project, attempts in install_steps:
        with context.install_dir(project, shared) as checkout:
            checkout.run(attempts, tools + JobResources(env={"CARGO_HOME": str(shared / "home")}))
            lock = checkout.tree / context.directory / "Cargo.lock"
            if project is context.start and lock.is_file() and not lock.is_symlink():
                shutil.copyfile(lock, shared / lock.name)
