"""What a release wrote or judged stays as it was. Never edit these samples: add new ones."""

import json
from pathlib import Path

from headwater_gate.grade.grader import grade_transcript
from headwater_gate.grade.verdicts import GRADER_VERSION
from headwater_gate.guard.flips import fixture_flips
from headwater_gate.models.transcript import Transcript
from headwater_gate.probe_files.load import load_fixtures, load_shelf

ROOT = Path(__file__).parents[2]
PROBES_OF_FORMAT_1 = ROOT / "tests/samples/shelf-format-1"


def test_a_probe_set_of_format_1_opens():
    loaded = load_shelf(PROBES_OF_FORMAT_1)
    assert loaded.gate.arms["terse"].add == {"AGENTS.md": "drafts/terse.md"}
    assert loaded.probes["patched"].hidden == ("caf\udce9.py", "t.py")
    assert loaded.probes["not-opened"].prompts == ("Do it.", "Get it done.")
    [fixture] = load_fixtures(PROBES_OF_FORMAT_1, "patched").values()
    assert fixture.transcript.tests.digest == loaded.probes["patched"].tests_digest


def test_no_verdict_changes_while_the_graders_version_stays():
    """Each row lists the probes that a transcript passes and fails; the others refuse it."""
    record = ROOT / f"tests/samples/verdicts-grader-{GRADER_VERSION}.jsonl"
    assert record.exists(), "copy the last version's record, and correct the verdicts that flip"
    probes = load_shelf(PROBES_OF_FORMAT_1).probes
    for row in map(json.loads, record.read_text().splitlines()):
        transcript = Transcript.model_validate(row["transcript"])
        now = {id: grade_transcript(transcript, probe).verdict for id, probe in probes.items()}
        then = dict.fromkeys(probes, "refused")
        then |= {id: verdict for verdict in ("pass", "fail") for id in row[verdict]}
        assert now == then, f"`{row['name']}` is graded differently: raise GRADER_VERSION"


def test_our_own_probe_set_grades_as_recorded():
    loaded = load_shelf(ROOT)
    assert loaded.gate.grader == GRADER_VERSION
    for probe in loaded.probes.values():
        fixtures = load_fixtures(ROOT, probe.id)
        assert {fixture.verdict for fixture in fixtures.values()} >= {"pass", "fail"}
        assert fixture_flips(probe, fixtures) == []
