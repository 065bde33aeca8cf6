"""Break the grader, the guard and the statistics on purpose, and see whether the tests notice.

    python -m benchmarks.mutation [grade] [guard] [compare]

Each mutant is one small change in a temporary copy of the project. It meets the package's fast
tests that reach its line, then those that run the command. Exits 1 below the target share.
"""

import ast
import importlib
import os
import resource
import shutil
import signal
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import suppress
from multiprocessing import get_context
from pathlib import Path
from typing import NamedTuple

import pytest

PROJECT = Path(__file__).resolve().parent.parent
PACKAGES = ("grade", "guard", "compare")
TARGET = 0.9
SLOWEST_TEST = 2.0
MOST_MEMORY = 2 << 30
# It reads the source and runs none of it, so it would catch mutants for the wrong reason.
NOT_BEHAVIOUR = "test_honest_graders.py"
# Loaded once, before the mutants fork.
LIBRARIES = ("click", "pydantic.main", "pydantic.fields", "yaml", "scipy.stats")

_PAIRS = "Eq-NotEq Lt-LtE Gt-GtE Is-IsNot In-NotIn And-Or Add-Sub Mult-Div BitOr-BitAnd"
OPPOSITE = {
    getattr(ast, one): getattr(ast, other)
    for pair in _PAIRS.split()
    for one, other in (pair.split("-"), pair.split("-")[::-1])
} | {ast.FloorDiv: ast.Mult, ast.Pow: ast.Mult}
OTHER_FUNCTION = {"any": "all", "all": "any", "min": "max", "max": "min"}


class Mutant(NamedTuple):
    path: Path
    lines: range
    """Of the statement around it."""
    change: str
    source: bytes


def variants(node: ast.AST) -> Iterator[ast.AST]:
    match node:
        case ast.Compare(left, ops, rest):
            for at, op in enumerate(ops):
                yield ast.Compare(left, [*ops[:at], OPPOSITE[type(op)](), *ops[at + 1 :]], rest)
        case ast.BoolOp(op, values):
            yield ast.BoolOp(OPPOSITE[type(op)](), values)
            yield from values
        case ast.BinOp(left, op, right) if type(op) in OPPOSITE:
            yield ast.BinOp(left, OPPOSITE[type(op)](), right)
        case ast.UnaryOp(_, operand):
            yield operand
        case ast.IfExp(_, body, orelse):
            yield from (body, orelse)
        case ast.Constant(bool(value)):
            yield ast.Constant(not value)
        case ast.Constant(int(value) | float(value)):
            yield ast.Constant(value + 1 if isinstance(value, int) else value * 2 or 1.0)
        case ast.Name(name) if name in OTHER_FUNCTION:
            yield ast.Name(OTHER_FUNCTION[name])


def changes(node: ast.AST, statement: ast.AST) -> Iterator[tuple[ast.AST, ast.AST, str]]:
    """Each statement, a node in it, and the text to put in the node's place."""
    statement = node if isinstance(node, ast.stmt) else statement
    yield from ((statement, node, f"({ast.unparse(variant)})") for variant in variants(node))
    for condition in [node.test] if isinstance(node, ast.If) else getattr(node, "ifs", ()):
        yield from ((statement, condition, fixed) for fixed in ("True", "False"))
    is_action = isinstance(node, ast.Expr) and not isinstance(node.value, ast.Constant)
    if is_action or isinstance(node, ast.Raise | ast.AugAssign | ast.Continue | ast.Break):
        yield statement, node, "pass"
    for field, value in ast.iter_fields(node):
        if field not in ("annotation", "returns", "decorator_list", "pattern"):
            for child in value if isinstance(value, list) else [value]:
                if isinstance(child, ast.AST):
                    yield from changes(child, statement)


def mutants(path: Path) -> Iterator[Mutant]:
    source = path.read_bytes()
    tree, lines = ast.parse(source), source.splitlines(keepends=True)
    for statement, node, text in changes(tree, tree):
        start = sum(map(len, lines[: node.lineno - 1])) + node.col_offset
        end = sum(map(len, lines[: node.end_lineno - 1])) + node.end_col_offset
        mutated = source[:start] + text.encode() + source[end:]
        span = range(statement.lineno, statement.end_lineno + 1)
        # A mutant that does not parse would count as caught by any test.
        with suppress(SyntaxError):
            ast.parse(mutated)
            yield Mutant(path, span, f"{node.lineno}: {ast.unparse(node)}  ->  {text}", mutated)


class Survey:
    """A pytest plugin: how long each test takes, and which of the package's lines it runs."""

    def __init__(self, folder: Path) -> None:
        self.folder = f"{folder}{os.sep}"
        self.seconds: dict[str, float] = {}
        self.lines: dict[str, set[tuple[str, int]]] = {}

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_protocol(self, item):
        seen = self.lines[item.nodeid] = set()

        def trace(frame, event, argument):
            if frame.f_code.co_filename.startswith(self.folder):
                seen.add((frame.f_code.co_filename, frame.f_lineno))
                return trace
            return None

        sys.settrace(trace)
        try:
            return (yield)
        finally:
            sys.settrace(None)

    def pytest_runtest_logreport(self, report):
        if report.when == "call":
            self.seconds[report.nodeid] = report.duration

    def tests_for(self, mutant: Mutant) -> list[str]:
        place = {(str(mutant.path), line) for line in mutant.lines}
        fast = sorted((seconds, t) for t, seconds in self.seconds.items() if seconds < SLOWEST_TEST)
        reaching = [test for _, test in fast if self.lines[test] & place]
        # No test is seen to reach a line that runs on import, or only in a child process.
        return reaching + [test for _, test in fast if not (reaching and self.lines[test])]


class Only(NamedTuple):
    """A pytest plugin that runs these tests, in this order."""

    tests: tuple[str, ...]

    def pytest_collection_modifyitems(self, items):
        by_id = {item.nodeid: item for item in items}
        items[:] = [by_id[test] for test in self.tests if test in by_id]


def run_pytest(root: Path, paths: list[str], plugin: object) -> int:
    """Call in a fresh fork, which has imported nothing of the product."""
    os.chdir(root)
    os.environ |= {"PYTHONPATH": str(root), "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    options = ["-xq", "--assert=plain", "--tb=line", "-pno:cacheprovider", f"--basetemp={root}/tmp"]
    return pytest.main([*options, f"--ignore-glob=*{NOT_BEHAVIOUR}", *paths], plugins=[plugin])


def survey(root: Path, package: str) -> Survey:
    found = Survey(root / "headwater_gate" / package)
    if run_pytest(root, [f"tests/{package}"], found):
        raise RuntimeError(f"tests/{package} fails before anything is broken")
    return found


def fate_of(root: Path, mutant: Mutant, tests: list[str], seconds: float) -> str:
    """A hang counts as caught, but is told apart: a busy machine can cause one too."""
    own = root.with_name(f"worker-{os.getpid()}")
    if not own.exists():
        shutil.copytree(root, own, ignore=shutil.ignore_patterns("tmp"))
    target = own / mutant.path.relative_to(root)
    target.write_bytes(mutant.source)
    # Cached bytecode goes by size and whole seconds, and could stand in for the mutant.
    shutil.rmtree(target.with_name("__pycache__"), ignore_errors=True)
    if not (child := os.fork()):
        try:
            for stream in (1, 2):
                os.dup2(os.open(os.devnull, os.O_WRONLY), stream)
            os.setpgid(0, 0)
            resource.setrlimit(resource.RLIMIT_DATA, (MOST_MEMORY, MOST_MEMORY))
            signal.alarm(round(30 + 5 * seconds))
            files = sorted({test.partition("::")[0] for test in tests})
            os._exit(run_pytest(own, files, Only(tuple(tests))) if tests else 0)
        finally:
            os._exit(1)
    status = os.waitpid(child, 0)[1]
    with suppress(ProcessLookupError):
        os.killpg(child, signal.SIGKILL)
    shutil.copyfile(mutant.path, target)
    hung = os.waitstatus_to_exitcode(status) == -signal.SIGALRM
    return "hung" if hung else "caught" if status else "survived"


def share_caught(root: Path, package: str) -> float:
    started, processes = time.monotonic(), get_context("fork")
    with processes.Pool(1) as pool:
        known = pool.apply(survey, (root, package))
    paths = sorted((root / "headwater_gate" / package).rglob("*.py"))
    made = [mutant for path in paths for mutant in mutants(path)]
    # The unbroken source goes first: if that is "caught", every other result is void.
    made.insert(0, made[0]._replace(lines=range(0), source=made[0].path.read_bytes()))
    chosen = [(mutant, known.tests_for(mutant)) for mutant in made]
    jobs = [(root, mutant, tests, sum(map(known.seconds.get, tests))) for mutant, tests in chosen]
    with processes.Pool() as pool:
        unbroken, *fates = pool.starmap(fate_of, jobs, chunksize=1)
    if unbroken != "survived":
        raise RuntimeError(f"the fast tests of tests/{package} fail when run on their own")
    for mutant, fate in zip(made[1:], fates, strict=True):
        if fate != "caught":
            print(f"{fate}: {mutant.path.relative_to(root)}:{mutant.change}")
    caught, seconds = len(fates) - fates.count("survived"), time.monotonic() - started
    share, hung = caught / len(fates), fates.count("hung")
    print(f"{package}: {caught} of {len(fates)} caught ({share:.1%}; {hung} hung), {seconds:.0f} s")
    return share


def main(packages: list[str]) -> int:
    if not set(packages) <= set(PACKAGES):
        sys.exit(__doc__)
    sys.stdout.reconfigure(line_buffering=True)
    for library in LIBRARIES:
        importlib.import_module(library)
    with tempfile.TemporaryDirectory() as scratch:
        root = Path(scratch, "project").resolve()
        junk = shutil.ignore_patterns(".git", ".*_cache", "*venv", "node_modules", "__pycache__")
        shutil.copytree(PROJECT, root, ignore=junk)
        shares = [share_caught(root, package) for package in packages or PACKAGES]
    return int(min(shares) < TARGET)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
