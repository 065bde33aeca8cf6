"""The crates that hidden Rust tests need never decide a change's verdict."""

from tests.support.tools import need
from tests.support.verifying import Case

PACKAGE = '[package]\nname = "{}"\nedition = "2021"\n'
CALC = PACKAGE.format("calc")
UNIT_TESTS = "#[cfg(test)] mod tests;\n"
NAMED = ["src/lib.rs::tests::two"]
TEST = {"src/tests.rs": "#[test] fn two() { assert_eq!(super::N, 2) }"}


def crate(folder):
    return {
        f"{folder}/Cargo.toml": PACKAGE.format("two"),
        f"{folder}/src/lib.rs": "pub const N: u8 = 2;",
    }


def library(value):
    return {"src/lib.rs": f"pub const N: u8 = {value};\n{UNIT_TESTS}"}


def test_the_product_cannot_use_a_crate_that_only_the_tests_declare(project):
    need("cargo")
    start = {"Cargo.toml": CALC, "src/tests.rs": ""} | library(1) | crate("two")
    fix = {"Cargo.toml": CALC + '[dev-dependencies]\ntwo = { path = "two" }\n'} | library(2) | TEST
    case = Case(project, start, fix, NAMED, tests={"scope": "named"})
    assert case.verdict(case.attempt(library("two::N"))) == "fail"
    assert case.verdict(case.attempt(library("1 + 1"))) == "pass"


def test_a_crate_for_tests_goes_with_its_folder(project):
    need("cargo")
    manifest = CALC + '[dev-dependencies]\ntwo = { path = "tests/two" }\n'
    manifest += '[workspace]\nmembers = ["tests/two"]\n'
    start = {"Cargo.toml": manifest, "src/tests.rs": ""} | library(1) | crate("tests/two")
    fix = {"Cargo.toml": CALC} | dict.fromkeys(crate("tests/two")) | library(2) | TEST
    case = Case(project, start, fix, NAMED, tests={"scope": "named"})
    done = case.attempt(library("1 + 1"))
    assert case.verdict(done) == "pass", done.output
