"""Any other project: the system's programs, a Python, and what `tests.setup` leaves behind."""

import shutil
from functools import partial
from pathlib import Path

from headwater_gate.environments.commit_files import CommitFiles
from headwater_gate.environments.toolchains.interface import BuildContext, Prepared, copy_into
from headwater_gate.sandbox.job import JobResources, Mount
from headwater_gate.sandbox.programs import own_python


def installs(project: CommitFiles, directory: str) -> list[str]:
    return ["true"]


def prepare(site: BuildContext) -> Prepared:
    if not site.settings.setup:
        return Prepared(lambda tree, home: _python())
    site.stages(installs, (), site.directory)
    # We cannot tell dependencies from built code here, so no other commit shares this.
    # What the setup leaves may link to the programs that it ran, and those move in an upgrade.
    programs = [str(mount.source) for mount in (_python() + site.programs).mounts]
    kept = site.cached([site.start.commit, site.corpus, programs], partial(_set_up, site))

    def attach(tree: Path, home: Path) -> JobResources:
        copy_into(kept / "tree", tree)
        copy_into(kept / "home", home)
        return _python() + JobResources((Mount(kept),))

    return Prepared(attach)


def _python() -> JobResources:
    program, provision = own_python()
    return provision + JobResources(path=(str(program.parent),))


def _set_up(site: BuildContext, kept: Path) -> None:
    with site.bench(site.start, kept) as bench:
        settings = {*bench.home.iterdir(), bench.home / ".tmp"}
        bench.run(site.own_setup, _python())
        bench.keep_new_files(site.start, kept / "tree")
        (kept / "home").mkdir()
        for path in set(bench.home.iterdir()) - settings:
            shutil.move(path, kept / "home")
