"""The workflow that `init` writes, and what it will cost."""

from importlib.resources import files

from jinja2 import Environment, StrictUndefined

from headwater_gate.action.context import WAIVER_LABEL
from headwater_gate.action.free_checks import CAMPAIGN_TIER, PR_TIER
from headwater_gate.agents.registry import secrets_of
from headwater_gate.base.files import write_atomically
from headwater_gate.base.git import PROBES_DIR, Repo, in_probes_dir, nul_fields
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
    if (repo.root / WORKFLOW).exists():
        return [f"Kept {WORKFLOW}."]
    changes, shallow = count_instruction_changes(repo, gate), repo.is_shallow()
    each, campaign = (_run_budget(gate, tier) for tier in (PR_TIER, CAMPAIGN_TIER))
    monthly = changes * each / _MONTHS
    label = LABEL if monthly > HIGH_MONTHLY_USD or shallow else ""
    action = own_address()
    text = render_workflow(gate, action or _TO_FILL_IN, _default_branch(repo), label)
    write_atomically(repo.root / WORKFLOW, text.encode())
    names = ", ".join(_secrets(gate, PR_TIER, CAMPAIGN_TIER))
    known = " (this clone is shallow, so perhaps more)" if shallow else ""
    lines = [
        f"Wrote {WORKFLOW}. Make `headwater-gate` a required check.",
        not action and f"  Replace {_NO_ADDRESS}@000... in it with a copy on GitHub and a commit.",
        names and f"  It spends once the secret {names} is set, which it may be already.",
        f"  Each new version of the corpus in a pull request costs up to ${each:,.0f}.",
        f"  The last 90 days had {pluralize(changes, 'change')} to the corpus{known}: "
        f"up to ${monthly:,.0f} a month, at one run each.",
        label and f"  So a pull request's paid run waits for the label `{label}`.",
        "  A change to the instruction files that is not measured fails the check, unless someone",
        f"  with write access adds the label `{WAIVER_LABEL}`. Create that label on GitHub.",
        campaign
        and f"  A campaign costs up to ${campaign:,.0f}. Start it by hand, or uncomment `schedule` "
        "to pay that monthly.",
        "  A pull request can switch the gate off, unless CODEOWNERS has lines like these:",
        f"    /{PROBES_DIR}/ @YOUR-TEAM",
        "    /.github/ @YOUR-TEAM",
    ]
    return [line for line in lines if line]


def render_workflow(gate: GateConfig, action: str, branch: str, label: str) -> str:
    # Jinja's usual marks are taken by the workflow's own expressions.
    jinja = Environment("<%", "%>", "<<", ">>", trim_blocks=True, undefined=StrictUndefined)
    template = files(__package__).joinpath("workflow.yml.j2").read_text(encoding="utf-8")
    text = jinja.from_string(template).render(
        action=action,
        unknown=action == _TO_FILL_IN,
        branch=branch,
        label=label,
        keys=lambda *tiers: _secrets(gate, *tiers),
    )
    return f"{text.rstrip()}\n"


def own_address() -> str | None:
    """OWNER/NAME@COMMIT, if this installation came from GitHub."""
    origin = own_origin()
    if origin and (name := repository_at(origin.url)):
        return f"{name}@{origin.commit}"
    return None


def count_instruction_changes(repo: Repo, gate: GateConfig) -> int:
    """Merges and direct commits of the last 90 days that touched the corpus."""
    if not repo.commit("HEAD"):
        return 0
    window = ("--first-parent", "--diff-merges=first-parent", f"--since={30 * _MONTHS}.days")
    log = repo.run("log", *window, "-z", "--name-only", "--format=%x01")
    today = commit_source(repo, "HEAD").instructions(gate.corpus).paths
    listed = matcher(gate.corpus)

    def is_instruction_file(path: str) -> bool:
        return path in today or listed(path)

    return sum(
        any(
            is_instruction_file(path) and not in_probes_dir(path)
            for path in nul_fields(commit.lstrip(b"\0\n"))
        )
        for commit in log.split(b"\x01")
    )


def _run_budget(gate: GateConfig, tier: str) -> float:
    return gate.tiers[tier].budget_usd or 0 if tier in gate.tiers else 0


def _secrets(gate: GateConfig, *tiers: str) -> list[str]:
    agents = (agent for tier in tiers if tier in gate.tiers for agent in gate.tiers[tier].agents)
    return sorted({name for agent in agents for name in secrets_of(gate.agents.get(agent), {})})


def _default_branch(repo: Repo) -> str:
    remote = repo.text("symbolic-ref", "--quiet", "refs/remotes/origin/HEAD", ok=(0, 1, 128))
    usual = next((name for name in ("main", "master") if repo.commit(f"refs/heads/{name}")), None)
    current = repo.text("branch", "--show-current")
    return remote.removeprefix("refs/remotes/origin/") or usual or current or "main"
