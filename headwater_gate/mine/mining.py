"""From a history to validated probes on the shelf."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from headwater_gate.base.errors import BadInput
from headwater_gate.base.files import locked, remove_tree
from headwater_gate.base.git import SHELF, Repo
from headwater_gate.base.probe import Mined, Patched, Probe
from headwater_gate.base.record import digest
from headwater_gate.base.settings import Gate, TestSettings
from headwater_gate.base.text import counted
from headwater_gate.github.pulls import PullRequest
from headwater_gate.grade.verdicts import some
from headwater_gate.mine.fairness import Fairness, corpus_texts
from headwater_gate.mine.history import Landing, read_landings
from headwater_gate.mine.host import Host
from headwater_gate.mine.memory import Memory
from headwater_gate.mine.outcome import Outcome, reason, reason_name
from headwater_gate.mine.prompts import cleaned, wording
from headwater_gate.mine.proof import NoProof, Proof, open_prover
from headwater_gate.mine.screening import Screen
from headwater_gate.shelf.edit import update_probe, write_probe, write_prompt
from headwater_gate.shelf.load import load_gate, load_shelf
from headwater_gate.shelf.parse import clean_text
from headwater_gate.verify.detect import detect_tests
from headwater_gate.verify.project import inside
from headwater_gate.verify.runners.kinds import RUNNERS

DEFAULT_LIMIT = 30
_ASKED_OF_GITHUB = 300
"""The newest commits in which rebase merges are looked for; ten for each candidate if more."""

Progress = Callable[[str], None]


def mine(
    repo: Repo,
    *,
    prs: Collection[int] = (),
    limit: int | None = None,
    dry_run: bool = False,
    commits: bool = False,
    progress: Progress = lambda _: None,
) -> list[Outcome]:
    """The newest pull requests, down to the `limit`-th candidate; or those named in `prs`.

    Without a limit, a dry run lists all and a real one takes DEFAULT_LIMIT.
    """
    if limit is None and not dry_run and not prs:
        limit = DEFAULT_LIMIT
    with ExitStack() as stack:
        if not dry_run:
            stack.enter_context(own_shelf(repo.root))
        shelf = load_shelf(repo.root)
        history = read_landings(repo)
        host = Host(repo, progress)
        history = host.corrected(history, max(_ASKED_OF_GITHUB, 10 * (limit or 0)))
        landings = [landing for landing in history if landing.pr or commits]
        chosen = Screen(repo, shelf.gate, history).choose(landings, prs, limit)
        miner = Miner(repo, shelf.gate, host, Memory(repo.root, shelf.gate), progress)
        outcomes = miner.recalled(chosen, shelf.probes, retry=bool(prs))
        if dry_run:
            return outcomes
        named = {outcome.probe for outcome in outcomes}
        old = [probe for probe in shelf.probes.values() if not prs or probe.id in named]
        return miner.upgrade(miner.prove(outcomes), old, history)


def nothing_judged(outcomes: Sequence[Outcome]) -> bool:
    """Every candidate met a broken environment, so the run says nothing about any of them."""
    names = {reason_name(outcome.reason) for outcome in outcomes}
    judged = any(outcome.probe for outcome in outcomes) or names & {
        "passes-without-fix",
        "fails-with-fix",
        "fails-check",
        "timeout",
    }
    return bool(names & {"broken-environment", "no-runner"}) and not judged


@contextmanager
def own_shelf(root: Path) -> Iterator[None]:
    """One writer at a time, who first clears away what a killed one left."""
    load_gate(root)
    with ExitStack() as stack:
        try:
            stack.enter_context(locked(root / SHELF, wait=False))
        except BlockingIOError:
            raise BadInput(
                "another `mine` or `validate` is running here", "wait for it to end"
            ) from None
        for partial in list((root / SHELF).rglob(".*.partial")):
            remove_tree(partial)
            partial.unlink(missing_ok=True)
        yield


@dataclass
class Miner:
    repo: Repo
    gate: Gate
    host: Host
    memory: Memory
    progress: Progress

    @cached_property
    def corpus(self) -> dict[str, str]:
        return corpus_texts(self.repo, self.gate)

    def recalled(
        self, outcomes: Sequence[Outcome], probes: Mapping[str, Probe], retry: bool
    ) -> list[Outcome]:
        """With what the shelf already holds or remembers about each."""
        by_reference = {probe.reference: probe for probe in probes.values()}
        known = []
        for outcome in outcomes:
            if (landing := outcome.landing) and outcome.status == "candidate":
                if probe := probes.get(landing.name) or by_reference.get(landing.merge):
                    outcome = shelved(outcome, probe)
                elif not retry and (why := self.memory.reason_for(landing)):
                    outcome = replace(outcome, status="skipped", reason=why)
            known.append(outcome)
        return known

    def prove(self, outcomes: Sequence[Outcome]) -> list[Outcome]:
        """Each probe is written as soon as it is proved, so that a kill loses nothing."""
        waiting = {
            o.name: (o, o.landing) for o in outcomes if o.landing and o.status == "candidate"
        }
        if not waiting:
            return list(outcomes)
        self.progress(f"Running the tests of {counted(len(waiting), 'candidate')}, red and green.")
        pulls = self.host.pulls(landing.merge for _, landing in waiting.values())
        settled: dict[str, Outcome] = {}

        def done(draft: Probe, result: Proof | NoProof) -> None:
            outcome, landing = waiting[draft.id]
            if isinstance(result, Proof):
                probe = self._finished(draft, result, landing, pulls.get(landing.merge))
                write_probe(self.repo.root, probe, result.fixtures)
                self.memory.forget(landing)
                now = replace(shelved(outcome, probe), new=True)
            else:
                if result.name not in ("broken-environment", "no-runner"):
                    self.memory.remember(landing, str(result))
                now = replace(outcome, status="skipped", reason=str(result))
            settled[draft.id] = now
            why = f" ({reason_name(now.reason)})" if now.reason else ""
            self.progress(f"[{len(settled)}/{len(waiting)}] {draft.id}: {now.status}{why}")

        drafts = [self._draft(landing, o.test_files) for o, landing in waiting.values()]
        with open_prover(self.repo, self.gate) as prover:
            prover.prove_all(drafts, lambda _, proof: proof.holds, done)
        return [settled[o.name] if o.status == "candidate" else o for o in outcomes]

    def upgrade(
        self, outcomes: Sequence[Outcome], probes: Sequence[Probe], history: Sequence[Landing]
    ) -> list[Outcome]:
        """Give the issue's or the pull request's text to probes whose prompt nobody has edited."""
        landings = {landing.merge: landing for landing in history}
        from_git = {
            str(probe.reference): probe
            for probe in probes
            if probe.mined and probe.mined.prompt_from == "git" and probe.reference in landings
        }
        by_probe = {}
        for merge, pull in self.host.pulls(from_git).items():
            if self._upgraded(probe := from_git[merge], landings[merge], pull):
                self.progress(f"{probe.id}: prompt upgraded, version {probe.version + 1}")
                listed = Outcome(pull.number, landings[merge], test_files=probe.hidden)
                by_probe[probe.id] = replace(shelved(listed, probe), upgraded=True)
        marked = [
            replace(o, upgraded=True) if by_probe.pop(o.probe or "", None) else o for o in outcomes
        ]
        return [*marked, *by_probe.values()]

    def _upgraded(self, probe: Probe, landing: Landing, pull: PullRequest) -> bool:
        assert probe.mined
        prompt, mined = self._worded(probe, landing, pull)
        unedited = digest(probe.prompts[0]) in (probe.mined.prompt_digest, mined.prompt_digest)
        if mined.prompt_from == "git" or not unedited:
            return False
        # In this order, the next run finishes what a kill between the two left undone.
        write_prompt(self.repo.root, probe.id, prompt)
        update_probe(self.repo.root, probe.id, version=probe.version + 1, mined=mined)
        return True

    def _draft(self, landing: Landing, hidden: tuple[str, ...]) -> Probe:
        return Probe(
            id=landing.name,
            version=1,
            title=cleaned(landing.title, landing),
            source=f"pull request {landing.pr}" if landing.pr else f"commit {landing.merge}",
            base=landing.base,
            reference=landing.merge,
            hidden=hidden,
            tests=self._own_tests(landing, hidden),
            expect=Patched(form="patched"),
            prompts=(landing.name,),
        )

    def _own_tests(self, landing: Landing, hidden: Sequence[str]) -> TestSettings | None:
        """The runner and directory that this change's tests belong to, where gate.yml differs."""
        shared = self.gate.tests
        found = detect_tests(self.repo, landing.merge, hidden)
        if not found or not found.runner or shared.runner == "junit":
            return None
        own: dict[str, str | None] = {}
        if found.runner != shared.runner:
            own["runner"] = found.runner
        if (found.directory or ".") != (shared.directory or "."):
            own["directory"] = found.directory or "."
        if commands := [key for key in ("setup", "build", "command") if getattr(shared, key)]:
            # The user's commands hold for their own language and folder, and for no other.
            alike = (
                RUNNERS[shared.runner or found.runner].toolchain is RUNNERS[found.runner].toolchain
            )
            if alike and any(inside(path, shared.directory or ".") for path in hidden):
                return None
            own |= dict.fromkeys(commands)
        return TestSettings.model_validate(own) if own else None

    def _finished(
        self, draft: Probe, proof: Proof, landing: Landing, pull: PullRequest | None
    ) -> Probe:
        known = Mined(pr=landing.pr, environment=proof.environment)
        probe = draft.model_copy(update={"expect": proof.expect, "mined": known})
        prompt, mined = self._worded(probe, landing, pull)
        notes, quarantined = "", None
        if not proof.holds:
            quarantined = reason(
                "unstable", f"results vary between runs for {some(proof.unstable)}"
            )
        elif "unfair" in mined.flags:
            quarantined = reason("unfair", mined.flags["unfair"])
        if proof.holds and proof.unstable:
            notes = f"Left out as unstable: {', '.join(sorted(proof.unstable))}"
        return probe.model_copy(
            update={
                "prompts": (prompt,),
                "mined": mined,
                "notes": notes,
                "quarantined": quarantined,
            }
        )

    def _worded(
        self, probe: Probe, landing: Landing, pull: PullRequest | None
    ) -> tuple[str, Mined]:
        words, fairness = wording(landing, pull), Fairness(self.repo, self.gate, probe)
        prompt = clean_text(fairness.completed(words.text).encode(), probe.id).strip("\n")
        return prompt, (probe.mined or Mined()).model_copy(
            update={
                "prompt_from": words.origin,
                "prompt_digest": digest(prompt),
                "stranger": words.stranger,
                "flags": fairness.flags([prompt], words.origin, self.corpus),
            }
        )


def shelved(outcome: Outcome, probe: Probe) -> Outcome:
    return replace(
        outcome,
        status="quarantined" if probe.quarantined else "valid",
        reason=probe.quarantined,
        probe=probe.id,
        fail_to_pass=probe.expect.fail_to_pass if probe.expect.form == "patched" else (),
    )
