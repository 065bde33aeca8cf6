"""Apart from the rest, so that `audit` can ask without importing it."""

from headwater_gate.base.git import SHELF, Repo
from headwater_gate.shelf.layout import gate_file


def gate_on_disk(repo: Repo) -> str | None:
    return gate_file(f"{SHELF}/{path.name}" for path in (repo.root / SHELF).glob("*"))
