"""Take a statement apart into clauses, each with the files and the moment that it is about.

A statement gives no clause at all if it is hedged, or if it or the text above it sets a condition
that a rule cannot hold.
"""

import re
from dataclasses import dataclass, field, replace

from headwater_gate.audit.texts import Reach
from headwater_gate.draft.modifiers import LANGUAGE, MOMENTS, PLACES_AT_AN_END, Moment
from headwater_gate.draft.scope import LANGUAGES, LOCK_FILES, Project, Scope, under
from headwater_gate.draft.statements import Statement, without_comment
from headwater_gate.draft.wording import CODE, CODES, MUST, NEVER, code_in, reduce_to_words

_CODE_IN_FOLDER = re.compile(rf"(?:all )?(?:code|files) (?:in|under) ({CODES}) (?:must|should) .*")
# A duty under one of these titles is not due for a change to another part of the project.
_COMPONENT = re.compile(
    r"\b(?:front-?end|back-?end|server|client|web ?(?:app|site)|mobile|ios|android|desktop"
    r"|database|infrastructure|docs|documentation|ui)\b"
)
_ABOUT_MESSAGES = re.compile(
    r"\b(?:commit (?:messages?|style|format|conventions?)|pr (?:titles?|descriptions?)"
    r"|communicat|tone\b|responses\b|writing style|prose\b)|^commits?$"
)

# "Optional dependencies" names a thing, and makes no duty optional.
_OPTIONAL = r"optional(?:ly)?(?! (?:dependenc|packages|chaining|fields|parameters))"
_HEDGE = re.compile(
    r"\b(?:if|unless|except|when(?:ever)?|where(?:ver)?|while|until|without|only|but|otherwise"
    r"|may|might|can|could|(?<!always )prefer\w*|try|consider|ideally|generally|usually|typically"
    rf"|normally|{_OPTIONAL}|sometimes|possible|needed|necessary|appropriate|recommended"
    r"|alternatively|either|one of|most|fine|ok|okay|acceptable|allowed|examples?|no need)\b"
)
_OPENS_WITH_CONDITION = re.compile(
    r"(?:for|in|on|inside|within|during|to|before|after|once|or|as|with|any ?time)\b"
)
_MAKES_EXCEPTION = re.compile(
    r"\b(?:unless|except(?:ions?)?\b(?! handling| types?| class)|does not apply"
    r"|(?:can|may) (?:be )?skip"
    r"|(?:is|are|it's) (?:still |only )?(?:fine|ok|okay|acceptable|allowed|permitted|optional)"
    r"|exempt|(?:can|may) (?:still )?(?:use|call|run|be used) (?:it|them|this)|only appl[yi]"
    r"|appl(?:y|ies) only|(?:not|only) (?:needed|required|necessary)|skip (?:this|these|it|them)"
    r"|(?:do (?:this|so) only|only do (?:this|so))|if you (?:must|have to|really))"
)
# A heading like these is about one kind of task, and its duties are not those of every change.
_PARTICULAR_TASK = re.compile(
    r"\b(?:releas|deploy|publish|migrat|upgrad|troubleshoot|debug|benchmark|install|first.time"
    r"|set ?up|getting started|bug ?fix|adding|creating|updating|reviewing|how to)"
    r"|\b(?:windows|macos|linux)\b"
    rf"|^(?:\d+\W* )?(?:when|if|for|to|before|after|while|during)\b|\b(?:{_OPTIONAL}|examples?)\b"
)
_NEGATIVE_TITLE = re.compile(
    r"(?:things |what )?(?:to avoid|not to do|never do|do nots?|don'ts|anti-?patterns|bad|wrong"
    r"|common mistakes|forbidden|prohibited)\b"
)
_FORBIDS_WHAT_FOLLOWS = re.compile(rf"{NEVER}(?:use |run )?|(?:forbidden|prohibited|banned) ")
_PROHIBITION = re.compile(f"(?:{NEVER}|no )(?!forget )")
_USUAL_WORD_ORDER = {
    rf"(no |{NEVER}(?:use|leave) )\w+ (?:statements|calls) \(({CODES})\)(.*)": r"\1\2\3",
    rf"(.*\b(?:run|execute)) the [a-z, -]+ (?:commands?|checks?) \(({CODES})\)": r"\1 \2",
    rf"for ({CODE} imports), ((?:always )?use .*)": r"\2 for \1",
    r"((?:always )?use .*) when (?:in need of|you need) (a temp(?:orary)? dir\w*)": r"\1 for \2",
    r"(?:implement|make) (?:the |your )?changes? and ((?:add|write) .*)": r"\1",
    rf"{NEVER}commit without (?:first )?running ({CODES})": r"run \1 before committing",
    r"(before (?:you )?(?:start|begin|mak)[\w ]*), ((?:always )?read .*)": r"\2 \1",
    r"(?:every|each) (?:change|pr|pull request) (?:needs|must (?:have|include)) a changeset": (
        "add a changeset"
    ),
    r"(?:every|each|any) change (?:to|in|under) (.*) (?:needs|must have) a changeset": (
        r"add a changeset when you change \1"
    ),
}
_ALTERNATIVE = re.compile(r"[,;] prefer .*")
_LIST_OF_THINGS = re.compile(
    rf"(?P<start>{NEVER}(?:use |using )?|no )"
    r"(?P<things>[^,]+(?:, [^,]+)+)"
)
_THING = re.compile(r"§\d+|(?!.*\b(?:in|for|on|with|to|of|as|that|use)\b)[\w-]+(?: [\w-]+){0,2}")
_REASON = re.compile(
    r",? (?:because|since|so that|as it|as they|which) .*|,? (?:or|otherwise) (?:the )?(?:ci|build)"
    r" .*|(?: ?[\u2014\u2013] ?| --? |[;:,] )(?:it|they|this|these|ci|we)\b.*"
)
_IS_CHOICE = re.compile(
    r"\b(?:if|when|only|optional\w*|alternative\w*|needed)\b|^(?:or|for|after)\b"
)
_CONSEQUENCE = re.compile(r"\bif you (?:skip|forget|do not)\b")
_SEPARATOR = re.compile(r"; |: | ?[\u2014\u2013] ?| --? ")
_LABEL = re.compile(r"(?P<label>[^:;,]{1,40}?)(?:: | ?[\u2014\u2013] ?| --? )(?P<rest>.+)")
_IS_NO_LABEL = re.compile(rf"{MUST}|{NEVER}|(?:no|use|prefer) |(?!in the ).*§|.* only$")
_SAYS_REQUIRED = re.compile(r"\b(?:always|must|required|mandatory|make sure|ensure)\b")
_CONTRAST = re.compile(r" \(((?:not|never|instead of) [^()]*)\)")
_ASIDE = re.compile(r" \([^()]*\)")
_ASIDE_THAT_FORBIDS = re.compile(r" \((no [^()]*)\)")
_LIMIT = r"(?:in|for|on|inside|outside|under|within|during|at|from|against)\b"
_LIMITS_AFTERWARDS = re.compile(
    rf"(?:\(|[\u2014\u2013] ?| --? ){_LIMIT}|\([^()]*\b(?:changes|(?<!test )files|prs)\)"
)


@dataclass(frozen=True)
class Clause:
    words: str
    """Reduced text, less the words that gave `scope` and `moment`."""
    statement: Statement
    project: Project
    folder: str
    """The folder that the instruction file's own paths start from."""
    spans: list[str] = field(default_factory=list)
    scope: Scope = field(default_factory=Scope)
    moment: Moment | None = None
    is_required: bool = False
    """Whether the text above it makes a duty of it, as in "Always run these"."""
    topic: Scope = field(default_factory=Scope)
    """The files that the headings above it suggest, as "Tests" or "Python style" do."""
    label: str = ""
    """The reduced text of the nearest title."""
    is_about_messages: bool = False
    """Whether it stands under a title such as "Commit messages", and so is not about code."""
    exceptions: str = ""
    """The reduced text of any exception that follows the sentence."""

    def match(self, pattern: str) -> re.Match[str] | None:
        return re.fullmatch(pattern, self.words)

    def code_in(self, words: str | None) -> list[str]:
        return code_in(words or "", self.spans)

    def paths_in(self, words: str) -> tuple[str, ...]:
        """Return a pattern for each piece of code, or none unless all of them are paths."""
        patterns = [self.project.pattern_for(code, self.folder) for code in self.code_in(words)]
        return tuple(filter(None, patterns)) if all(patterns) else ()

    def scope_of(self, files: str) -> Scope | None:
        """Return the scope that words of the form FILES name, or None if they name no files."""
        if "§" in files:
            paths = self.paths_in(files)
            return Scope(paths) if paths else None
        if "tests" in files and "code" in files:
            return Scope(endings=self.project.source_endings)
        if re.search("production|library|non-test", files):
            # Rust keeps its tests in the same files as the code that they test.
            return None if "rs" in self.project.endings else Scope(without_tests=True)
        if "test" in files:
            return Scope(only_tests=True)
        return Scope(endings=_endings_in(files) or self.project.source_endings)


def clauses(statement: Statement, reach: Reach, project: Project) -> list[Clause]:
    paths = tuple(under(reach.folder, pattern) for pattern in reach.patterns)
    if reach.folder and not paths:
        paths = (project.pattern_for(f"/{reach.folder}/", "") or f"{reach.folder}/",)
    start = Clause("", statement, project, reach.folder, scope=Scope(paths))
    words, titles = _words_and_titles(start)
    clause = _under_titles(start, titles)
    if not clause:
        return []

    later = reduce_to_words(statement.later, clause.spans)
    exception = _MAKES_EXCEPTION.search(later)
    clause = replace(clause, exceptions=later[exception.start() :] if exception else "")
    words = _as_plain_order(words, titles[-1] if titles else "")
    if _LIMITS_AFTERWARDS.search(words):
        return []
    words = _ASIDE_THAT_FORBIDS.sub(r"; \1", words)
    first, *others = _SEPARATOR.split(re.sub(r"(?<=[a-z]): (?=§)", " ", words))
    parts = [_with_modifiers(clause, first)]
    # What the first clause is about holds for the rest of the sentence.
    parts += [_with_modifiers(parts[0], other) for other in others]
    if _OPENS_WITH_CONDITION.match(parts[0].words) or any(_is_hedged(p.words) for p in parts):
        return []
    if _MAKES_EXCEPTION.search(" ".join(others)):
        return []
    found = []
    for part in parts:
        # "Do not run `make test` before committing" allows it at any other time.
        if part.moment in (None, "change") or not _PROHIBITION.match(part.words):
            found += [replace(part, words=one) for one in _each_thing(_ASIDE.sub("", part.words))]
    return found


def _as_plain_order(words: str, title: str) -> str:
    """Drop the reasons that a sentence gives, and spell out a "never" that its title implies."""
    for wording, usual in _USUAL_WORD_ORDER.items():
        words = re.sub(f"^{wording}$", usual, words)
    if not _PROHIBITION.match(words):
        if _FORBIDS_WHAT_FOLLOWS.fullmatch(f"{title} "):
            words = f"never {words}"
        elif _NEGATIVE_TITLE.match(title):
            return ""
    if not _MAKES_EXCEPTION.search(words):
        words = _REASON.sub("", words)
        if _PROHIBITION.match(words):
            words = _ALTERNATIVE.sub("", words)
    return _CONTRAST.sub(r", \1", words)


def _each_thing(words: str) -> list[str]:
    """Make a prohibition of each thing in a list, so that the ones that are code get a rule."""
    if found := _LIST_OF_THINGS.fullmatch(words):
        things = re.split(r",? (?:and|n?or) (?:no )?|, (?:no )?", found["things"])
        if all(map(_THING.fullmatch, things)) and not re.fullmatch(CODES, found["things"]):
            return [found["start"] + thing for thing in things]
    return [words]


def _is_hedged(words: str) -> bool:
    return bool(_HEDGE.search(re.sub(r"(?<=esm)[ -]only|^only (?=use)|bare except", "", words)))


def _words_and_titles(clause: Clause) -> tuple[str, list[str]]:
    """Reduce the statement, and the headings, leads and label that stand above it."""
    statement = clause.statement
    titles = [reduce_to_words(t, clause.spans) for t in statement.headings + statement.leads]
    titles = [title.rstrip(":") for title in titles]
    earlier = reduce_to_words(statement.earlier, clause.spans)
    if statement.kind == "command":
        words = reduce_to_words(f"``{without_comment(statement.text)} ``", clause.spans)
        if _COMPONENT.search(earlier) or _endings_in(earlier):
            titles.append(earlier)
        return "" if _IS_CHOICE.search(earlier) else words, titles
    # "If the build is slow, clear the cache. Then run..." is conditional to its end.
    if re.match(r"(?:if|when|for|to)\b", earlier):
        return "", titles
    words = reduce_to_words(statement.text, clause.spans)
    if statement.has_sample:
        words = words.removesuffix(":")
    labelled = _LABEL.fullmatch(words)
    # "All changes need to:" makes a whole sentence with each item under it.
    if statement.leads and re.fullmatch(r"(?:all|every) [a-z ]+ (?:must|needs? to)", titles[-1]):
        return f"{titles[-1]} {words}", titles[:-1]
    if labelled and not _IS_NO_LABEL.match(labelled["label"]):
        return labelled["rest"], [*titles, labelled["label"]]
    return words, titles


def _under_titles(clause: Clause, titles: list[str]) -> Clause | None:
    """Apply what the titles say. Return None if one sets a condition that we cannot express."""
    for index, title in enumerate(titles):
        clause = _with_modifiers(clause, _CONSEQUENCE.sub("", title))
        rest = clause.words
        is_file_title = index == 0 and len(clause.statement.headings) > 1
        if index < len(clause.statement.headings):
            if _PARTICULAR_TASK.search(rest) and not is_file_title:
                return None
        elif _is_hedged(rest) or _OPENS_WITH_CONDITION.match(rest) or _PARTICULAR_TASK.match(rest):
            return None
        folders = tuple(path for path in clause.paths_in(rest) if path.endswith("/"))
        endings = () if is_file_title else _endings_in(rest)
        is_narrow = folders or endings or clause.scope.paths or is_file_title
        if not is_narrow and (component := _COMPONENT.search(rest)):
            folder = clause.project.folder_called(component[0], clause.folder)
            if not folder:
                return None
            folders = (folder,)
        if folders and _CODE_IN_FOLDER.fullmatch(rest):
            clause = replace(clause, scope=clause.scope.narrowed_to(Scope(folders)))
        topic = Scope(
            paths=folders,
            endings=endings,
            only_tests=bool(re.match(r"(?:writing |unit )?test(?:s|ing)?\b", rest)),
        )
        clause = replace(
            clause,
            topic=clause.topic.narrowed_to(topic),
            is_required=bool(_SAYS_REQUIRED.search(title)),
            label=title,
            is_about_messages=clause.is_about_messages or bool(_ABOUT_MESSAGES.search(title)),
        )
    return clause


def _with_modifiers(clause: Clause, words: str) -> Clause:
    """Move what the words say about when and where into the clause's fields."""
    for moment, pattern in MOMENTS.items():
        # The moment has to be whole: "before committing generated files" is not every commit.
        ends = rf"(?:{pattern})(?:[,:] |$|(?= \(| to | and | checklist| run | always | §))"
        words, count = re.subn(ends, "", words, count=1)
        if count:
            clause, words = replace(clause, moment=moment), " ".join(words.split()).strip(" ,")
            break
    for place in PLACES_AT_AN_END:
        found = place.search(words)
        if found and (scope := _scope_of_place(clause, found.groupdict())):
            words = words[: found.start()] + words[found.end() :]
            clause = replace(clause, scope=clause.scope.narrowed_to(scope))
            if re.match(r"\W*(?:when|if|after|any|for)", found[0]):
                clause = replace(clause, moment=clause.moment or "change")
    return replace(clause, words=words.strip(" ,"))


def _scope_of_place(clause: Clause, named: dict[str, str]) -> Scope | None:
    """Return the files that a place in a sentence names, or None if we cannot be sure of them."""
    project = clause.project
    if "files" in named:
        return clause.scope_of(named["files"])
    if "again" in named:
        # "In the runtime" can only repeat a scope such as `src/runtime/`.
        is_repeated = any(path.endswith(f"/{named['again']}/") for path in clause.scope.paths)
        return clause.scope if is_repeated else None
    if "package" in named:
        # The folders inside a Go package are other packages.
        folder = project.folder_called(clause.code_in(named["package"])[0], clause.folder)
        return Scope((f"{folder}*.go" if "go" in project.endings else folder,)) if folder else None
    if named["part"] == "dependencies":
        locks = tuple(name for name in LOCK_FILES if name in project.files)
        return Scope(locks) if locks else None
    folder = project.folder_called(named["part"], clause.folder)
    return Scope((folder,)) if folder else None


def _endings_in(words: str) -> tuple[str, ...]:
    names = re.findall(rf"(?<![\w-]){LANGUAGE}", words)
    return tuple(ending for name in names for ending in LANGUAGES[name])
