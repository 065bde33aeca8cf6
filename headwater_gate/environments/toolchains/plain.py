"""Any other project: the system's programs, a Python, and what `tests.setup` leaves behind."""

import shutil
from functools import partial
from pathlib import Path

from headwater_gate.environments.commit_files import CommitFiles
from headwater_gate.environments.toolchains.context import BuildContext
from headwater_gate.environments.toolchains.installer import copy_into
from headwater_gate.environments.toolchains.interface import Prepared
from headwater_gate.sandbox.job import JobResources, Mount
from headwater_gate.sandbox.programs import own_python


def installs(project: CommitFiles, directory: str) -> list[str]:
    return ["true"]


def prepare(context: BuildContext) -> Prepared:
    """Run `tests.setup` once, if there is one, and keep the files that it leaves."""
    if not context.settings.setup:
        return Prepared(lambda tree, home: _python())
    context.install_steps(installs, (), context.directory)
    # All that the setup leaves in the tree is kept, so no other commit shares this.
    # What the setup leaves may link to the programs that it ran, and those move in an upgrade.
    programs = [str(mount.source) for mount in (_python() + context.programs).mounts]
    kept = context.cached(
        [context.start.commit, context.instruction_files, programs], partial(_set_up, context)
    )

    def attach(tree: Path, home: Path) -> JobResources:
        copy_into(kept / "tree", tree)
        copy_into(kept / "home", home)
        return _python() + JobResources((Mount(kept),))

    return Prepared(attach)


def _python() -> JobResources:
    program, resources = own_python()
    return resources + JobResources(path=(str(program.parent),))


def _set_up(context: BuildContext, kept: Path) -> None:
    with context.install_dir(context.start, kept) as checkout:
        settings = {*checkout.home.iterdir(), checkout.home / ".tmp"}
        checkout.run(context.own_setup, _python())
        checkout.keep_new_files(context.start, kept / "tree")
        (kept / "home").mkdir()
        for path in set(checkout.home.iterdir()) - settings:
            shutil.move(path, kept / "home")
