"""A change may use a name that a hidden Go test uses too."""

from tests.support.tools import need
from tests.support.verifying import Case

START = {"go.mod": "module a\n\ngo 1.20\n", "m.go": "package m\ntype T struct{ sum int }\n"}
ADD = "func Add(a, b int) int { return a + b }\n"
INTERNAL = """package m

import ("sort"; "testing")

const limit, Base = 3, 1
type pair struct{ a, b int }
func sum(p pair) int { return Add(p.a, p.b) }
func (T) reset() {}

func TestAdd(t *testing.T) {
	sort.Ints(nil)
	v := T{sum: sum(pair{1, 2})}
	v.reset()
	if !map[int]bool{limit: true}[v.sum] { t.Fail() }
}
"""
EXTERNAL = 'package m_test\nimport ("a"; "testing")\nfunc TestBase(t *testing.T) { _ = m.Base + 1 }'
CLASHES = """
var limit, Base, sort = "", "", ""
type pair bool
func sum() {}
func (t *T) reset(int) {}
"""


def test_the_hidden_tests_give_way(project):
    need("go")
    fix = {"m.go": START["m.go"] + ADD, "a_test.go": INTERNAL, "b_test.go": EXTERNAL}
    case = Case(project, START, fix, ["a::TestAdd", "a::TestBase"])
    done = case.attempt({"m.go": fix["m.go"] + CLASHES})
    assert case.verdict(done) == "pass", done.output
    wrong = case.attempt({"m.go": fix["m.go"].replace("+", "-") + CLASHES})
    assert wrong.tests.not_passed == {"a::TestAdd": "failed"}
