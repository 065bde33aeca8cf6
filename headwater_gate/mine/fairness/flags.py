"""Whether a prompt gives an agent enough, and not too much."""

import re
from collections.abc import Mapping, Sequence

from headwater_gate.base.git import Repo, in_probes_dir
from headwater_gate.base.text import printable
from headwater_gate.grade.verdicts import abbreviate
from headwater_gate.mine.fairness.required_names import (
    Edit,
    RequiredName,
    required_names,
    spaced,
    words,
)
from headwater_gate.mine.history import changed_blobs
from headwater_gate.mine.prompts import LEADS
from headwater_gate.models.config import GateConfig
from headwater_gate.models.probe import ProbeSettings
from headwater_gate.models.transcript import identifiers_in
from headwater_gate.workspace.classify_paths import split_paths
from headwater_gate.workspace.instruction_files import read_instruction_files, working_source
from headwater_gate.workspace.trees import stripped_at

MOST_HINTS = 30
FEWEST_WORDS = 8
HINTS_LEAD = "The tests of this change rely on:"
_HINTS = {
    "signature": "- `{0.spelled}` in {0.path}",
    "export": "- `{0.spelled}`, exported by {0.path}",
    "name": "- the name `{0.spelled}`",
    "text": "- the exact text `{0.spelled}`",
}
_LARGEST_FILE = 1 << 20
_SHORTEST_LINE = 8
_TELLING_CHARACTERS = 60


def instruction_texts(repo: Repo, gate: GateConfig) -> dict[str, str]:
    files = read_instruction_files(working_source(repo), gate.corpus).files
    return {path: file.content.decode(errors="replace") for path, file in files.items()}


class Fairness:
    """What one `patched` probe's tests need, and what its fix is made of."""

    def __init__(self, repo: Repo, gate: GateConfig, probe: ProbeSettings) -> None:
        assert probe.expect.form == "patched"
        base, reference = (repo.require_commit(str(ref)) for ref in (probe.base, probe.reference))
        [changed] = changed_blobs(repo, [(base, reference)])
        left_out = stripped_at(repo, gate.corpus, base, reference)
        self.edited_instruction_files = [
            path for path in changed if left_out(path) and not in_probes_dir(path)
        ]
        fix = [path for path in changed if path not in probe.hidden and not left_out(path)]
        sources = split_paths(fix, gate.tests_with(probe.tests))[1]
        failing, passing = (
            {test.partition("::")[0] for test in tests}
            for tests in (probe.expect.fail_to_pass, probe.expect.pass_to_pass)
        )
        tests = [path for path in probe.hidden if path in changed and path not in passing - failing]
        blobs = repo.blobs(oid for path in (*sources, *tests) for oid in changed[path] if oid)

        def edits(paths: Sequence[str]) -> list[Edit]:
            pairs = ((path, [blobs.get(oid or "", b"") for oid in changed[path]]) for path in paths)
            return [
                Edit(path, *(side.decode(errors="replace") for side in pair))
                for path, pair in pairs
                if all(len(side) < _LARGEST_FILE and b"\0" not in side for side in pair)
            ]

        code, tested = edits(sources), edits(tests)
        self.required_names = required_names(code, tested)
        # What a hint gives is the interface, and no leak.
        given = _squeezed("".join(required.spelled for required in self.required_names))
        lines = {_squeezed(line) for edit in code for line in edit.added_code}
        self.fix_lines = {
            line
            for line in lines
            if len(line) >= _SHORTEST_LINE and line.strip("f\"',:;{") not in given
        }
        self._known_code = given + _squeezed("".join(edit.before for edit in code))
        inner, outer = (
            "\n".join(side) for side in ([e.lexed[1].code for e in code], [e.after for e in tested])
        )
        self._inner_names = identifiers_in(inner) - identifiers_in(outer) - set(words(outer))

    def with_hints(self, text: str) -> str:
        """The prompt, with the signatures and exact texts that it lacked."""
        lacking = self.missing(text)
        hints = {
            printable(_HINTS[required.kind].format(required)): None
            for required in self.required_names
            if required.kind != "private"
            and (
                required.key in lacking
                or required.path
                or _squeezed(required.spelled) not in _squeezed(text)
            )
        }
        if not hints or len(hints) > MOST_HINTS:
            return text
        return "\n".join([text, "", HINTS_LEAD, *hints])

    def missing(self, prompt: str) -> list[str]:
        said = spaced(prompt)
        return sorted(
            {required.key for required in self.required_names if spaced(required.key) not in said}
        )

    def flags(
        self, prompts: Sequence[str], origin: str, corpus: Mapping[str, str]
    ) -> dict[str, str]:
        """Each doubt by name, with what a person should edit."""
        flags = {}
        if missing := sorted({key for prompt in prompts for key in self.missing(prompt)}):
            flags["unfair"] = f"say in prompt.md what the tests need: {', '.join(missing)}"
        if private := {
            name for required in self.required_names if (name := _private_name(required))
        }:
            flags["private-names"] = (
                f"the tests use {abbreviate(private)}: say in prompt.md how that must behave"
            )
        if any(map(self._holds_fix, prompts)):
            flags["fix-in-prompt"] = (
                "prompt.md quotes lines of the fix: describe the problem instead"
            )
        if telling := [path for path, text in corpus.items() if self._tells(text)]:
            flags["fix-in-corpus"] = (
                f"{abbreviate(telling)} quotes the fix or names what it adds: "
                "quarantine the probe if that gives the answer away"
            )
        if self.edited_instruction_files:
            flags["edited-corpus"] = (
                f"the change also edited {abbreviate(self.edited_instruction_files)}: "
                "quarantine the probe if that edit describes the fix"
            )
        if any(map(_is_thin, prompts)):
            flags["thin-prompt"] = (
                "say in prompt.md what goes wrong, and what should happen instead"
            )
        if origin == "pull_request":
            flags["written-after-fix"] = (
                "prompt.md is the pull request's own text: cut what tells how it was done"
            )
        elif origin == "git" and (inner := self._tells_how(prompts[0])):
            flags["written-after-fix"] = (
                f"the commit messages speak of {abbreviate(inner)}: cut what tells how it was done"
            )
        return flags

    def _holds_fix(self, text: str) -> bool:
        squeezed = _squeezed(text)
        quoted = sum(len(self._quoted_part(line, squeezed)) for line in self.fix_lines)
        return quoted > 0 and quoted >= min(_TELLING_CHARACTERS, sum(map(len, self.fix_lines)) / 2)

    def _quoted_part(self, line: str, text: str) -> str:
        """The whole line, or the new value that it assigns or returns."""
        value = re.sub(r"^return|^[^=(]*=(?!=)", "", line).rstrip(",;")
        is_new = len(value) >= _SHORTEST_LINE and value.strip("f\"'") not in self._known_code
        return line if line in text else value if is_new and value in text else ""

    def _tells_how(self, prompt: str) -> set[str]:
        """Names from the changed code that no test uses, where they stand below the title."""
        body = "".join(prompt.partition(HINTS_LEAD)[0].split("\n\n", 2)[2:])
        said = identifiers_in(body)
        return self._inner_names & (said | {part for word in said for part in word.split(".")})

    def _tells(self, text: str) -> bool:
        names = {required.key for required in self.required_names if required.key.isidentifier()}
        return self._holds_fix(text) or bool(names and names & identifiers_in(text))


def _private_name(required: RequiredName) -> str:
    if unexported := re.match(r"func (?:\(.*?\) )?([a-z]\w*)", required.spelled):
        return unexported[1]
    return required.key if re.match(r"_[^_]", required.key) else ""


def _squeezed(text: str) -> str:
    return "".join(text.split())


def _is_thin(prompt: str) -> bool:
    own = prompt.partition(HINTS_LEAD)[0].replace("[link]", "")
    for lead in LEADS:
        own = own.removeprefix(lead)
    return len(set(words(own.casefold()))) < FEWEST_WORDS
