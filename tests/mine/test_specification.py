"""Which tests a prompt shows, hides and stops requiring. No test runner is started."""

import pytest

from headwater_gate.base.git import Repo
from headwater_gate.environments.commit_files import CommitFiles
from headwater_gate.mine.fairness.fair_probe import fair_probe
from headwater_gate.mine.prompts import (
    LEADS,
    OTHER_TESTS_LEAD,
    TESTS_LEAD,
    PromptText,
    description_in,
)
from headwater_gate.models.config import GateConfig
from headwater_gate.models.probe import Mined, Patched, Probe
from headwater_gate.verify.pinning import PinningTests

GATE = GateConfig(format=1, version=1, corpus=("AGENTS.md",))
FIX = {
    "src/shop.py": "def net(price):\n    tax_rate = 23\n"
    "    return price * (100 - tax_rate) // 100\n"
}
PROGRAM = (
    "function f(p) {\n"
    + "".join(f"  if (p === {n}) {{\n    return {n};\n  }}\n" for n in range(3))
    + "}\n"
)


def made_fair(project, tests, failing, *, text="Fix prices", origin="git", start=(), fix=FIX):
    base = project.commit({"src/shop.py": "def net(price):\n    return price\n", **dict(start)})
    probe = Probe(
        id="pr-71",
        version=1,
        base=base,
        reference=project.commit({**fix, **tests}),
        hidden=tuple(tests),
        mined=Mined(pr=71),
        expect=Patched(form="patched", fail_to_pass=tuple(failing)),
        prompts=("",),
    )
    written = PromptText(f"{LEADS[0]}\n\n{text}", origin)
    return fair_probe(Repo.find(project.root), GATE, probe, written, {})


# The path, the text around the tests, one test, and a test's id.
LANGUAGES = {
    "Python": (
        "tests/test_shop.py",
        "class TestNet:\n{}",
        '    def test_net_{name}(self):\n        """secret"""\n'
        "        assert net({n}) == {m}  # secret\n",
        "tests/test_shop.py::TestNet::test_net_{name}",
    ),
    "TypeScript": (
        "test/shop.test.ts",
        'describe("net #70", () => {{\n{}}});\n',
        '  it("net_{name}", () => {{\n    // secret\n    expect(net({n})).toBe({m});\n  }});\n',
        "test/shop.test.ts::net #70 > net_{name}",
    ),
    "Go": (
        "shop/shop_test.go",
        "package shop\n\n{}",
        "func TestNet_{name}(t *testing.T) {{\n\t// secret\n\tequal(t, Net({n}), {m})\n}}\n",
        "example.com/m/shop::TestNet_{name}/sub",
    ),
    "Rust": (
        "tests/shop/net.rs",
        "mod prices {{\n{}}}\n",
        "    /// secret\n    #[test]\n    fn net_{name}() {{\n"
        "        assert_eq!(net({n}), {m});\n    }}\n",
        "tests/shop/main.rs::net::prices::net_{name}",
    ),
    "Java": (
        "src/test/java/ShopTest.java",
        "class ShopTest {{\n{}}}\n",
        "    @Test\n    void net_{name}() {{\n        // secret\n"
        "        assertEquals({m}, net({n}));\n    }}\n",
        "ShopTest::net_{name}",
    ),
}


@pytest.mark.parametrize("language", LANGUAGES)
def test_a_thin_prompt_shows_some_new_tests_and_names_the_rest(project, language):
    path, around, one, test_id = LANGUAGES[language]
    old = one.format(name="zero", n=0, m=0)
    cases = {"small": 100, "round": 200, "large": 3000}
    new = "".join(one.format(name=name, n=n, m=n * 77 // 100) for name, n in cases.items())
    failing = [test_id.format(name=name) for name in cases]
    start = {path: around.format(old)}
    probe = made_fair(project, {path: around.format(old + new)}, failing, start=start)
    shown, _, named = probe.prompts[0].partition(OTHER_TESTS_LEAD)
    assert ("(100)" in shown, "(200)" in shown, "(3000)" in shown) == (True, True, False)
    assert named.strip().endswith("et_large")
    assert not any(word in probe.prompts[0] for word in ("secret", "zero", "#70", "2310"))
    assert (set(probe.expect.fail_to_pass), probe.mined.flags) == (set(failing), {})


@pytest.mark.parametrize("failing", [(1, 2, 3, 4), (2,)])
def test_one_test_with_many_cases_hides_some_but_never_all_that_fail(project, failing):
    rows = "".join(f"    ({n}00, {n * 77}),\n" for n in range(1, 5))
    test = f'@pytest.mark.parametrize("a, b", [\n{rows}])\ndef test_net(a, b):\n'
    test += "    assert net(a) == b\n"
    prompt = made_fair(
        project, {"tests/test_a.py": test}, [f"tests/test_a.py::test_net[{n}]" for n in failing]
    ).prompts[0]
    assert [f"({n}00, " in prompt for n in range(1, 5)] == [True, len(failing) == 1, True, True]


def test_a_test_comes_with_its_new_helpers_and_data_and_no_others(project):
    test = 'from helpers import load\ndef test_net():\n    assert net(load("in.txt")) == 77\n'
    tests = {
        "tests/test_a.py": test,
        "tests/helpers.py": "def load(name):\n    return int(read(name))\ndef unused(): pass\n",
        "tests/data/in.txt": "100000\n",
        "tests/data/other.txt": "555\n",
    }
    prompt = made_fair(project, tests, ["tests/test_a.py::test_net"]).prompts[0]
    assert [part in prompt for part in ("def load", "100000", "unused", "555")] == [1, 1, 0, 0]


def test_new_cases_in_a_data_file_are_shown_when_no_test_changed(project):
    old = "".join(f"old {n}\n" for n in range(50))
    tests, start = {"tests/cases.txt": f"{old}100 77\n"}, {"tests/cases.txt": old}
    prompt = made_fair(project, tests, ["tests/test_a.py::test_all"], start=start).prompts[0]
    assert ("100 77" in prompt, "old 3\n" in prompt) == (True, False)


def test_the_test_of_a_second_fix_is_never_hidden(project):
    bodies = {"net_small": "net(1) == 0", "net_large": "net(100) == 77", "receipt": "net(0) == 0"}
    tests = "".join(f"def test_{name}():\n    assert {body}\n" for name, body in bodies.items())
    failing = [f"tests/test_a.py::test_{name}" for name in bodies]
    assert "def test_receipt" in made_fair(project, {"tests/test_a.py": tests}, failing).prompts[0]


def test_a_test_that_is_too_long_to_show_and_unlike_the_others_is_not_required(project):
    long = "".join(f"    assert receipt({n}) == 'line{n}'\n" for n in range(500))
    tests = {
        "tests/test_a.py": f"def test_net():\n    assert net(1) == 0\ndef test_receipt():\n{long}"
    }
    probe = made_fair(
        project, tests, ["tests/test_a.py::test_net", "tests/test_a.py::test_receipt"]
    )
    assert probe.expect.fail_to_pass == ("tests/test_a.py::test_net",)
    assert "test_receipt" in probe.notes
    assert "receipt" not in probe.prompts[0]


def test_a_test_that_holds_the_fix_is_not_shown(project):
    test = (
        "def test_net(price, tax_rate):\n    assert net(price) == price * (100 - tax_rate) // 100\n"
    )
    probe = made_fair(project, {"tests/test_a.py": test}, ["tests/test_a.py::test_net"])
    assert "100 - tax_rate" not in probe.prompts[0]
    assert probe.quarantined.startswith("unfair: no fair test is left")


def test_a_full_description_needs_no_tests(project):
    issue = (
        "The net price still includes the tax. A customer who buys something for 100 should see 77 "
        "on the receipt, since our rate is 23 percent, with amounts rounded down to whole units."
    )
    tests = {"tests/test_a.py": "def test_net_price():\n    assert net(100) == 77\n"}
    probe = made_fair(
        project, tests, ["tests/test_a.py::test_net_price"], text=issue, origin="issue"
    )
    assert probe.prompts == (f"{LEADS[0]}\n\n{issue}",)


@pytest.mark.parametrize(
    ("text", "kept"),
    [
        (
            "Fix prices\n\nThey were too high. Now tax_rate is applied. That works.",
            "Fix prices\n\nThey were too high.",
        ),
        ("Fix prices by subtracting the tax", "Fix prices"),
        (
            "Fix prices\n\n* Use integer division\n* Prices are whole",
            "Fix prices\n\n* Prices are whole",
        ),
        ("Fix prices and add tests\n\nAdd a changelog entry\n\nRun ruff", "Fix prices"),
        ("Introduce tax_rate", ""),
        ("Return `price * (100 - tax_rate) // 100`", ""),
    ],
)
def test_a_commit_message_is_cut_to_what_was_wanted(project, text, kept):
    tests = {"tests/test_a.py": "def test_net():\n    assert net(100) == 77\n"}
    probe = made_fair(project, tests, ["tests/test_a.py::test_net"], text=text)
    assert description_in(probe.prompts[0]) == f"{LEADS[0]}\n\n{kept}".strip()
    assert TESTS_LEAD in probe.prompts[0]


def test_a_snapshot_of_generated_code_is_neither_required_nor_shown(project):
    tests = {
        "test/a.test.ts": 'it("code", () => {\n'
        '  expect(compile()).toMatchFileSnapshot(".snapshot/f.js");\n});\n'
        'it("runs", () => {\n  expect(f(1)).toBe(1);\n});\n',
        "test/.snapshot/f.js": PROGRAM,
    }
    probe = made_fair(project, tests, ["test/a.test.ts::code", "test/a.test.ts::runs"])
    assert probe.expect.fail_to_pass == ("test/a.test.ts::runs",)
    assert "p === 1" not in probe.prompts[0]


def test_a_snapshot_is_not_required_even_if_its_test_did_not_change(project):
    start = {
        "test/old.test.ts": 'it("code", () => expect(f()).toMatchFileSnapshot("./golden/f.js"))'
    }
    tests = {
        "test/a.test.ts": 'it("runs", () => expect(f(1)).toBe(1))',
        "test/golden/f.js": PROGRAM,
    }
    failing = ["test/old.test.ts::code", "test/a.test.ts::runs"]
    assert made_fair(project, tests, failing, start=start).expect.fail_to_pass == (failing[1],)


def test_a_go_helper_whose_name_starts_with_test_is_shown(project):
    code = "package a\nfunc testNet(t *T) { is(Net(100), 77) }\nfunc TestNet(t *T) { testNet(t) }"
    assert "77" in made_fair(project, {"a_test.go": code}, ["m::TestNet"]).prompts[0]


def test_which_tests_pin_one_implementation(project):
    bodies = {
        "inline code": f"expect(compile()).toMatchInlineSnapshot(`{PROGRAM}`)",
        "stored code": "expect(compile()).toMatchSnapshot()",
        "bundle size": "expect(await bytes()).toBeLessThanOrEqual(6180)",
        "inline data": 'expect(f()).toMatchInlineSnapshot(`{\n"a": 1,\n"return": 2,\n}`)',
        "stored help": "expect(help()).toMatchSnapshot()",
        "reply size": "expect(reply().length).toBeLessThan(1000)",
    }
    commit = project.commit(
        {
            "a.test.js": "".join(
                f'it("{name}", () => {{\n{body}\n}})\n' for name, body in bodies.items()
            ),
            "__snapshots__/a.test.js.snap": f"exports[`stored code 1`] = `{PROGRAM}`;\n"
            "exports[`stored help 1`] = `Usage:\n  Asks if you return it.`;\n",
            "gen/a_test.go": "package gen\nfunc TestGen(t *testing.T) {\n"
            '\tsame(t, "testdata/a.golden")\n}\n'
            'func TestHelp(t *testing.T) {\n\tsame(t, "testdata/b.golden")\n}\n',
            "gen/testdata/a.golden": PROGRAM,
            "gen/testdata/b.golden": "Usage: gen FILE\n",
            "src/lib.rs": "mod tests {\n#[test]\nfn small() {\n"
            "assert_eq!(size_of::<Url>(), 88);\n}\n}\n",
        }
    )
    pinning = {
        "m/gen::TestGen",
        "src::tests::small",
        *(f"a.test.js::{name}" for name in list(bodies)[:3]),
    }
    others = {"m/gen::TestHelp", *(f"a.test.js::{name}" for name in list(bodies)[3:])}
    tests = PinningTests(CommitFiles(Repo.find(project.root), commit))
    assert tests.among(pinning | others).keys() == pinning


def test_old_tests_that_only_failed_to_load_do_not_keep_a_probe_valid(project):
    path, old = "tests/test_a.py", "def test_zero():\n    assert net(0) == 0\n"
    new = "def test_small():\n    assert sys.getsizeof(gross(1)) < 100\n"
    probe = made_fair(
        project,
        {path: f"import sys\nfrom shop import gross, net\n\n{old}\n{new}"},
        [f"{path}::test_zero", f"{path}::test_small"],
        start={path: f"from shop import net\n\n{old}"},
    )
    assert probe.quarantined.startswith("unfair: no fair test is left")


def test_a_test_that_only_uses_a_type_s_size_is_still_required(project):
    rust = "#[test]\nfn reads() {\nlet b = [0; size_of::<u32>()];\nassert!(read(&b) < 4);\n}\n"
    python = "def test_layout():\n    assert ctypes.sizeof(Header) == 16\n"
    commit = project.commit({"tests/a.rs": rust, "tests/test_a.py": python})
    tests = PinningTests(CommitFiles(Repo.find(project.root), commit))
    assert not tests.among(["tests/a.rs::reads", "tests/test_a.py::test_layout"])
