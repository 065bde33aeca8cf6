"""Edits that change a run without touching a probe: an arm's sources, and a tier's probes."""

from pathlib import Path

import pytest

from headwater_gate.base.git import Repo
from headwater_gate.guard.check import check
from headwater_gate.probe_files.parse import LARGEST_FILE
from tests.support.sample_probes import (
    GATE_YML,
    INSTRUCTIONS_EDIT,
    READS,
    SAMPLE_FILES,
    bumped,
    codes,
    staged,
    swap,
)


def adding(add):
    return swap(GATE_YML, "arms:\n", f"arms:\n  short:\n    add: {add}\n")


@pytest.mark.parametrize(
    "add, source",
    [
        ("{AGENTS.md: variants/short.md}", "variants/short.md"),
        ("{AGENTS.md: variants/AGENTS.md}", "variants/AGENTS.md"),
        ("{AGENTS.md: .github/variants/AGENTS.md}", ".github/variants/AGENTS.md"),
        ("[extra/]", "extra/deep/a.md"),
        ('["my notes.md"]', "my notes.md"),
    ],
)
def test_an_edit_of_an_arms_source_needs_a_bump(probe_repo, add, source):
    gate = adding(add)
    probe_repo.commit(gate | {source: "One.\n"})
    assert codes(staged(probe_repo, {source: "Two.\n"})) == ["needs-bump"]
    raised = {GATE_YML: bumped(gate, GATE_YML)[GATE_YML]}
    assert codes(staged(probe_repo, raised)) == []
    assert codes(staged(probe_repo, INSTRUCTIONS_EDIT)) == ["mixed-with-corpus"]


def test_a_source_behind_a_link_is_caught(probe_repo):
    probe_repo.commit(adding("[short.md]") | {"short.md": Path("real.md"), "real.md": "One.\n"})
    assert codes(staged(probe_repo, {"real.md": "Two.\n"})) == ["needs-bump"]
    probe_repo.commit()
    assert codes(check(Repo.find(probe_repo.root), "HEAD~1")) == ["needs-bump"]


@pytest.mark.parametrize("source", ["AGENTS.md", ".claude/AGENTS.md", ".claude/rules/a.md"])
def test_an_arm_that_copies_the_instructions_follows_their_edits(probe_repo, source):
    probe_repo.commit(adding(f"{{CLAUDE.md: {source}}}") | {source: "One.\n"})
    assert staged(probe_repo, {source: "Two.\n"}) == []


def test_other_commits_still_load_no_parser(probe_repo):
    probe_repo.commit(adding("{AGENTS.md: variants/short.md}"))
    staged(probe_repo, {"code.py": ""})
    assert " yaml\n" not in probe_repo.gate("guard", env={"PYTHONPROFILEIMPORTTIME": "1"}).stderr


@pytest.mark.parametrize(
    "tier, is_narrower",
    [
        ("smoke: {agents: [noop], probes: [find]}", True),
        ("smoke: {agents: [noop], max_probes: 1}", True),
        ("other: {agents: [noop]}", True),
        ("smoke: {agents: [noop], probes: [f*], max_probes: 2, repetitions: 3}", False),
    ],
)
def test_a_tier_is_not_narrowed_together_with_the_instructions(probe_repo, tier, is_narrower):
    assert staged(probe_repo, swap(GATE_YML, "smoke: {agents: [noop]}", tier)) == []
    assert codes(staged(probe_repo, INSTRUCTIONS_EDIT)) == ["mixed-with-corpus"] * is_narrower


@pytest.mark.parametrize("path", [READS, GATE_YML, "probes/find/notes.bin"])
def test_a_file_over_the_limit_is_never_loaded(probe_repo, monkeypatch, path):
    loaded, blobs = [], Repo.blobs

    def watched(repo, oids):
        found = blobs(repo, oids)
        loaded.extend(map(len, found.values()))
        return found

    monkeypatch.setattr(Repo, "blobs", watched)
    found = staged(probe_repo, {path: bytes(LARGEST_FILE + 1)})
    assert ["16 MB" in finding.message for finding in found] == [True] * (path in SAMPLE_FILES)
    assert max(loaded) < LARGEST_FILE
