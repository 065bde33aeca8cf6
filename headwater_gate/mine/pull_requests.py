"""Ask GitHub what git does not know: a pull request's issues, and a rebase merge's commits."""

from collections.abc import Callable, Iterable, Sequence

from headwater_gate.base.errors import GateError
from headwater_gate.base.git import Repo
from headwater_gate.github.client import connect
from headwater_gate.github.pulls import PullRequest, pull_requests
from headwater_gate.mine.history import MergedChange, join_series

_LONGEST_REBASE = 100
"""GitHub rebases no more commits than this."""
_WITHOUT_GITHUB = "prompts will come from commit messages, and rebase merges will be missed"


class PullRequestLookup:
    """Finds commits' pull requests. Without GitHub it finds none, and mining goes on."""

    def __init__(self, repo: Repo, note: Callable[[str], None]) -> None:
        self._github = connect(repo, note)
        self._note = note
        self._pulls: dict[str, PullRequest | None] = {}
        if not self._github:
            note(
                f"No GitHub token or remote was found, so {_WITHOUT_GITHUB}. "
                "To use GitHub's issues, set GH_TOKEN or run `gh auth login`."
            )

    def pulls(self, commits: Iterable[str]) -> dict[str, PullRequest]:
        wanted = list(commits)
        if self._github and (unknown := [oid for oid in wanted if oid not in self._pulls]):
            try:
                self._pulls |= dict.fromkeys(unknown) | pull_requests(self._github, unknown)
            except GateError as error:
                self._github = None
                self._note(f"{error}\nGoing on without GitHub: {_WITHOUT_GITHUB}.")
        return {oid: pull for oid in wanted if (pull := self._pulls.get(oid))}

    def corrected(self, history: Sequence[MergedChange], depth: int) -> list[MergedChange]:
        """Give the newest `depth` changes the pull request numbers and bases that GitHub has."""
        pulls = self.pulls(change.merge for change in history[: depth + _LONGEST_REBASE])
        if not pulls:
            return list(history)
        by_merge = {change.merge: change for change in history}
        numbers = {}
        for tip in history[:depth]:
            if not (pull := pulls.get(tip.merge)) or pull.merge_commit != tip.merge:
                continue
            oid = tip.merge
            for _ in range(pull.commits):
                if pulls.get(oid) != pull:
                    break
                numbers[oid] = pull.number
                oid = by_merge[oid].base
        return join_series(each._replace(pr=numbers.get(each.merge, each.pr)) for each in history)
