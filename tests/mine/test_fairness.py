import pytest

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
        f"Make this change in the repository:\n\n{TITLE}\n\n"
        "The tests of this change rely on:\n- `def net(price)` in src/shop.py"
    )
    assert probe.mined.flags == {}


@pytest.mark.parametrize(
    ("fix", "test", "listed"),
    [
        (
            "class Cart:\n    def __init__(self):\n        self._seen = 1\n",
            "assert shop.Cart()._seen",
            "_seen",
        ),
        (
            "".join(f"RATE_{n} = 1\n" for n in range(31)),
            ", ".join(f"shop.RATE_{n}" for n in range(31)),
            "RATE_0, RATE_1, ",
        ),
    ],
    ids=["inner state", "too much to dictate"],
)
def test_what_cannot_be_made_fair_is_quarantined_with_the_list(shop, fix, test, listed):
    squash(shop, 1, f"def test_it(): {test}", files={"src/shop.py": fix})
    outcome = mined(shop)[1]
    assert outcome.status == "quarantined"
    assert outcome.reason.startswith("unfair: ")
    assert listed in outcome.reason


@pytest.mark.parametrize(
    ("title", "corpus", "flag"),
    [
        (f"{TITLE}: `return round(price*77/100, 2)`", "", "fix-in-prompt"),
        (TITLE, "Net prices:\n\n    return round(price * 77 / 100, 2)\n", "fix-in-corpus"),
        (f"{TITLE}: use `round(price * 77 / 100, 2)`, rounded", "", "fix-in-prompt"),
        ("Fix prices", "", "thin-prompt"),
    ],
)
def test_doubts_are_flagged(shop, title, corpus, flag):
    squash(shop, 1, USES_IT, title, {"src/shop.py": FIX})
    shop.write({"AGENTS.md": corpus})
    assert mined(shop)[1].status == "valid"
    assert list(probe_of(shop, 1).mined.flags) == [flag]


@pytest.mark.parametrize(
    ("body", "flags"),
    [("Raise item_count first.", ["written-after-fix"]), ("Now shop.total is right.", [])],
)
def test_a_commit_body_that_names_the_fixs_inside_is_flagged(shop, body, flags):
    squash(shop, 1, files={"src/shop.py": "item_count = 1\ntotal = item_count\n"})
    shop.git("commit", "--amend", "-qm", f"{TITLE} (#1)\n\n{body}")
    mined(shop)
    assert list(probe_of(shop, 1).mined.flags) == flags


def test_an_instruction_file_that_the_change_edited_and_that_names_its_function_is_flagged(shop):
    files = {"src/shop.py": "def _net_price(): pass\n", "AGENTS.md": "Call `_net_price`.\n"}
    squash(shop, 1, "def test_it(): shop._net_price()", files=files)
    mined(shop)
    [row] = shop.gate_json("list")["probes"]
    assert set(row["flags"]) == {"edited-corpus", "fix-in-corpus", "private-names"}
    assert row["tests"] == {"fail_to_pass": 1, "pass_to_pass": 1}
    assert "    edited-corpus: the change also edited AGENTS.md. " in shop.gate("list").stdout
