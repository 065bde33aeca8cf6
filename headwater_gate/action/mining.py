"""The task `mine`: keep one pull request open that offers the new probes."""

import os
from collections.abc import Sequence
from functools import partial

from headwater_gate.action.checkout import complete_checkout
from headwater_gate.action.context import ActionContext, ActionResult, Work
from headwater_gate.action.runner import LONGEST_COMMENT, cut, quoted
from headwater_gate.base.console import note
from headwater_gate.base.errors import BadInput, CannotJudge
from headwater_gate.base.git import PROBES_DIR, GitError, Repo
from headwater_gate.base.progress import show_progress
from headwater_gate.base.text import pluralize
from headwater_gate.github.client import GitHub, GitHubError, connect
from headwater_gate.mine.mining import mine, nothing_judged
from headwater_gate.mine.result import MiningResult
from headwater_gate.models.probe import Mined, Probe
from headwater_gate.probe_files.load import ProbeSet, load_shelf, load_shelf_at

BRANCH = "headwater-gate-probes"
# Mining looks at the newest merges. All of history could be a very large download on each push.
_LFS_COMMITS = 100
_TITLE = "Add probes mined from merged pull requests"
_ADVICE = (
    "Read each prompt before you merge: an agent will obey it. Commits that you push here are kept."
    " To turn a probe down, quarantine it; a deleted one is mined again."
)
_ORIGINS = {
    "git": "the commit message",
    "issue": "the linked issue, as it read before the fix",
    "pull_request": "the pull request's own text, which may give the fix away",
    "template": "a template",
}


def offer_probes(context: ActionContext) -> ActionResult | Work:
    repo = context.writer()
    if not (probe_set := load_shelf_at(repo, "HEAD")):
        return ActionResult("nothing was mined", sections=["This repository has no shelf yet."])
    if not (github := connect(repo, note, context.inputs.token)):
        raise BadInput("no pull request can be opened without a token", "leave out `token`")
    return Work(probe_set.gate.sandbox, partial(_mine_and_offer, context, repo, probe_set, github))


def _mine_and_offer(
    context: ActionContext, repo: Repo, probe_set: ProbeSet, github: GitHub
) -> ActionResult:
    recent = repo.text("rev-list", "--first-parent", f"--max-count={_LFS_COMMITS}", "HEAD")
    complete_checkout(repo, recent.split())
    owner = github.repository.partition("/")[0]
    number = next((p["number"] for p in github.rest("GET", f"pulls?head={owner}:{BRANCH}")), None)
    parents = [_take_up_branch(repo)] if number else []
    os.environ["GH_TOKEN"] = github.token
    with show_progress() as progress:
        outcomes = mine(context.repo, progress=progress)
    offered = [p for p in load_shelf(repo.root).probes.values() if p != probe_set.probes.get(p.id)]
    sections = [
        *(_describe(probe, probe.id in probe_set.probes) for probe in offered),
        *_rest(outcomes),
    ]
    if nothing_judged(outcomes):
        title = "the tests of no candidate could run"
        return ActionResult(title, CannotJudge.exit_code, sections=_rest(outcomes))
    if not offered:
        return ActionResult("no new probe", sections=sections)
    _push(repo, parents)
    result = ActionResult(
        f"{pluralize(len(offered), 'probe')} offered", sections=[_ADVICE, *sections]
    )
    _propose(github, number, cut(result.markdown, LONGEST_COMMENT))
    return result


def _take_up_branch(repo: Repo) -> str:
    """Lay the open pull request's shelf into the checkout, so that people's edits to it stay."""
    repo.run("fetch", "--quiet", "--no-tags", "origin", f"refs/heads/{BRANCH}")
    tip = repo.require_commit("FETCH_HEAD")
    try:
        merged = repo.text("merge-tree", "--write-tree", "HEAD", tip)
    except GitError:
        cause = f"the open pull request from {BRANCH} conflicts with this branch"
        raise CannotJudge(cause, "resolve the conflict, or close it") from None
    repo.run("read-tree", "--reset", "-u", merged)
    return tip


def _push(repo: Repo, parents: Sequence[str]) -> None:
    repo.run("add", "--all", "--", PROBES_DIR)
    tree = repo.text("write-tree")
    differing = ("diff-tree", "-r", "--name-only", *parents, tree, "--", PROBES_DIR)
    if parents and not repo.text(*differing):
        return
    commit = repo.text("commit-tree", tree, "-m", _TITLE, *(f"-p{p}" for p in (*parents, "HEAD")))
    # Only the branch of a closed pull request is replaced.
    force = "" if parents else "+"
    repo.run("push", "--quiet", "--no-verify", "origin", f"{force}{commit}:refs/heads/{BRANCH}")


def _propose(github: GitHub, number: int | None, body: str) -> None:
    if number:
        github.rest("PATCH", f"pulls/{number}", {"body": body})
        return
    base = os.environ["GITHUB_REF"].removeprefix("refs/heads/")
    try:
        github.rest("POST", "pulls", {"title": _TITLE, "head": BRANCH, "base": base, "body": body})
    except GitHubError as error:
        error.fix = (
            'switch on "Allow GitHub Actions to create and approve pull requests" in the settings,'
            f" or open one from {BRANCH} yourself"
        )
        raise


def _describe(probe: Probe, known: bool) -> str:
    mined = probe.mined or Mined()
    change = f"Changed, now version {probe.version}." if known else "New."
    stranger = " **A stranger wrote it.**" if mined.stranger else ""
    doubts = [f"quarantined: {probe.quarantined}"] if probe.quarantined else []
    doubts += [f"{name}: {text}" for name, text in mined.flags.items()]
    parts = [
        f"### `{probe.id}`",
        f"{change} The prompt is from {_ORIGINS[mined.prompt_from]}.{stranger}",
        *map(quoted, probe.prompts),
        *(["Doubts:", quoted(*doubts)] if doubts else []),
    ]
    return "\n\n".join(parts)


def _rest(outcomes: Sequence[MiningResult]) -> list[str]:
    reasons = [f"{each.name}: {each.reason}" for each in outcomes if each.status == "skipped"]
    return ["### Not made into probes", quoted(*reasons)] if reasons else []
