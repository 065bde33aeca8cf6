"""Flag a prompt that tells an agent too little to pass the tests, or gives the fix away."""

import re
from collections.abc import Iterable, Mapping, Sequence

from headwater_gate.base.git import Repo, in_probes_dir
from headwater_gate.base.text import printable
from headwater_gate.grade.verdicts import abbreviate
from headwater_gate.mine.diffs import Blobs, changed_blobs
from headwater_gate.mine.fairness.required_names import (
    Edit,
    RequiredName,
    required_names,
    spaced,
    words,
)
from headwater_gate.mine.prompts import HINTS_LEAD, LEADS, TESTS_LEAD, description_in
from headwater_gate.models.config import GateConfig
from headwater_gate.models.probe import ProbeSettings
from headwater_gate.models.transcript import identifiers_in
from headwater_gate.verify.pinning import is_generated_code
from headwater_gate.workspace.classify_paths import split_paths
from headwater_gate.workspace.instruction_files import read_instruction_files, working_source
from headwater_gate.workspace.trees import excluded_paths_check

MOST_HINTS = 30
FEWEST_WORDS = 8
_HINTS = {
    "signature": "- `{0.spelled}` in {0.path}",
    "export": "- `{0.spelled}`, exported by {0.path}",
    "name": "- the name `{0.spelled}`",
    "text": "- the exact text `{0.spelled}`",
}
_LARGEST_FILE = 1 << 20
_SHORTEST_LINE = 8
_CHARACTERS_THAT_GIVE_AWAY = 60
_CHARACTERS_THAT_TESTS_MAY_SHARE = 200
"""Tests repeat some of a fix by their nature, such as its calls and the values that it returns."""
_IMPORT = re.compile(r"(?:import|from|use|package) ")


def instruction_texts(repo: Repo, gate: GateConfig) -> dict[str, str]:
    files = read_instruction_files(working_source(repo), gate.corpus).files
    return {path: file.content.decode(errors="replace") for path, file in files.items()}


class Fairness:
    """Compares prompts with what a `patched` probe's tests rely on, and with its real fix."""

    def __init__(self, repo: Repo, gate: GateConfig, probe: ProbeSettings) -> None:
        assert probe.expect.form == "patched"
        base = repo.require_commit(str(probe.base))
        fixed = repo.require_commit(str(probe.reference))
        [changed] = changed_blobs(repo, [(base, fixed)])
        is_excluded = excluded_paths_check(repo, gate.corpus, base, fixed)
        self._edited_instruction_files = [
            path for path in changed if is_excluded(path) and not in_probes_dir(path)
        ]
        fix_paths = [path for path in changed if path not in probe.hidden and not is_excluded(path)]
        _, source_paths, _ = split_paths(fix_paths, gate.tests_with(probe.tests))
        # A test file that passes without the fix cannot rely on anything that the fix adds.
        passing = _files_of(probe.expect.pass_to_pass) - _files_of(probe.expect.fail_to_pass)
        test_paths = [path for path in probe.hidden if path in changed and path not in passing]
        sources = _read_edits(repo, changed, source_paths)
        self.tests = _read_edits(repo, changed, [path for path in probe.hidden if path in changed])
        tests = [test for test in self.tests if test.path in test_paths]
        # Generated code repeats the fix's strings, and no test that is required compares with it.
        tests = [test for test in tests if not is_generated_code(test.path, test.after)]
        self._required = required_names(sources, tests)
        self.private_state = {each.key for each in self._required if each.kind == "private"}
        self.fix_words = set[str]().union(*map(_new_words, sources))
        """The names and the words of strings that the fix brings into its files."""

        # A hint gives the interface, so a prompt that quotes it does not give the fix away.
        hinted = _squeezed("".join(required.spelled for required in self._required))
        self._fix_lines = set()
        for source in sources:
            for line in (_squeezed(each) for each in source.added_code if not _IMPORT.match(each)):
                if len(line) >= _SHORTEST_LINE and line.strip("f\"',:;{") not in hinted:
                    self._fix_lines.add(line)
        self._known_code = hinted + _squeezed("".join(source.before for source in sources))
        source_code = "\n".join(source.lexed_after.code for source in sources)
        test_code = "\n".join(test.after for test in tests)
        in_tests = identifiers_in(test_code) | set(words(test_code))
        self._internal_names = identifiers_in(source_code) - in_tests
        new_test_code = "\n".join(line for test in tests for line in test.added_code)
        self._names_that_new_tests_lack = _names_in(source_code) - _names_in(new_test_code)
        self._added_names = identifiers_in("\n".join(self.fix_words))
        self._old_tests = _squeezed("".join(test.before for test in self.tests))

    def with_hints(self, description: str, tests: str) -> str:
        """Join a prompt's parts, and add the signatures and exact texts that the tests rely on."""
        prompt = f"{description}\n\n{tests}".rstrip()
        missing = self._missing(prompt)
        hints = []
        for required in self._required:
            is_quoted = _squeezed(required.spelled) in _squeezed(prompt)
            needs_hint = required.key in missing or required.path or not is_quoted
            if needs_hint and required.kind != "private":
                hints.append(printable(_HINTS[required.kind].format(required)))
        hints = list(dict.fromkeys(hints))
        if not hints or len(hints) > MOST_HINTS:
            return prompt
        return "\n".join([prompt, "", HINTS_LEAD, *hints])

    def flags(
        self, prompts: Sequence[str], origin: str, instructions: Mapping[str, str]
    ) -> dict[str, str]:
        """Return each doubt that is left, by its flag's name."""
        descriptions = list(map(description_in, prompts))
        flags = {}
        if missing := sorted(set().union(*map(self._missing, prompts))):
            flags["unfair"] = (
                f"the tests rely on names or texts that prompt.md lacks. Add: {', '.join(missing)}"
            )
        if private := set(map(_private_name, self._required)) - {""}:
            flags["private-names"] = (
                f"the tests use the private {abbreviate(private)}, so they fix a part of the design"
            )
        if any(map(self.quotes_fix, descriptions)) or any(map(self.tests_quote_fix, prompts)):
            flags["fix-in-prompt"] = "prompt.md quotes lines of the fix"
        if revealing := [path for path, text in instructions.items() if self._reveals_fix(text)]:
            flags["fix-in-corpus"] = f"{abbreviate(revealing)} quotes the fix or names what it adds"
        if self._edited_instruction_files:
            flags["edited-corpus"] = (
                f"the change also edited {abbreviate(self._edited_instruction_files)}, "
                "which may now describe the fix"
            )
        if any(map(_is_thin, prompts)):
            flags["thin-prompt"] = "prompt.md is very short, and shows no test"
        if origin == "pull_request":
            flags["written-after-fix"] = (
                "prompt.md is the pull request's own text, and may still hint at how it was fixed"
            )
        return flags

    def internal_names(self, text: str) -> set[str]:
        """Return the names in the text that the changed code uses, but no test."""
        return _names_in(text) & self._internal_names

    def names_that_new_tests_lack(self, text: str) -> set[str]:
        return _names_in(text) & self._names_that_new_tests_lack

    def added_internal_names(self, text: str) -> set[str]:
        return self.internal_names(text) & self._added_names

    def quotes_fix(self, text: str) -> bool:
        squeezed = _squeezed(text)
        quoted = [self._quoted_part(line, squeezed) for line in self._fix_lines]
        return self._is_much(quoted, _CHARACTERS_THAT_GIVE_AWAY)

    def tests_quote_fix(self, code: str) -> bool:
        """Whether tests hold a copy of the fix's logic, as one that compares with a model does."""
        squeezed = _squeezed(code)
        quoted = []
        for line in self._fix_lines:
            part = self._quoted_part(line, squeezed)
            is_logic = re.search(r"[(\[*/%+<>]", re.sub(r"""(["']).*?\1""", "", part))
            if is_logic and part not in self._old_tests:
                quoted.append(part)
        return self._is_much(quoted, _CHARACTERS_THAT_TESTS_MAY_SHARE)

    def _is_much(self, quoted: Iterable[str], limit: int) -> bool:
        """Whether these parts of the fix have `limit` characters, or are half of it."""
        length = sum(map(len, quoted))
        return length > 0 and length >= min(limit, sum(map(len, self._fix_lines)) / 2)

    def _missing(self, prompt: str) -> set[str]:
        prompt_words = spaced(prompt)
        needed = (each.key for each in self._required if each.kind != "private")
        return {key for key in needed if spaced(key) not in prompt_words}

    def _quoted_part(self, line: str, text: str) -> str:
        """Return the line if `text` has it, or else the new value that it assigns or returns."""
        if line in text:
            return line
        value = re.sub(r"^return|^[^=(]*=(?!=)", "", line).rstrip(",;")
        is_new = len(value) >= _SHORTEST_LINE and value.strip("f\"'") not in self._known_code
        return value if is_new and value in text else ""

    def _reveals_fix(self, text: str) -> bool:
        names = {required.key for required in self._required if required.key.isidentifier()}
        return self.quotes_fix(text) or bool(names and names & identifiers_in(text))


def _names_in(text: str) -> set[str]:
    names = set()
    for dotted in identifiers_in(text):
        names.update([dotted, *dotted.split(".")])
    return names


def _files_of(tests: Iterable[str]) -> set[str]:
    return {test.partition("::")[0] for test in tests}


def _read_edits(repo: Repo, changed: Blobs, paths: Sequence[str]) -> list[Edit]:
    """Read files before and after the change. Large and binary ones are left out."""
    oids: list[str] = []
    for path in paths:
        oids += filter(None, changed[path])
    blobs = repo.blobs(oids)
    edits = []
    for path in paths:
        before, after = (blobs[oid] if oid else b"" for oid in changed[path])
        if max(len(before), len(after)) < _LARGEST_FILE and b"\0" not in before + after:
            edits.append(
                Edit(path, before.decode(errors="replace"), after.decode(errors="replace"))
            )
    return edits


def _new_words(source: Edit) -> set[str]:
    """The words that a test cannot have from the starting commit's version of this file."""
    new = set(words("\n".join(source.added_code))) - set(words(source.before))
    # In a longer text, any one word says little. A short string is a key, a flag or a value.
    for text in source.added_texts:
        if " " not in text:
            new.update(words(text))
    return {word for word in new if len(word) > 2}


def _private_name(required: RequiredName) -> str:
    if unexported := re.match(r"func (?:\(.*?\) )?([a-z]\w*)", required.spelled):
        return unexported[1]
    return required.key if re.match(r"_[^_]", required.key) else ""


def _squeezed(text: str) -> str:
    """Remove all white space, so that formatting does not hide a match."""
    return "".join(text.split())


def _is_thin(prompt: str) -> bool:
    if TESTS_LEAD in prompt:
        return False
    own = description_in(prompt).replace("[link]", "")
    for lead in LEADS:
        own = own.removeprefix(lead)
    return len(set(words(own.casefold()))) < FEWEST_WORDS
