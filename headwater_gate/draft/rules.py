"""Draft the rules of a repository, and list the directives that gave none."""

from collections.abc import Collection, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from headwater_gate.audit.checkout import Checkout
from headwater_gate.audit.texts import InstructionText, instruction_texts
from headwater_gate.base.git import Repo
from headwater_gate.base.sentences import Sentence, find_quotation, plain_words
from headwater_gate.draft import code, commands, conventions, jobs, libraries, paths, testing
from headwater_gate.draft.clauses import clauses
from headwater_gate.draft.directives import is_directive
from headwater_gate.draft.proposal import Proposal
from headwater_gate.draft.scope import Project
from headwater_gate.draft.statements import Statement, statements
from headwater_gate.models.config import GateConfig
from headwater_gate.models.rules import Rule
from headwater_gate.obedience.examples import wrong_examples
from headwater_gate.obedience.matching import wanted_command
from headwater_gate.probe_files.validate import rule_problems

# To understand a new kind of sentence, write a function like these and add it here.
_FORMS = (
    commands.must_run,
    commands.must_format,
    commands.must_pass,
    commands.never_run,
    jobs.must_do_job,
    jobs.job_must_pass,
    jobs.use_tool,
    jobs.no_new_dependencies,
    libraries.use_library,
    testing.must_add_tests,
    testing.place_of_tests,
    paths.never_change,
    paths.must_change,
    paths.must_open,
    code.use_instead,
    code.never_add,
    code.must_add_to_tests,
    conventions.conventions,
    conventions.line_length,
    conventions.no_barrel_files,
    conventions.no_peer_dependencies,
)
_FORMS_THAT_READ_EXCEPTIONS = (code.must_add_to_tests,)
# No rule is this long, and the forms would be slow to reject it.
_LONGEST_SENTENCE = 600


@dataclass
class Draft:
    rules: dict[str, Rule] = field(default_factory=dict)
    places: dict[str, str] = field(default_factory=dict)
    """For each rule, the file and line of its sentence."""
    unchecked: list[tuple[str, Sentence]] = field(default_factory=list)
    """The directives that no rule covers, each with its file."""
    not_loaded: set[str] = field(default_factory=set)
    """The files that an agent does not see in every task, such as skills. They give no rules."""

    @property
    def left_to_write(self) -> list[tuple[str, Sentence]]:
        """The unchecked directives that a rule could fairly hold against an agent."""
        return [(file, text) for file, text in self.unchecked if file not in self.not_loaded]

    def as_json(self) -> dict[str, object]:
        rules = {name: rule.model_dump(exclude_defaults=True) for name, rule in self.rules.items()}
        unchecked = [{"file": f, "line": line, "text": text} for f, (text, line) in self.unchecked]
        return {"rules": rules, "unchecked": unchecked}


def draft_rules(repo: Repo, existing: Mapping[str, Rule] | None = None) -> Draft:
    """Draft rules from the working tree, leaving out any that `existing` already has."""
    checkout = Checkout(repo)
    gate = checkout.gate()
    texts = instruction_texts(checkout, gate)
    unseen = _meant_for_other_clis(texts, gate) if gate else set()
    texts = [file._replace(reach=None) if file.path in unseen else file for file in texts]
    return draft_from(texts, checkout.files, existing or {})


def _meant_for_other_clis(texts: Sequence[InstructionText], gate: GateConfig) -> set[str]:
    """Return the files that other CLIs load in place of the ones that gate.yml's agents load.

    A rule from such a file would be reported as ignored by an agent that never saw it.
    """
    measured = {agent.log_kind for agent in gate.agents.values()}
    seen = [file for file in texts if measured.intersection(file.always_loaded_by)]
    others = {file.path for file in texts if seen and file.always_loaded_by and file not in seen}
    return {path for path in others if not any(path in file.text for file in seen)}


def draft_from(
    texts: Sequence[InstructionText], files: Collection[str], existing: Mapping[str, Rule]
) -> Draft:
    """Draft rules from these texts, for a repository that has these files."""
    draft = Draft(not_loaded={file.path for file in texts if file.reach is None})
    named = [command for file in texts for command in jobs.commands_named_in(file)]
    project = Project(files, named, {file.path for file in texts if file.reach})
    meanings = {_meaning(rule) for rule in existing.values()}
    quotations = {_words(rule.says) for rule in existing.values()} - {""}
    covered: set[str] = set()
    directives: dict[str, tuple[str, Sentence]] = {}
    for file in texts:
        for statement in statements(file.text):
            words = _words(statement.text)
            is_quoted = any(_overlap(words, quotation) for quotation in quotations)
            rules = list(_rules_from(statement, file, project))
            if rules or is_quoted:
                covered.update(map(_words, (statement.text, *statement.leads)))
            elif is_directive(statement):
                directives.setdefault(words, (file.path, Sentence(statement.text, statement.line)))
            for name, rule in rules:
                is_known = is_quoted or _words(rule.says) in quotations
                if not is_known and _meaning(rule) not in meanings:
                    meanings.add(_meaning(rule))
                    free_name = _free_name(name, {*existing, *draft.rules})
                    draft.rules[free_name] = rule
                    draft.places[free_name] = f"{file.path}:{statement.line}"
    _drop_what_the_prompt_would_break(draft, existing)
    draft.unchecked += [found for words, found in directives.items() if words not in covered]
    return draft


def _drop_what_the_prompt_would_break(draft: Draft, existing: Mapping[str, Rule]) -> None:
    """With a rule that is due before a commit, the prompt asks for one, so none may forbid it."""
    rules = (*existing.values(), *draft.rules.values())
    if not any("git commit" in rule.condition.before for rule in rules):
        return
    for name, rule in list(draft.rules.items()):
        if rule.never and {"git", "git add", "git commit"}.intersection(rule.never.command):
            del draft.rules[name]
            file, _, line = draft.places.pop(name).rpartition(":")
            draft.unchecked.append((file, Sentence(rule.says, int(line))))


def _overlap(words: str, others: str) -> bool:
    return f" {words} " in f" {others} " or f" {others} " in f" {words} "


def _rules_from(
    statement: Statement, file: InstructionText, project: Project
) -> Iterator[tuple[str, Rule]]:
    """Yield each rule with its name. One that would not load or pass validation is left out."""
    for name, examples, when, must, never in _proposals(statement, file, project):
        says = _quotation(statement, file)
        rule = Rule(version=1, says=says, when=when, must=must, never=never, examples=examples)
        if not any(rule_problems({name: rule})) and not wrong_examples(rule):
            yield name, rule


def _words(text: str) -> str:
    return plain_words(text).rstrip(".!:")


def _proposals(statement: Statement, file: InstructionText, project: Project) -> Iterator[Proposal]:
    if file.reach is None or len(statement.text) > _LONGEST_SENTENCE:
        return
    for clause in clauses(statement, file.reach, project):
        for form in _FORMS_THAT_READ_EXCEPTIONS if clause.exceptions else _FORMS:
            yield from form(clause)


def _quotation(statement: Statement, file: InstructionText) -> str:
    """Quote the statement. If it first occurs in another section, quote what introduces it."""
    own = {file.path: file.text}
    for text in (statement.text, *reversed(statement.leads), *statement.headings[-1:]):
        places = find_quotation(text, own)
        if places and len({place.section for place in places}) == 1:
            return text
    return statement.text


def _meaning(rule: Rule) -> Hashable:
    """Return a value that is equal for two rules that ask for the same thing."""
    asked = rule.condition
    lines = [wanted_command(command) for command in asked.command]
    commands = frozenset(
        (line.program, tuple(operand.text for operand in line.operands), line.options)
        for line in lines
    )
    evidence = (commands, *map(frozenset, (asked.added, asked.changed, asked.opened, asked.passes)))
    return bool(rule.must), rule.when, asked.files, asked.before, evidence


def _free_name(name: str, taken: set[str]) -> str:
    numbered = (f"{name}-{number}" for number in range(2, len(taken) + 3))
    return next(candidate for candidate in (name, *numbered) if candidate not in taken)
