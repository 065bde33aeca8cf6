"""Find the edits of a tier that take probes out of its runs."""

from collections.abc import Collection
from fnmatch import fnmatchcase

from headwater_gate.models.config import GateConfig, Tier


def narrowed_tiers(old: GateConfig, new: GateConfig, ids: Collection[str]) -> list[str]:
    """Return the tiers that are gone, or that no longer run a probe which they ran."""
    return [name for name, tier in old.tiers.items() if _runs_fewer(tier, new.tiers.get(name), ids)]


def _runs_fewer(old: Tier, new: Tier | None, ids: Collection[str]) -> bool:
    before = _selected(old, ids)
    if new is None:
        return bool(before)
    most_before = min(len(before), old.max_probes or len(before))
    has_lower_limit = new.max_probes is not None and new.max_probes < most_before
    return has_lower_limit or not before <= _selected(new, ids)


def _selected(tier: Tier, ids: Collection[str]) -> set[str]:
    patterns = tier.probes or ("*",)
    selected: set[str] = set()
    for pattern in patterns:
        selected |= {id for id in ids if fnmatchcase(id, pattern)}
    return selected
