"""Which of a step's changes are to the corpus."""

from headwater_gate.base.git import SYMLINK, Repo
from headwater_gate.base.patterns import matcher
from headwater_gate.base.settings import Gate
from headwater_gate.guard.step import difference, empty_tree
from headwater_gate.workspace.corpus import link_target
from headwater_gate.workspace.trees import read_entries


def corpus_among(paths: list[str], gates: list[Gate], repo: Repo, commit: str | None) -> list[str]:
    """By any of the gates' lists, and with what the corpus's links point to."""

    def listed(path: str) -> bool:
        return any(matcher(gate.corpus)(path) for gate in gates)

    entries = difference(repo, empty_tree(repo), commit)
    links = {path: e for path, e in entries.items() if e.mode == SYMLINK and listed(path)}
    targets = tuple(f"{link_target(p, link)}/" for p, link in read_entries(repo, links).items())
    return [path for path in paths if listed(path) or f"{path}/".startswith(targets)]
