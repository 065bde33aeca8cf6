import pytest

from headwater_gate.base.git import Repo
from headwater_gate.guard.check import check
from headwater_gate.mine.validation import validate
from headwater_gate.probe_files.write import update_probe
from tests.support.mining import gate_file, mined, probe_of, squash, start_shop

NEW, OLD = "tests/test_1.py::test_it", "tests/test_old.py::test_old"


@pytest.fixture
def shop(project, tmp_path):
    """One committed probe, whose test also needs a file outside the repository."""
    (tmp_path / "service").touch()
    test = f"def test_it(): assert shop.net() and os.path.exists('{tmp_path}/service')"
    squash(start_shop(project), 1, test, files={"src/shop.py": "def net(): return 1\n"})
    mined(project)
    project.commit()
    return project


def validated(shop, *ids):
    [found] = validate(Repo.find(shop.root), ids)
    return found


def test_a_valid_probe_is_recorded_anew_and_nothing_changes(shop):
    shop.write({"probes/pr-1/fixtures/start.json": None})
    assert shop.gate_json("validate") == {
        "rules": [],
        "probes": [{"probe": "pr-1", "status": "valid", "reason": ""}],
    }
    assert shop.git("status", "--porcelain") == ""


@pytest.mark.parametrize(
    ("fail_to_pass", "why"),
    [
        ([NEW, OLD], "the starting commit already passes"),
        ([f"{NEW}_renamed"], "the real fix does not pass"),
        ([], f"makes these tests pass: {NEW}"),
    ],
)
def test_a_wrong_expectation_has_gone_bad(shop, fail_to_pass, why):
    update_probe(shop.root, "pr-1", expect={"form": "patched", "fail_to_pass": fail_to_pass})
    found = validated(shop)
    assert found.status == "gone-bad"
    assert why in found.reason
    assert shop.git("status", "--porcelain", "probes/pr-1/fixtures") == ""


def test_the_same_failure_is_drift_once_the_environment_has_changed(shop, tmp_path):
    (tmp_path / "service").unlink()
    assert "pr-1: gone-bad" in shop.gate("validate", code=1).stdout
    shop.write({"probes/gate.yml": gate_file(setup="echo newer")})
    assert "pr-1: drift" in shop.gate("validate", "pr-1", code=3).stdout


def test_a_changed_environment_in_which_no_test_runs_is_drift(shop):
    shop.write({"probes/gate.yml": gate_file(setup="touch newer", build="test ! -f newer")})
    assert validated(shop).status == "drift"


def test_a_changed_environment_in_which_it_holds_is_recorded(shop):
    before = probe_of(shop, 1).mined.environment
    shop.write({"probes/gate.yml": gate_file(setup="echo newer")})
    shop.commit()
    assert validated(shop)[1:] == ("valid", "the environment changed, and the probe still works")
    assert probe_of(shop, 1).mined.environment != before
    shop.git("add", "-A")
    assert check(Repo.find(shop.root)) == []


def test_a_broken_environment_says_nothing_of_the_probe(shop):
    shop.write({"probes/gate.yml": gate_file(setup="false")})
    assert validated(shop).status == "broken-environment"
    assert shop.git("status", "--porcelain", "probes/pr-1") == ""


def test_flags_follow_the_prompt_and_comments_stay(shop):
    settings = shop.root / "probes/pr-1/probe.yml"
    settings.write_text(f"# Ask me first.\n{settings.read_text()}")
    shop.write({"probes/pr-1/prompt.md": "Fix it.\n"})
    validated(shop)
    assert set(probe_of(shop, 1).mined.flags) == {"thin-prompt", "unfair"}
    assert settings.read_text().startswith("# Ask me first.\n")


def test_a_quarantined_probe_is_validated_only_by_name(shop):
    update_probe(shop.root, "pr-1", quarantined="retired")
    assert validate(Repo.find(shop.root)) == []
    assert validated(shop, "pr-1").status == "valid"
    assert "pr-1" in shop.gate("validate", "pr-11", code=2).stderr
