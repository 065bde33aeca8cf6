"""The GitHub workflow that `init` writes, and what it will cost. Its text is in workflow.yml.j2."""

from collections.abc import Iterator
from importlib.resources import files
from typing import NamedTuple

from jinja2 import Environment, StrictUndefined

from headwater_gate.action.context import WAIVER_LABEL
from headwater_gate.action.free_checks import CAMPAIGN_TIER, PR_TIER
from headwater_gate.agents.registry import secrets_of
from headwater_gate.base.files import write_atomically
from headwater_gate.base.git import PROBES_DIR, GitError, Repo, in_probes_dir, nul_fields
from headwater_gate.base.git_commands import open_git
from headwater_gate.base.patterns import matcher
from headwater_gate.base.text import pluralize
from headwater_gate.github.client import repository_at
from headwater_gate.models.config import GateConfig
from headwater_gate.models.rules import checked_rules
from headwater_gate.onboarding.origin import own_origin
from headwater_gate.plan.forecast import USUAL_TRIAL_USD, likely_tier_trials
from headwater_gate.probe_files.load import load_rules
from headwater_gate.workspace.instruction_files import commit_source

WORKFLOW = ".github/workflows/headwater-gate.yml"
LABEL = "measure"
HIGH_MONTHLY_USD = 100
_MONTHS = 3
_NO_ADDRESS = "FILL-IN/headwater-gate"
# No commit has this hash, so the workflow cannot run anyone's code until it is filled in.
_TO_FILL_IN = f"{_NO_ADDRESS}@{'0' * 40}"


class _Price(NamedTuple):
    trials: float | None
    likely_usd: float
    budget_usd: float

    def __str__(self) -> str:
        if self.trials is None:
            return f"up to ${self.budget_usd:,.0f}"
        likely = f"about ${self.likely_usd:,.0f} for {self.trials:.0f} trials"
        return f"{likely}, and at most ${self.budget_usd:,.0f}"


def write_workflow(repo: Repo, gate: GateConfig) -> list[str]:
    """Write the workflow unless it exists, and return the lines that tell the user about it."""
    if (repo.root / WORKFLOW).exists():
        return [f"Kept {WORKFLOW}."]
    changes, shallow = count_instruction_changes(repo, gate), repo.is_shallow()
    rules = len(checked_rules(load_rules(repo.root)))
    each_run = _price(gate, PR_TIER, rules)
    monthly = changes * each_run.likely_usd / _MONTHS
    # A shallow clone hides changes, so the real cost may be high.
    label = LABEL if monthly > HIGH_MONTHLY_USD or shallow else ""
    action = own_address() or _TO_FILL_IN
    text = render_workflow(gate, action, _default_branch(repo), label)
    write_atomically(repo.root / WORKFLOW, text.encode())

    lines = [f"Wrote {WORKFLOW}.", *_steps_on_github(gate, action), "  What it costs:"]
    lines += [
        f"  - Each version of the instruction files in a pull request: {each_run}.",
        f"  - The last 90 days had {pluralize(changes, 'change')} to the instruction files: "
        f"about ${monthly:,.0f} a month, at one run each.",
    ]
    if shallow:
        lines.append("    This clone is shallow, so there may have been more.")
    if label:
        lines.append(f"    So a paid run starts only once a pull request has the label `{label}`.")
    if (campaign := _price(gate, CAMPAIGN_TIER, rules)).budget_usd:
        lines += [
            f"  - A campaign costs {campaign}. It ends once its results are clear.",
            '    Start one with "Run workflow", or uncomment `schedule` for one a month.',
        ]
    lines += [
        f"  These prices assume ${USUAL_TRIAL_USD:.2f} a trial, as in published runs. Either run "
        "can see a rule that is no",
        "  longer obeyed, a task that broke or a large rise in cost, but not a few more or fewer",
        "  solved tasks. Once you have probes, `headwater-gate plan` gives figures for them.",
    ]
    return lines


def _steps_on_github(gate: GateConfig, action: str) -> Iterator[str]:
    yield "  To finish setting it up:"
    if action == _TO_FILL_IN:
        yield f"  - Replace {_NO_ADDRESS}@000... in it with OWNER/NAME@COMMIT of a copy of"
        yield "    headwater-gate on GitHub."
    for name in _secret_names(gate, PR_TIER, CAMPAIGN_TIER):
        yield f"  - Add the secret {name}. If it exists already, paid runs can start at once."
    for cloud in sorted({agent.provider for agent in gate.agents.values() if agent.provider}):
        yield f"  - Add a login step for {cloud} to the jobs that run trials. The manual shows it"
        yield "    in docs/guide/bedrock-and-vertex.md."
    yield "  - Make `headwater-gate` a required check."
    yield f"  - Create the label `{WAIVER_LABEL}`. A change to the instruction files that is"
    yield "    not measured fails the check, unless someone with write access adds that label."
    yield "  - Add lines like these to CODEOWNERS, or any pull request can switch the check off:"
    yield f"      /{PROBES_DIR}/ @YOUR-TEAM"
    yield "      /.github/ @YOUR-TEAM"


def render_workflow(gate: GateConfig, action: str, branch: str, label: str) -> str:
    # Jinja's usual braces are taken by the workflow's own expressions.
    jinja = Environment("<%", "%>", "<<", ">>", trim_blocks=True, undefined=StrictUndefined)
    template = files(__package__).joinpath("workflow.yml.j2").read_text(encoding="utf-8")
    text = jinja.from_string(template).render(
        action=action,
        unknown=action == _TO_FILL_IN,
        branch=branch,
        label=label,
        keys=lambda *tiers: _secret_names(gate, *tiers),
    )
    return f"{text.rstrip()}\n"


def own_address() -> str | None:
    """Return OWNER/NAME@COMMIT, if this installation came from GitHub."""
    origin = own_origin()
    if origin and (name := repository_at(origin.url)):
        return f"{name}@{origin.commit}"
    return None


def count_instruction_changes(repo: Repo, gate: GateConfig) -> int:
    """Count the merges and direct commits of the last 90 days that touched an instruction file."""
    if not repo.commit("HEAD"):
        return 0
    loaded_today = commit_source(repo, "HEAD").instructions(gate.corpus).paths
    is_listed = matcher(gate.corpus)

    def is_instruction_file(path: str) -> bool:
        return (path in loaded_today or is_listed(path)) and not in_probes_dir(path)

    window = ("--first-parent", "--diff-merges=first-parent", f"--since={30 * _MONTHS}.days")
    log = repo.run("log", *window, "-z", "--name-only", "--format=%x01")
    count = 0
    for commit in log.split(b"\x01"):
        changed_paths = nul_fields(commit.lstrip(b"\0\n"))
        if any(map(is_instruction_file, changed_paths)):
            count += 1
    return count


def _price(gate: GateConfig, name: str, rules: int) -> _Price:
    tier = gate.tiers.get(name)
    if not tier or not tier.budget_usd:
        return _Price(None, 0, 0)
    trials = likely_tier_trials(tier, rules)
    if trials is None:
        return _Price(None, tier.budget_usd, tier.budget_usd)
    likely_usd = trials * min(USUAL_TRIAL_USD, tier.trial_usd or USUAL_TRIAL_USD)
    return _Price(trials, min(likely_usd, tier.budget_usd), tier.budget_usd)


def _secret_names(gate: GateConfig, *tiers: str) -> list[str]:
    names: set[str] = set()
    for tier in gate.tiers.keys() & tiers:
        for agent in gate.tiers[tier].agents:
            names.update(secrets_of(gate.agents.get(agent), {}))
    if gate.judge:
        names.update(secrets_of(gate.agents[gate.judge], {}))
    return sorted(names)


def _default_branch(repo: Repo) -> str:
    git = open_git(repo)
    try:
        of_origin: str = git.symbolic_ref("refs/remotes/origin/HEAD")
    except GitError:
        pass  # Only a clone knows its origin's default branch.
    else:
        return of_origin.removeprefix("refs/remotes/origin/")
    for name in ("main", "master"):
        if repo.commit(f"refs/heads/{name}"):
            return name
    return git.branch(show_current=True) or "main"
