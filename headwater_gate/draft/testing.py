"""Clauses about tests: that a change needs some, and where they go."""

from collections.abc import Iterator

from headwater_gate.base.patterns import matcher
from headwater_gate.draft.clauses import Clause
from headwater_gate.draft.code import source_patterns
from headwater_gate.draft.proposal import Proposal, condition
from headwater_gate.draft.scope import Scope, example_path, folders_of_tests
from headwater_gate.draft.wording import MUST
from headwater_gate.models.rules import Examples

_TESTS = r"(?:unit |comprehensive |corresponding |new )*tests"
_ADD_TESTS = rf"{MUST}*(?:add|write|include)(?: or update)? {_TESTS}"
_NEW_CODE = r"(?:all |any |every )?new (?:code|functions?|functionality|features?|behaviou?rs?)"
_CHANGES = r"(?:(?:all|every|each|any) (?:code )?changes?|(?:the )?code (?:updates|changes))"
_NEED_TESTS = (
    rf"(?:(?:must|should|needs? to) (?:have|include|come with)|requires?|needs?) {_TESTS}"
    r"(?: covering .*)?"
)
# The definition of a function that other modules can call. Moved lines do not count as added.
_PUBLIC_FUNCTION = r"^((async )?def [a-z]|func [A-Z]|export (async )?function )"


def must_add_tests(clause: Clause) -> Iterator[Proposal]:
    """Add tests for new code. A new public function is what shows that there is some."""
    subject = f"(?:{_NEW_CODE}|{_CHANGES})"
    if not clause.match(rf"{_ADD_TESTS} (?:for|with|alongside) {subject}|{subject} {_NEED_TESTS}"):
        return
    project = clause.project
    tests = (*Scope(only_tests=True).patterns(project), *folders_of_tests(project))
    code = clause.scope.narrowed_to(Scope(clause.topic.paths, without_tests=True))
    if any(map(matcher(tests), project.files)) and source_patterns(clause):
        yield Proposal(
            "tests-for-new-code",
            Examples(breaks=("notes.txt",), obeys=(example_path(tests[0]),)),
            when=condition(added=_PUBLIC_FUNCTION, in_=code.patterns(project)),
            must=condition(changed=tests),
        )


def place_of_tests(clause: Clause) -> Iterator[Proposal]:
    """Tests must go in `tests/`. The closing "in `tests/`" was read as the clause's scope."""
    is_said = clause.match(
        rf"(?:all |new )*(?:tests|test files) (?:(?:must|should) (?:go|live|be placed)|go|belong)"
        rf"|{MUST}*(?:put|place) (?:all |new )*(?:tests|test files)"
    )
    folders = clause.scope.paths
    if not is_said or clause.folder or not folders or not all(f.endswith("/") for f in folders):
        return
    tests = Scope(only_tests=True).patterns(clause.project)
    is_test, is_in_place = matcher(tests), matcher(folders)
    # If some tests lie elsewhere, an agent may have to edit them there.
    if all(is_in_place(path) for path in clause.project.files if is_test(path)):
        name = example_path(tests[0])
        examples = Examples(breaks=(name,), obeys=(folders[0].lstrip("/") + name,))
        yield Proposal("place-of-tests", examples, never=condition(changed=tests, except_=folders))
