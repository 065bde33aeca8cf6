"""Fresh copies of a probe's starting tree, each with a change applied and ready to run in."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from headwater_gate.base.errors import CannotJudge
from headwater_gate.base.files import is_full, subfolder
from headwater_gate.base.settings import Command, argv
from headwater_gate.sandbox.job import Job, Provision
from headwater_gate.sandbox.process import Exit, execute
from headwater_gate.verify.environment import Environment
from headwater_gate.verify.turns import in_company
from headwater_gate.workspace.trees import Change, copy_tree, lay, stripped


@dataclass(frozen=True)
class Copies:
    environment: Environment
    start: Path
    """The starting commit's files, as `export_start` writes them."""

    @contextmanager
    def tree(self, *changes: Change) -> Iterator[tuple[Path, Path, Provision]]:
        """A tree with the changes applied in order, a home, and what a job in them needs."""
        scratch = self.environment.site.scratch
        with subfolder(scratch) as folder:
            tree, home = folder / "tree", folder / "home"
            home.mkdir()
            copy_tree(self.start, tree)
            provision = self.environment.attach(tree, home)
            for change in changes:
                lay(change, tree)
            yield tree, home, provision
            if is_full(folder):
                raise CannotJudge(f"disk-full: no space is left in {scratch}", "free some")

    def run(self, command: Command, change: Change) -> Exit:
        """Run a command on the tree as the agent left it: with its own tests, and no hidden one."""
        site = self.environment.site
        left_out = stripped(site.corpus)
        kept = {path: file for path, file in change.items() if not left_out(path)}
        with in_company(), self.tree(kept) as (tree, home, provision):
            job = Job(argv(command), tree, home, site.settings.timeout, provision=provision)
            return execute(site.sandbox, job)
