"""Fill in the probe for a merged change: its commits, test settings, prompt and flags."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from headwater_gate.base.git import Repo
from headwater_gate.base.paths import inside
from headwater_gate.environments.commit_files import CommitFiles
from headwater_gate.environments.detect import complete, detect_tests
from headwater_gate.environments.runner_options import with_project_options
from headwater_gate.environments.runners.registry import RUNNERS
from headwater_gate.environments.toolchains.python_installs import DJANGO_SETTINGS
from headwater_gate.github.pulls import PullRequest
from headwater_gate.grade.verdicts import abbreviate
from headwater_gate.mine.fairness.fair_probe import fair_probe
from headwater_gate.mine.fairness.flags import instruction_texts
from headwater_gate.mine.history import MergedChange
from headwater_gate.mine.prompts import cleaned, prompt_text
from headwater_gate.mine.red_green import RedGreenResult
from headwater_gate.mine.repinning import trees_of
from headwater_gate.mine.result import Reason
from headwater_gate.models.config import GateConfig, TestSettings
from headwater_gate.models.probe import Mined, Patched, Probe


@dataclass
class ProbeDrafter:
    repo: Repo
    gate: GateConfig

    def draft(self, change: MergedChange, hidden: tuple[str, ...]) -> Probe:
        """Return a probe with just enough in it to run its tests."""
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

    def without_found_options(self, draft: Probe) -> Probe | None:
        """The draft less the options that came from the project's CI, or None if it has none.

        They may need a service, a plugin or a compiler that only CI has.
        """
        settings = self.gate.tests_with(draft.tests)
        # Django's tests cannot run at all without their settings.
        kept = {name: value for name, value in settings.env.items() if name == DJANGO_SETTINGS}
        plain = {}
        for key, value in (("args", ()), ("env", kept)):
            if getattr(settings, key) != value and not self._is_set_by_user(key):
                plain[key] = value
        if not plain:
            return None
        tests = (draft.tests or TestSettings()).model_copy(update=plain)
        return draft.model_copy(update={"tests": tests})

    def finish(
        self,
        draft: Probe,
        red_green: RedGreenResult,
        change: MergedChange,
        pull: PullRequest | None,
    ) -> Probe:
        """Complete a draft with its required tests and its prompt. Quarantine it if need be."""
        trees = trees_of(self.repo, draft)
        mined = Mined(pr=change.pr, environment=red_green.environment, trees=trees)
        update = {"expect": red_green.expect, "mined": mined, "notes": _notes(red_green)}
        if not red_green.is_stable:
            text = f"results vary between runs for {abbreviate(red_green.unstable)}"
            update["quarantined"] = str(Reason("unstable", text))
        probe, written = draft.model_copy(update=update), prompt_text(change, pull)
        return fair_probe(self.repo, self.gate, probe, written, self._instruction_texts)

    @cached_property
    def _instruction_texts(self) -> dict[str, str]:
        return instruction_texts(self.repo, self.gate)

    def _own_tests(self, change: MergedChange, hidden: Sequence[str]) -> TestSettings | None:
        """Return the test settings in which this change differs from gate.yml, if any."""
        shared = self.gate.tests
        found = detect_tests(self.repo, change.merge, hidden)
        if not found or not found.runner or shared.runner == "junit":
            return None
        own: dict[str, object] = {}
        if found.runner != shared.runner:
            own["runner"] = found.runner
        if (found.directory or ".") != (shared.directory or "."):
            own["directory"] = found.directory or "."
        if commands := [key for key in ("setup", "build", "command") if getattr(shared, key)]:
            # The user's commands hold for their own language and folder, and for no other.
            shared_toolchain = RUNNERS[shared.runner or found.runner].toolchain
            same_folder = any(inside(path, shared.directory or ".") for path in hidden)
            if not same_folder or shared_toolchain is not RUNNERS[found.runner].toolchain:
                own |= dict.fromkeys(commands)
            elif shared.command or (shared.runner and "runner" in own):
                return None
            else:
                own = {}
        is_other_runner = shared.runner not in (None, found.runner)
        for key in ("args", "env"):
            differs = getattr(found, key) != getattr(shared, key)
            if differs and (is_other_runner or not self._is_set_by_user(key)):
                own[key] = getattr(found, key)
        return TestSettings.model_validate(own) if own else None

    def _is_set_by_user(self, key: str) -> bool:
        """Whether gate.yml has this option of `tests`, and not just as `init` would write it.

        What `init` wrote describes today's CI, and an older commit may need something else.
        """
        shared = self.gate.tests
        if key not in shared.model_fields_set:
            return False
        return bool(getattr(shared, key) != getattr(self._options_at_head, key))

    @cached_property
    def _options_at_head(self) -> TestSettings:
        head = CommitFiles(self.repo, self.repo.require_commit("HEAD"))
        return with_project_options(complete(self.gate.tests, head, ()) or self.gate.tests, head)


def _notes(red_green: RedGreenResult) -> str:
    """Say which passing tests the probe does not require, and why."""
    notes = []
    if red_green.is_stable and red_green.unstable:
        notes.append(f"Left out as unstable: {', '.join(sorted(red_green.unstable))}")
    if red_green.only_for_real_fix:
        tests = abbreviate(red_green.only_for_real_fix)
        notes.append(f"Left out because another correct fix might lack or fail them: {tests}")
    return "\n".join(notes)
