"""The table of sandboxes."""

from collections.abc import Callable, Sequence
from pathlib import Path

from headwater_gate.base.git import Repo
from headwater_gate.models.config import SandboxName
from headwater_gate.sandbox.bubblewrap import Bubblewrap
from headwater_gate.sandbox.job import Sandbox
from headwater_gate.sandbox.no_sandbox import NoSandbox

SANDBOXES: dict[SandboxName, Callable[[Sequence[Path]], Sandbox]] = {
    "bubblewrap": Bubblewrap,
    "none": NoSandbox,
}


def open_sandbox(name: SandboxName, repo: Repo, *hidden: Path) -> Sandbox:
    """Return a working sandbox that hides the checkout, its objects and the given folders."""
    objects = repo.shared_folder()
    sandbox = SANDBOXES[name]([repo.root, objects, *hidden])
    if problem := sandbox.problem():
        raise problem
    return sandbox
