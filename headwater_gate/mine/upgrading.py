"""Give probes that were mined earlier the prompts that they would get today."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from headwater_gate.base.git import Repo
from headwater_gate.guard.bump import next_version
from headwater_gate.guard.flips import fixture_flips
from headwater_gate.mine.fairness.fair_probe import PROMPT_METHOD, fair_probe
from headwater_gate.mine.fairness.flags import instruction_texts
from headwater_gate.mine.history import MergedChange
from headwater_gate.mine.prompts import PromptText, description_in, prompt_text
from headwater_gate.mine.pull_requests import PullRequestLookup
from headwater_gate.mine.result import MiningResult
from headwater_gate.models.config import GateConfig
from headwater_gate.models.probe import Mined, Probe
from headwater_gate.models.record import digest
from headwater_gate.probe_files.load import load_fixtures
from headwater_gate.probe_files.write import update_probe, write_prompt


@dataclass
class PromptUpgrader:
    repo: Repo
    gate: GateConfig
    lookup: PullRequestLookup
    note: Callable[[str], None]

    def upgrade_all(
        self,
        results: Sequence[MiningResult],
        changes: Sequence[MergedChange],
        by_real_fix: Mapping[str, Probe],
    ) -> list[MiningResult]:
        """Upgrade the probes of these changes. One that is not among `results` is added to them."""
        mined = []
        for change in changes:
            probe = by_real_fix.get(change.merge)
            if probe and probe.mined and probe.mined.prompt_digest:
                mined.append((change, probe, probe.mined))
        pulls = self.lookup.pulls(
            change.merge for change, _, about in mined if about.prompt_from == "git"
        )
        upgraded: dict[str, MiningResult] = {}
        listed = {result.probe: result for result in results}
        for change, probe, about in mined:
            written = prompt_text(change, pulls.get(change.merge))
            if written.origin == "git":
                if about.prompt_method >= PROMPT_METHOD or about.prompt_from == "template":
                    continue
                description = description_in(probe.prompts[0])
                written = PromptText(description, about.prompt_from, about.stranger)
            if better := self._upgrade(probe, about, written):
                unlisted = MiningResult(change.pr, change, test_files=probe.hidden)
                result = listed.get(probe.id, unlisted).with_probe(better)
                upgraded[probe.id] = replace(result, upgraded=True)
        kept = [upgraded.pop(result.probe or "", result) for result in results]
        return [*kept, *upgraded.values()]

    def _upgrade(self, probe: Probe, mined: Mined, written: PromptText) -> Probe | None:
        """Write the probe again under a new version, unless a person edited its prompt."""
        better = fair_probe(self.repo, self.gate, probe, written, self._instruction_texts)
        is_edited = digest(probe.prompts[0]) != mined.prompt_digest
        if is_edited and probe.prompts != better.prompts:
            return None
        keys = {key: getattr(better, key) for key in ("expect", "quarantined", "notes")}
        changed = {key: value for key, value in keys.items() if value != getattr(probe, key)}
        if not is_edited and not changed and probe.prompts == better.prompts:
            update_probe(self.repo.root, probe.id, mined=better.mined)
            return None
        if flips := fixture_flips(better, load_fixtures(self.repo.root, probe.id)):
            self.note(
                f"{probe.id}: left as it is, since a fairer version would change the verdict of "
                f"its fixture `{flips[0].fixture}`. To upgrade it, delete that fixture."
            )
            return None
        version = next_version(self.repo, probe.id, probe.version)
        # In this order, the next run finishes the job if this one is killed between the two.
        write_prompt(self.repo.root, probe.id, better.prompts[0])
        update_probe(self.repo.root, probe.id, version=version, mined=better.mined, **changed)
        self.note(f"{probe.id}: prompt upgraded, version {version}")
        return better

    @cached_property
    def _instruction_texts(self) -> dict[str, str]:
        return instruction_texts(self.repo, self.gate)
