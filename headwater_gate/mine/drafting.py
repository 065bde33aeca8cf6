"""The probe that a landing makes: its pins, its prompt and its flags."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from headwater_gate.base.git import Repo
from headwater_gate.base.paths import inside
from headwater_gate.environments.detect import detect_tests
from headwater_gate.environments.runners.registry import RUNNERS
from headwater_gate.github.pulls import PullRequest
from headwater_gate.grade.verdicts import abbreviate
from headwater_gate.mine.fairness.flags import Fairness, instruction_texts
from headwater_gate.mine.history import MergedChange
from headwater_gate.mine.prompts import cleaned, prompt_text
from headwater_gate.mine.red_green import RedGreenResult
from headwater_gate.mine.repinning import trees_of
from headwater_gate.mine.result import reason
from headwater_gate.models.config import GateConfig, TestSettings
from headwater_gate.models.probe import Mined, Patched, Probe
from headwater_gate.models.record import digest
from headwater_gate.probe_files.parse import clean_text
from headwater_gate.probe_files.write import update_probe, write_prompt


@dataclass
class Drafter:
    repo: Repo
    gate: GateConfig

    def draft(self, change: MergedChange, hidden: tuple[str, ...]) -> Probe:
        """Enough to run the tests."""
        return Probe(
            id=change.name,
            version=1,
            title=cleaned(change.title, change),
            source=f"pull request {change.pr}" if change.pr else f"commit {change.merge}",
            base=change.base,
            reference=change.merge,
            hidden=hidden,
            tests=self._own_tests(change, hidden),
            expect=Patched(form="patched"),
            prompts=(change.name,),
        )

    def finish(
        self,
        draft: Probe,
        red_green: RedGreenResult,
        change: MergedChange,
        pull: PullRequest | None,
    ) -> Probe:
        known = Mined(
            pr=change.pr, environment=red_green.environment, trees=trees_of(self.repo, draft)
        )
        probe = draft.model_copy(update={"expect": red_green.expect, "mined": known})
        prompt, mined = self._prompt_and_flags(probe, change, pull)
        keys: dict[str, object] = {"prompts": (prompt,), "mined": mined}
        if not red_green.holds:
            keys["quarantined"] = reason(
                "unstable", f"results vary for {abbreviate(red_green.unstable)}"
            )
        elif "unfair" in mined.flags:
            keys["quarantined"] = reason("unfair", mined.flags["unfair"])
        notes = []
        if red_green.holds and red_green.unstable:
            notes.append(f"Left out as unstable: {', '.join(sorted(red_green.unstable))}")
        if red_green.particular:
            notes.append(
                f"Left out as particular to the real fix: {abbreviate(red_green.particular)}"
            )
        keys["notes"] = "\n".join(notes)
        return probe.model_copy(update=keys)

    def upgrade(self, probe: Probe, change: MergedChange, pull: PullRequest) -> bool:
        """Give a shelved probe its issue's or pull request's text, unless a person edited it."""
        prompt, mined = self._prompt_and_flags(probe, change, pull)
        ours = (probe.mined and probe.mined.prompt_digest, mined.prompt_digest)
        if mined.prompt_from == "git" or digest(probe.prompts[0]) not in ours:
            return False
        # In this order, the next run finishes what a kill between the two left undone.
        write_prompt(self.repo.root, probe.id, prompt)
        update_probe(self.repo.root, probe.id, version=probe.version + 1, mined=mined)
        return True

    @cached_property
    def _instruction_texts(self) -> dict[str, str]:
        return instruction_texts(self.repo, self.gate)

    def _prompt_and_flags(
        self, probe: Probe, change: MergedChange, pull: PullRequest | None
    ) -> tuple[str, Mined]:
        words, fairness = prompt_text(change, pull), Fairness(self.repo, self.gate, probe)
        prompt = clean_text(fairness.completed(words.text).encode(), probe.id).strip("\n")
        keys = {
            "prompt_from": words.origin,
            "prompt_digest": digest(prompt),
            "stranger": words.stranger,
            "flags": fairness.flags([prompt], words.origin, self._instruction_texts),
        }
        return prompt, (probe.mined or Mined()).model_copy(update=keys)

    def _own_tests(self, change: MergedChange, hidden: Sequence[str]) -> TestSettings | None:
        """The runner and directory that this change's tests belong to, where gate.yml differs."""
        shared = self.gate.tests
        found = detect_tests(self.repo, change.merge, hidden)
        if not found or not found.runner or shared.runner == "junit":
            return None
        own: dict[str, str | None] = {}
        if found.runner != shared.runner:
            own["runner"] = found.runner
        if (found.directory or ".") != (shared.directory or "."):
            own["directory"] = found.directory or "."
        if commands := [key for key in ("setup", "build", "command") if getattr(shared, key)]:
            # The user's commands hold for their own language and folder, and for no other.
            theirs, ours = RUNNERS[shared.runner or found.runner], RUNNERS[found.runner]
            at_home = any(inside(path, shared.directory or ".") for path in hidden)
            if at_home and theirs.toolchain is ours.toolchain:
                return None
            own |= dict.fromkeys(commands)
        return TestSettings.model_validate(own) if own else None
