import pytest

from headwater_gate.base.git import Repo
from headwater_gate.guard.check import check
from headwater_gate.mine.prompts import TESTS_LEAD
from headwater_gate.models.record import digest
from headwater_gate.models.transcript import Fixture
from headwater_gate.probe_files.load import load_fixtures
from headwater_gate.probe_files.write import update_probe, write_fixture, write_prompt
from tests.support.mining import TITLE, mined, probe_of, squash, start_shop

FIX = "total = 1\ndef net(price):\n    return round(price * 77 / 100, 2)\n"
USES_IT = "def test_it(): assert shop.net(100) == 77"


@pytest.fixture
def shop(project):
    return start_shop(project)


def test_the_prompt_gets_the_signature_and_not_the_body(shop):
    squash(shop, 1, USES_IT, files={"src/shop.py": FIX})
    assert mined(shop)[1].status == "valid"
    probe = probe_of(shop, 1)
    assert probe.prompts[0] == (
        f"Make this change in the repository:\n\n{TITLE}\n\n{TESTS_LEAD}\n\n"
        f"From tests/test_1.py:\n\n```\nimport os, shop\n{USES_IT}\n```\n\n"
        "The tests of this change rely on:\n- `def net(price)` in src/shop.py"
    )
    assert probe.mined.flags == {}


def test_a_probe_with_no_fair_test_is_quarantined_with_the_reason(shop):
    fix = "class Cart:\n    def __init__(self):\n        self._seen = 1\n"
    squash(shop, 1, "def test_it(): assert shop.Cart()._seen", files={"src/shop.py": fix})
    outcome = mined(shop)[1]
    assert outcome.status == "quarantined"
    assert outcome.reason.startswith("unfair: no fair test is left")
    assert "_seen" in outcome.reason


def test_an_instruction_file_that_quotes_the_fix_is_flagged(shop):
    squash(shop, 1, USES_IT, files={"src/shop.py": FIX})
    shop.write({"AGENTS.md": "Net prices:\n\n    return round(price * 77 / 100, 2)\n"})
    assert mined(shop)[1].status == "valid"
    assert list(probe_of(shop, 1).mined.flags) == ["fix-in-corpus"]


SIZE = "def test_bundle_size(): assert shop.net and len(open(shop.__file__).read()) < 90"
OLD_PROMPT = "Make this change in the repository:\n\nFix prices"


@pytest.fixture
def older(shop):
    """A committed probe as an earlier release mined it, which requires a size limit."""
    squash(shop, 1, f"{USES_IT}\n{SIZE}", "Fix prices", {"src/shop.py": FIX})
    mined(shop)
    probe = probe_of(shop, 1)
    assert probe.expect.fail_to_pass == ("tests/test_1.py::test_it",)
    required = (*probe.expect.fail_to_pass, "tests/test_1.py::test_bundle_size")
    about = {"prompt_method": 1, "prompt_digest": digest(OLD_PROMPT)}
    write_prompt(shop.root, "pr-1", OLD_PROMPT)
    expect = probe.expect.model_copy(update={"fail_to_pass": required})
    update_probe(shop.root, "pr-1", expect=expect, mined=probe.mined.model_copy(update=about))
    shop.git("add", "-A")
    shop.git("commit", "-qm", "Add a probe")
    return probe


def test_an_older_probe_is_upgraded_once_and_the_guard_accepts_it(shop, older):
    assert mined(shop)[1].upgraded
    assert not mined(shop)[1].upgraded
    probe = probe_of(shop, 1)
    assert (probe.version, probe.prompts, probe.expect) == (2, older.prompts, older.expect)
    shop.git("add", "-A")
    assert check(Repo.find(shop.root)) == []


def test_an_upgrade_never_changes_the_verdict_of_a_fixture(shop, older):
    passing = load_fixtures(shop.root, "pr-1")["reference"].transcript
    too_large = {"not_passed": {"tests/test_1.py::test_bundle_size": "failed"}}
    transcript = passing.model_copy(update={"tests": passing.tests.model_copy(update=too_large)})
    write_fixture(shop.root, "pr-1", "large", Fixture(verdict="fail", transcript=transcript))
    assert not mined(shop)[1].upgraded
    assert probe_of(shop, 1).prompts == (OLD_PROMPT,)


def test_an_instruction_file_that_the_change_edited_and_that_names_its_function_is_flagged(shop):
    files = {"src/shop.py": "def _net_price(): pass\n", "AGENTS.md": "Call `_net_price`.\n"}
    squash(shop, 1, "def test_it(): shop._net_price()", files=files)
    mined(shop)
    [row] = shop.gate_json("list")["probes"]
    assert set(row["flags"]) == {"edited-corpus", "fix-in-corpus", "private-names"}
    assert row["tests"] == {"fail_to_pass": 1, "pass_to_pass": 1}
    assert "    edited-corpus: the change also edited AGENTS.md, " in shop.gate("list").stdout
