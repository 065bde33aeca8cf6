"""The GitHub workflow that `init` writes, and what it will cost. Its text is in workflow.yml.j2."""

from collections.abc import Iterator
from importlib.resources import files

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
from headwater_gate.onboarding.origin import own_origin
from headwater_gate.workspace.instruction_files import commit_source

WORKFLOW = ".github/workflows/headwater-gate.yml"
LABEL = "measure"
HIGH_MONTHLY_USD = 100
_MONTHS = 3
_NO_ADDRESS = "FILL-IN/headwater-gate"
# No commit has this hash, so the workflow cannot run anyone's code until it is filled in.
_TO_FILL_IN = f"{_NO_ADDRESS}@{'0' * 40}"


def write_workflow(repo: Repo, gate: GateConfig) -> list[str]:
    """Write the workflow unless it exists, and return the lines that tell the user about it."""
    if (repo.root / WORKFLOW).exists():
        return [f"Kept {WORKFLOW}."]
    changes, shallow = count_instruction_changes(repo, gate), repo.is_shallow()
    each_run = _run_budget(gate, PR_TIER)
    monthly = changes * each_run / _MONTHS
    # A shallow clone hides changes, so the real cost may be high.
    label = LABEL if monthly > HIGH_MONTHLY_USD or shallow else ""
    action = own_address() or _TO_FILL_IN
    text = render_workflow(gate, action, _default_branch(repo), label)
    write_atomically(repo.root / WORKFLOW, text.encode())

    lines = [f"Wrote {WORKFLOW}.", *_steps_on_github(gate, action), "  What it costs:"]
    lines += [
        f"  - Each version of the instruction files in a pull request: up to ${each_run:,.0f}.",
        f"  - The last 90 days had {pluralize(changes, 'change')} to the instruction files: "
        f"up to ${monthly:,.0f} a month, at one run each.",
    ]
    if shallow:
        lines.append("    This clone is shallow, so there may have been more.")
    if label:
        lines.append(f"    So a paid run starts only once a pull request has the label `{label}`.")
    if campaign := _run_budget(gate, CAMPAIGN_TIER):
        lines.append(
            f'  - A campaign costs up to ${campaign:,.0f}. Start one with "Run workflow", or '
            "uncomment `schedule` for one a month."
        )
    return lines


def _steps_on_github(gate: GateConfig, action: str) -> Iterator[str]:
    yield "  To finish setting it up:"
    if action == _TO_FILL_IN:
        yield f"  - Replace {_NO_ADDRESS}@000... in it with OWNER/NAME@COMMIT of a copy of"
        yield "    headwater-gate on GitHub."
    for name in _secret_names(gate, PR_TIER, CAMPAIGN_TIER):
        yield f"  - Add the secret {name}. If it exists already, paid runs can start at once."
    yield "  - Make `headwater-gate` a required check."
    yield f"  - Create the label `{WAIVER_LABEL}`. A change to the instruction files that is"
    yield "    not measured fails the check, unless someone with write access adds that label."
    yield "  - Add lines like these to CODEOWNERS, or any pull request can switch the gate off:"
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


def _run_budget(gate: GateConfig, tier: str) -> float:
    if tier not in gate.tiers:
        return 0
    return gate.tiers[tier].budget_usd or 0


def _secret_names(gate: GateConfig, *tiers: str) -> list[str]:
    names: set[str] = set()
    for tier in gate.tiers.keys() & tiers:
        for agent in gate.tiers[tier].agents:
            names.update(secrets_of(gate.agents.get(agent), {}))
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
