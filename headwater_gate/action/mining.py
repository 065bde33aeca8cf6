"""The task `mine`: keep one pull request open that offers the new probes."""

import os
from collections.abc import Sequence
from functools import partial

from headwater_gate.action.checkout import complete_checkout
from headwater_gate.action.context import ActionContext
from headwater_gate.action.result import ActionResult, PendingWork
from headwater_gate.action.runner import LONGEST_COMMENT, cut, quoted
from headwater_gate.base.console import note
from headwater_gate.base.errors import BadInput, CannotJudge
from headwater_gate.base.git import PROBES_DIR, GitError
from headwater_gate.base.git_commands import Git, open_git
from headwater_gate.base.progress import show_progress
from headwater_gate.base.text import pluralize
from headwater_gate.github.client import GitHub, GitHubError, connect
from headwater_gate.mine.mining import mine, nothing_judged
from headwater_gate.mine.prompts import TESTS_LEAD, description_in
from headwater_gate.mine.result import MiningResult
from headwater_gate.models.probe import Mined, Probe
from headwater_gate.probe_files.layout import GATE_FILE
from headwater_gate.probe_files.load import ProbeSet, load_shelf, load_shelf_at

BRANCH = "headwater-gate-probes"
# Mining looks at the newest merges. All of history could be a very large download on each push.
_LFS_COMMITS = 100
_TITLE = "Add probes mined from merged pull requests"
_ADVICE = (
    "Read each prompt before you merge, because an agent will do what it says. Commits that you "
    "push to this branch are kept. To turn a probe down, use `headwater-gate quarantine`: a probe "
    "that you delete is mined again."
)
_PROMPT_SOURCES = {
    "git": "the commit message",
    "issue": "the linked issue, as it read before the fix",
    "pull_request": "the pull request's own text, which may give the fix away",
    "template": "a template",
}


def offer_probes(context: ActionContext) -> ActionResult | PendingWork:
    context.require_merged_code()
    probe_set = load_shelf_at(context.repo, "HEAD")
    if not probe_set:
        why = f"This repository has no {GATE_FILE} yet. Run `headwater-gate init` and commit it."
        return ActionResult("nothing was mined", sections=[why])
    github = connect(context.repo, note, context.inputs.token)
    if not github:
        raise BadInput(
            "the input `token` is empty, so no pull request can be opened",
            "remove that input to use the workflow's own token",
        )
    return PendingWork(probe_set.gate.sandbox, partial(_mine_and_offer, context, probe_set, github))


def _mine_and_offer(context: ActionContext, merged: ProbeSet, github: GitHub) -> ActionResult:
    repo = context.repo
    git = open_git(repo, context.login)
    recent = git.rev_list("HEAD", first_parent=True, max_count=_LFS_COMMITS).split()
    complete_checkout(repo, recent, context.login)
    number = _open_pull_request(github)
    branch_tip = _merge_branch_into_checkout(git) if number else None

    os.environ["GH_TOKEN"] = github.token
    with show_progress() as progress:
        mined = mine(repo, progress=progress)
    skipped = _describe_skipped(mined)
    if nothing_judged(mined):
        title = "the tests could not be run for any pull request"
        return ActionResult(title, CannotJudge.exit_code, sections=skipped)

    offered = []
    for probe in load_shelf(repo.root).probes.values():
        if probe != merged.probes.get(probe.id):
            offered.append(_describe_probe(probe, is_new=probe.id not in merged.probes))
    if not offered:
        return ActionResult("no new probe", sections=skipped)
    _push_probes(git, branch_tip)
    title = f"{pluralize(len(offered), 'probe')} offered"
    result = ActionResult(title, sections=[_ADVICE, *offered, *skipped])
    _write_pull_request(github, number, cut(result.markdown, LONGEST_COMMENT))
    return result


def _open_pull_request(github: GitHub) -> int | None:
    """Return the number of the pull request from our branch, if one is open."""
    owner = github.repository.partition("/")[0]
    pulls = github.rest("GET", f"pulls?head={owner}:{BRANCH}")
    return pulls[0]["number"] if pulls else None


def _merge_branch_into_checkout(git: Git) -> str:
    """Bring in the open pull request's probes, so that people's edits stay. Return its commit."""
    git.fetch("origin", f"refs/heads/{BRANCH}", quiet=True, no_tags=True)
    tip: str = git.rev_parse("FETCH_HEAD")
    try:
        merged_tree = git.merge_tree("HEAD", tip, write_tree=True)
    except GitError:
        cause = f"the open pull request from {BRANCH} conflicts with this branch"
        raise CannotJudge(cause, "resolve the conflict, or close that pull request") from None
    git.read_tree(merged_tree, reset=True, u=True)
    return tip


def _push_probes(git: Git, branch_tip: str | None) -> None:
    """Add a commit to the open pull request's branch. With none open, replace the branch."""
    git.add("--", PROBES_DIR, all=True)
    tree = git.write_tree()
    if branch_tip and not git.diff_tree(branch_tip, tree, "--", PROBES_DIR, r=True, name_only=True):
        return
    parents = [branch_tip, "HEAD"] if branch_tip else ["HEAD"]
    commit = git.commit_tree(tree, m=_TITLE, p=parents)
    target = f"{commit}:refs/heads/{BRANCH}"
    git.push("origin", target, force=not branch_tip, quiet=True, no_verify=True)


def _write_pull_request(github: GitHub, number: int | None, body: str) -> None:
    if number:
        github.rest("PATCH", f"pulls/{number}", {"body": body})
        return
    base = os.environ["GITHUB_REF"].removeprefix("refs/heads/")
    try:
        github.rest("POST", "pulls", {"title": _TITLE, "head": BRANCH, "base": base, "body": body})
    except GitHubError as error:
        error.fix = (
            'switch on "Allow GitHub Actions to create and approve pull requests" in the '
            f"repository's settings, or open a pull request from {BRANCH} yourself"
        )
        raise


def _describe_probe(probe: Probe, *, is_new: bool) -> str:
    mined = probe.mined or Mined()
    summary = "New." if is_new else f"Changed, now version {probe.version}."
    summary += f" The prompt is from {_PROMPT_SOURCES[mined.prompt_from]}."
    if mined.stranger:
        summary += " **An outside contributor wrote it.**"
    paragraphs = [f"### `{probe.id}`", summary]
    for prompt in probe.prompts:
        # With their tests, a few prompts would fill the page. An outsider's is never shortened.
        if TESTS_LEAD in prompt and not mined.stranger:
            paragraphs += [quoted(description_in(prompt)), "Its prompt.md also shows some tests."]
        else:
            paragraphs.append(quoted(prompt))

    doubts = [f"quarantined: {probe.quarantined}"] if probe.quarantined else []
    doubts += [f"{name}: {text}" for name, text in mined.flags.items()]
    if doubts:
        paragraphs += ["Doubts about this probe:", quoted(*doubts)]
    return "\n\n".join(paragraphs)


def _describe_skipped(mined: Sequence[MiningResult]) -> list[str]:
    reasons = [f"{each.name}: {each.reason}" for each in mined if each.status == "skipped"]
    return ["### Not made into probes", quoted(*reasons)] if reasons else []
