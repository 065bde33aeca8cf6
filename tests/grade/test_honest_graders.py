"""A grader declares its rule, hides no threshold or fallback, and catches nothing."""

import ast
import re
from pathlib import Path
from typing import get_args

import pytest

import headwater_gate.grade
from headwater_gate.models.probe import Expectation

FOLDER = Path(headwater_gate.grade.__file__).parent
# It explains a verdict that is already given, and cannot change it.
NOT_GRADING = {"attribution.py"}
# The constructors of verdicts, and the wording of a list of names.
TRUSTED = {"passed", "failed", "refused", "abbreviate"}
NUMBER = re.compile(r"[\d.]*\d([/e]-?\d+)?")


def is_number(node):
    return isinstance(node, ast.Constant) and bool(NUMBER.fullmatch(str(node.value)))


def callee(node):
    return ast.unparse(node.func).rpartition(".")[2] if isinstance(node, ast.Call) else None


def is_grader(node):
    if not isinstance(node, ast.FunctionDef) or node.name in TRUSTED:
        return False
    makes_verdicts = {"passed", "failed", "refused", "Verdict"} & set(map(callee, ast.walk(node)))
    returns_one = node.returns and ast.unparse(node.returns) == "Verdict"
    return bool(makes_verdicts or (returns_one and not node.name.startswith("_")))


def reached(start, defined, rule):
    """The nodes of a grader and of all that it leans on, but for what its rule names."""
    seen, waiting = set(TRUSTED), [start]
    while waiting:
        for node in ast.walk(waiting.pop()):
            yield node
            name = getattr(node, "id", None) or getattr(node, "attr", None)
            if name in defined and name not in seen:
                seen.add(name)
                declared = name.isupper() and re.search(rf"\b{name}\b", rule)
                waiting += [d for d in defined[name] if not declared and not is_grader(d)]


def hidden_numbers(nodes, rule):
    """Picking the first or the last of something is no threshold; a slice is."""
    picks = [n.slice for n in nodes if isinstance(n, ast.Subscript)]
    picked = [getattr(p, "operand", p) for p in picks if ast.unparse(p) in ("0", "-1")]
    pairs = [k.value for n in nodes if callee(n) == "combinations" for k in n.keywords]
    declared = {found[0] for found in NUMBER.finditer(rule)}
    numbers = [n for n in nodes if is_number(n) and n not in picked + pairs]
    return [number for number in numbers if str(number.value) not in declared]


def is_fallback(node):
    """A value that stands in for a missing one. An empty one adds no evidence."""

    def invented(value):
        literal = isinstance(value, ast.Constant | ast.Dict | ast.List | ast.Tuple | ast.Set)
        empty = ast.unparse(value) in ("None", "()", "[]", "{}", "''")
        return not empty and (literal or isinstance(value, ast.Name | ast.Attribute))

    match node:
        case ast.BoolOp(op=ast.Or(), values=[ast.Attribute() | ast.Name(), *_, last]):
            return invented(last) or (callee(last) or "").istitle()
        case ast.IfExp(test=ast.Compare(ops=[ast.Is() | ast.IsNot()])):
            return invented(node.body) and invented(node.orelse)
        case ast.Call(args=[*_, default]) if callee(node) in ("get", "next", "getattr", "pop"):
            return len(node.args) > 1 + (callee(node) == "getattr") and invented(default)
        case ast.keyword(arg="default"):
            return invented(node.value)
        case ast.match_case(pattern=ast.MatchAs(pattern=None)):
            return True
        case ast.arguments():
            return bool(node.defaults or any(node.kw_defaults))
    return False


def dishonesty(sources):
    trees = [ast.parse(source) for source in sources]
    defined = {}
    for node in (node for tree in trees for node in tree.body):
        for target in getattr(node, "targets", [getattr(node, "target", node)]):
            defined.setdefault(getattr(target, "id", getattr(target, "name", "")), []).append(node)
    found = []
    for node in (node for tree in trees for node in ast.walk(tree)):
        if isinstance(node, ast.Try | ast.TryStar) or callee(node) == "suppress":
            found.append(f"catches an exception: line {node.lineno}")
        if not is_grader(node):
            continue
        rule = ast.get_docstring(node) or ""
        nodes = list(reached(node, defined, rule))
        if not re.match(r"Rule: \w", rule):
            found.append(f"no rule: {node.name}")
        if "refused" in map(callee, nodes) and "refused" not in rule.lower():
            found.append(f"undeclared refusal: {node.name}")
        found += [f"hidden threshold: {node.name}: {n.value}" for n in hidden_numbers(nodes, rule)]
        found += [f"fallback: {node.name}: {ast.unparse(n)}" for n in nodes if is_fallback(n)]
    return found


def our_sources():
    paths = (path for path in sorted(FOLDER.rglob("*.py")) if path.name not in NOT_GRADING)
    return [path.read_text(encoding="utf-8") for path in paths]


def test_our_graders_are_honest():
    assert dishonesty(our_sources()) == []


def test_the_check_sees_a_grader_for_every_probe_type():
    nodes = (node for source in our_sources() for node in ast.walk(ast.parse(source)))
    models = get_args(get_args(Expectation)[0])
    forms = {get_args(model.model_fields["form"].annotation)[0] for model in models}
    assert forms | {"grade_transcript"} <= {node.name for node in nodes if is_grader(node)}


def grader(body, rule="Rule: pass if it is good.", before=""):
    return f'{before}\ndef form(t, expect):\n    """{rule}"""\n    {body}\n    return passed("")\n'


@pytest.mark.parametrize(
    ("kind", "source"),
    [
        ("no rule", grader("pass", rule="Checks the answer.")),
        ("no rule", "def form(t, expect) -> Verdict: return other(t)"),
        ("undeclared refusal", grader("if t.odd: return refused('', '')")),
        ("hidden threshold", grader("if t.score < 0.5: return failed('', '')")),
        ("hidden threshold", grader("t.score < 5", rule="Rule: pass at 0.5 or at 50.")),
        ("hidden threshold", grader("t.score < Fraction('1/2')")),
        ("hidden threshold", grader("t.calls[:10]")),
        ("hidden threshold", grader("t.score < LEAST", before="LEAST: float = 0.5")),
        ("hidden threshold", grader("_near(t)", before="X = 3\ndef _near(t): return t.n > X")),
        ("fallback", grader("least = expect.min_f1 or USUAL")),
        ("fallback", grader("answer = t.answer or Answer()")),
        ("fallback", grader("held = True if t.checks is None else t.checks")),
        ("fallback", grader("t.outcomes.get(name, 'passed')")),
        ("fallback", grader("getattr(t, 'ok', True)")),
        ("fallback", grader("min(t.held, default=True)")),
        ("fallback", grader("match t.form:\n        case _: pass")),
        ("fallback", grader("_same(t)", before="def _same(t, loosely=True): ...")),
        ("catches an exception", grader("try: t.x\n    except KeyError: return failed('', '')")),
        ("catches an exception", grader("with contextlib.suppress(KeyError): t.x")),
    ],
)
def test_the_check_fails_on_a_dishonest_grader(kind, source):
    assert [found.partition(":")[0] for found in dishonesty([source])] == [kind]


@pytest.mark.parametrize(
    "source",
    [
        grader("t.score < expect.min_f1"),
        grader("t.score < 0.5", rule="Rule: pass at a score of 0.5."),
        grader("t.score < LEAST", rule="Rule: pass at LEAST.", before="LEAST = 0.5"),
        grader("t.calls[0], t.calls[-1], next(t.reads, None)"),
    ],
)
def test_a_declared_threshold_is_honest(source):
    assert dishonesty([source]) == []


def test_a_threshold_taken_out_of_a_real_rule_is_noticed():
    sources = [source.replace(" at CONSENSUS_F1", "") for source in our_sources()]
    assert dishonesty(sources) == ["hidden threshold: located: 0.8"]
