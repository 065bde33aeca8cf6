"""Follow a command as bash would have run it. In every flag here, None means "cannot tell"."""

import posixpath
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

from tree_sitter import Node

from headwater_gate.agents.paths import ANYTHING, UNKNOWN, Workspace, is_pattern
from headwater_gate.agents.shell import programs
from headwater_gate.agents.shell.evidence import Evidence, How, Result, Seen, Source
from headwater_gate.agents.shell.syntax import Stage, TooHard, chain, parse, text_of, words

MOST_STEPS = 2000

_WALKS_FOLDERS = re.compile(r"\b(?:walk|listdir|scandir|iterdir|readdir\w*)\(|glob\(.[*/]+['\"]")
_OPENS_FILES = re.compile(r"\b(?:open|read_text|read_bytes|readFile\w*)\(")
_KEEP_NAMES = ("cat", "head", "tail", "sort", "uniq", "tee", "grep", "egrep", "fgrep", "rg")

Flow = list[Source]
"""The files whose content may be in some output."""


@dataclass(frozen=True)
class Context:
    """What is known of a command from outside it."""

    ran: bool | None = True
    ok: bool | None = None
    errors_hidden: bool = False
    piped: bool = False
    input: Flow = field(default_factory=list)
    input_text: str = ""


def shell_reads(
    command: str, result: Result, workspace: Workspace, folder: str
) -> tuple[Seen, str]:
    """What the command read, and the folder that it ended in."""
    evidence = Evidence(result, workspace)
    walk = _Walk(command, evidence, workspace, folder)
    try:
        context = Context(ok=result.ok if result.ran else None)
        flow, _ = walk.block(parse(command).children, context)
    except (TooHard, RecursionError):
        moved = re.search(r"\b(?:cd|pushd)\b", command)
        return Seen(opaque={ANYTHING} if result.ran else set()), ANYTHING if moved else folder
    if evidence.shell_gave_up:
        flow = _weakened(flow, "maybe")
    evidence.weigh(flow, walk.seen, one_printer=walk.printers <= 1)
    return (walk.seen if result.ran else Seen(failed=walk.seen.failed)), walk.folder


def _both(one: bool | None, other: bool | None) -> bool | None:
    return False if one is False or other is False else one and other


def _not(flag: bool | None) -> bool | None:
    return None if flag is None else not flag


def _weakened(flow: Flow, how: How) -> Flow:
    """`if_any` weakens only what was sure; `maybe` weakens everything."""
    return [s._replace(how=how) if how == "maybe" or s.how == "surely" else s for s in flow]


class _Walk:
    def __init__(self, command: str, evidence: Evidence, workspace: Workspace, folder: str) -> None:
        self._text = command
        self.evidence = evidence
        self.workspace = workspace
        self.folder = folder
        self.seen = Seen()
        self.printers = 0
        """How many pipelines may have printed something."""
        self._variables = {"HOME": workspace.home}
        self._listed = UNKNOWN
        """The file names that this pipeline carries."""
        self._alive: bool | None = True
        self._stops_on_error = False
        self._steps = self._loops = 0

    @contextmanager
    def _subshell(self) -> Iterator[None]:
        before = self.folder, dict(self._variables), self._alive, self._stops_on_error
        yield
        self.folder, self._variables, self._alive, self._stops_on_error = before

    def block(self, nodes: Sequence[Node], context: Context) -> tuple[Flow, bool | None]:
        """Statements one after another: what they print, and whether the last one succeeded."""
        statements = [node for node in nodes if node.is_named and node.type != "comment"]
        flow: Flow = []
        ok: bool | None = True
        for node in statements:
            detached = node.next_sibling is not None and node.next_sibling.type == "&"
            ran = _both(context.ran, _both(self._alive, None if detached else True))
            known = context.ok if node == statements[-1] and ran else None
            printed, ok = self._statement(node, replace(context, ran=ran, ok=known))
            flow += printed
            if self._stops_on_error and not ok and not context.ok:
                self._alive = _both(self._alive, None)
        return flow, ok

    def _statement(self, node: Node, context: Context) -> tuple[Flow, bool | None]:
        links = chain(node)
        last_or = max((i for i, link in enumerate(links) if link.operator == "||"), default=-1)
        flow: Flow = []
        ok: bool | None = True
        for index, link in enumerate(links):
            # Success of the whole proves every link after the last `||`.
            proved = bool(context.ok and index > last_or and self._alive)
            due = proved or (ok if link.operator == "&&" else _not(ok))
            ran = _both(context.ran, _both(due, self._alive))
            if ran is False:
                continue
            known = context.ok if proved or (ran and index == len(links) - 1) else None
            inner = replace(context, ran=ran, ok=_not(known) if link.negated else known)
            printed, own = self._pipeline(link.stages, inner)
            own = _not(own) if link.negated else own
            flow += printed
            ok = own if due or own is (link.operator == "||") else None
        return flow, ok

    def _pipeline(self, stages: list[Stage], context: Context) -> tuple[Flow, bool | None]:
        if len(stages) == 1:
            return self._stage(stages[0], context)
        printers, ok = self.printers, None
        for stage in stages:
            with self._subshell():
                known = context.ok if stage is stages[-1] else None
                flow, ok = self._stage(stage, replace(context, ok=known))
            context = replace(context, piped=True, input=flow, input_text="")
        self.printers = max(printers + 1, self.printers - len(stages) + 1)
        self._listed = UNKNOWN
        return context.input, ok

    def _stage(self, stage: Stage, context: Context) -> tuple[Flow, bool | None]:
        self._steps += 1
        if self._steps > MOST_STEPS:
            raise TooHard
        output = ""
        extra: list[str] = []
        for redirect in stage.redirects:
            context, target, more = self._redirect(redirect, context)
            output, extra = target or output, extra + more
        if context.ran is False:
            return [], False
        if stage.node.type == "command":
            parts = [c for c in stage.node.named_children if not c.type.endswith("_redirect")]
            command = self._words([c for c in parts if c.type != "variable_assignment"])
            flow, ok = self._command(command + extra, context)
        else:
            flow, ok = self._compound(stage.node, context)
            flow += _weakened(context.input, "maybe")
        flow = flow if context.ran else _weakened(flow, "if_any")
        if output in ("", "/dev/stdout", "/dev/stderr"):
            return flow, ok
        # What is stored in another file can be read from there under another name.
        self.seen.opaque.update(source.path for source in flow if output != "/dev/null")
        return [], ok

    def _redirect(self, node: Node, context: Context) -> tuple[Context, str, list[str]]:
        """The new context, where standard output now goes, and words that belong to the command."""
        if node.type != "file_redirect":
            body = [child for child in node.children if child.type == "heredoc_body"]
            for part in body:
                self._substitutions(part)
            text = text_of(body[0]) if body else " ".join(self._words(node.named_children[-1:]))
            return replace(context, piped=True, input=[], input_text=text), "", []
        target, *extra = self._words(node.children_by_field_name("destination")) or [""]
        operator = next(child.type for child in node.children if not child.is_named)
        descriptor = text_of(node.child_by_field_name("descriptor"))
        if operator == "<":
            opened = self._open([target], context)
            ran = _both(context.ran, (opened[0].how == "surely" or None) if opened else False)
            return replace(context, ran=ran, piped=True, input=opened), "", extra
        if operator.endswith("&") and target.isdigit():
            return context, "", extra
        hidden = context.errors_hidden or descriptor == "2" or "&" in operator
        return replace(context, errors_hidden=hidden), target * (descriptor in ("", "1")), extra

    def _compound(self, node: Node, context: Context) -> tuple[Flow, bool | None]:
        inner = replace(context, input=[])
        unsure = replace(inner, ran=_both(context.ran, None), ok=None)
        match node.type:
            case "subshell":
                with self._subshell():
                    return self.block(node.children, inner)
            case "compound_statement" | "do_group":
                return self.block(node.children, inner)
            case "variable_assignment":
                value = " ".join(self._words(node.children_by_field_name("value")))
                exact = context.ran and node.children[1].type == "="
                self._variables[text_of(node.children[0])] = value if exact else UNKNOWN
                return [], None if ANYTHING in value else True
            case "for_statement":
                return self._loop(node, replace(inner, ok=None)), None
            case "declaration_command" | "variable_assignments":
                return self.block(node.children, inner)[0], True
            case "test_command":
                self._substitutions(node)
                return [], context.ok
        self.printers += node.type == "function_definition"
        return self.block(node.children, unsure)[0], context.ok

    def _loop(self, node: Node, context: Context) -> Flow:
        flow: Flow = []
        alive = self._alive
        self._loops += 1
        for value in self._words(node.children_by_field_name("value")) or [UNKNOWN]:
            self._variables[text_of(node.child_by_field_name("variable"))] = value
            flow += self.block(node.children_by_field_name("body"), context)[0]
            # `continue` and `break` leave only the loop.
            self._alive = alive if self._alive == alive else None
        return flow

    def _words(self, nodes: Sequence[Node]) -> list[str]:
        return [word for node in nodes for word in words(node, self._expand)]

    def _expand(self, node: Node) -> str:
        text = text_of(node).strip()
        if text in ("$PWD", "${PWD}", "$(pwd)"):
            known = not is_pattern(self.folder)
            return posixpath.join(self.workspace.root, self.folder) if known else UNKNOWN
        if text == "$(git rev-parse --show-toplevel)":
            return self.workspace.root
        self._substitutions(node)
        if node.type == "process_substitution":
            return "/dev/fd/63"
        return self._variables.get(text.strip("${}"), UNKNOWN)

    def _substitutions(self, node: Node) -> None:
        """We do not follow where the output of `$(...)` goes."""
        if not node.type.endswith("_substitution"):
            for child in node.named_children:
                self._substitutions(child)
            return
        context = Context(ran=None)
        with self._subshell():
            flow, _ = self.block(node.children, context)
            for redirect in node.children_by_field_name("redirect"):
                flow += self._redirect(redirect, context)[0].input
        self.seen.opaque.update(source.path for source in flow)

    def _command(self, command: list[str], context: Context) -> tuple[Flow, bool | None]:
        if not command:
            return [], True
        program, rest = posixpath.basename(command[0]), command[1:]
        if program in ("!", "{", "}", "then", "do"):  # The grammar has lost its way.
            raise TooHard
        if program in ("cd", "pushd", "popd"):
            return [], self._change_folder(programs.split(rest, "").operands, program, context)
        if program in programs.SILENT:
            return [], self._builtin(program, rest, context)
        if program in programs.WRAPPERS:
            return self._wrapper(program, rest, context)
        if program in programs.SHELLS and (script := _script(program, rest, context)):
            with self._subshell():
                return self.block(parse(script).children, replace(context, input_text=""))
        if program == "git":
            given = programs.split(rest, "Cc", stop=True)
            with self._subshell():
                self.folder = self._name(given.options.get("-C", "."))
                subcommand, *rest = given.operands or [""]
                return self._program(f"git-{subcommand}", rest, context)
        if program == "find":
            return self._find(rest, context), context.ok
        return self._program(program, rest, context)

    def _change_folder(self, operands: list[str], program: str, context: Context) -> bool | None:
        target = operands[0] if operands else "~" if program == "cd" else "-"
        ok = context.ok or self._opens(target)
        if ok is False:
            return False
        ok = _both(ok, context.ok if context.errors_hidden else True)
        known = context.ran and ok and target != "-" and not is_pattern(target)
        self.folder = self.workspace.name(target, self.folder) if known else ANYTHING
        return ok

    def _builtin(self, program: str, rest: list[str], context: Context) -> bool | None:
        if program in ("exit", "return", "break", "continue"):
            self._alive = _both(self._alive, _not(context.ran))
        if program == "set":
            self._stops_on_error |= programs.split(rest, "o").has("-e") or "errexit" in rest
        return context.ok if program in ("[", "test") else program != "false"

    def _wrapper(self, program: str, rest: list[str], context: Context) -> tuple[Flow, bool | None]:
        given = programs.split(rest, programs.WRAPPERS[program], stop=True)
        command = given.operands[program == "timeout" :]
        while command and re.match(r"\w+=", command[0]):
            command = command[1:]
        if not command or given.has("-v", "-V"):
            return self._program("echo", [], context)
        if program == "xargs":
            mark = given.options.get("-I")
            filled = [word.replace(mark, self._listed) for word in command] if mark else []
            self.seen.opaque.update(source.path for source in context.input)
            return self._command(filled or [*command, self._listed], Context(context.ran))
        with self._subshell():
            self.folder = self._name(given.options.get("-C") or given.options.get("--chdir", "."))
            return self._command(command, context)

    def _find(self, rest: list[str], context: Context) -> Flow:
        found = programs.found_by(rest)
        self.printers += 1
        flow: Flow = []
        for start in (i + 1 for i, word in enumerate(rest) if word in ("-exec", "-execdir")):
            end = next((i for i in range(start, len(rest)) if rest[i] in (";", "+")), len(rest))
            command = [word.replace("{}", found) for word in rest[start:end]]
            flow += self._command(command, Context(_both(context.ran, None)))[0]
        self._listed = found
        return _weakened(flow, "if_any")

    def _program(self, program: str, rest: list[str], context: Context) -> tuple[Flow, bool | None]:
        self.printers += 1
        effect = programs.effect(program, rest, has_input=context.piped)
        if effect is None:
            self._unknown(rest, context)
            return [], context.ok
        flow = self._open(effect.files, context) if effect.files else []
        opened_all = len(flow) == len(effect.files)
        doubted = any(source.how != "surely" for source in flow)
        complained = not context.ok and self.evidence.complained(program)
        if effect.how is None:
            reliable = program in ("echo", "printf", "pwd") or (
                program == "ls" and not context.errors_hidden and not complained
            )
            missing = (
                not context.ok and program == "ls" and any(map(self.evidence.could_not_open, rest))
            )
            return [], True if reliable and not missing else context.ok
        if effect.how not in ("surely", "if_any"):
            flow = [source._replace(how=effect.how) for source in flow]
        if not effect.files or "-" in rest:
            flow += _filtered(context.input, program)
        matched = context.ok and "grep" in program and len(flow) == 1 and not context.piped
        if complained or effect.how == "maybe":
            flow = _weakened(flow, "maybe")
        elif (effect.how == "if_any" and not matched) or (
            program == "sed" and len(effect.files) > 1
        ):
            flow = _weakened(flow, "if_any")
        if context.ok is not None or not opened_all:
            return flow, bool(context.ok)
        sure = effect.how == "surely" and not (complained or doubted or context.errors_hidden)
        return flow, sure or None

    def _open(self, files: Sequence[str], context: Context) -> Flow:
        """The files that a program could open; the others are noted as failed."""
        flow: Flow = []
        for file in files:
            opens = context.ok or self._opens(file.removeprefix(":/"))
            if opens is False:
                self.seen.failed.add(self._name(file))
                continue
            sure = context.ok or (opens and not context.errors_hidden)
            path = self.workspace.scope(self._name(file))
            flow.append(Source(path, "surely" if sure else "if_any", self.folder))
        # A failure that no message explains could be of any of them.
        unexplained = context.ok is False and len(flow) == len(files)
        return _weakened(flow, "maybe") if unexplained else flow

    def _opens(self, operand: str) -> bool | None:
        """An error that names it may be about another use of the same word."""
        if not self.evidence.could_not_open(operand):
            return True
        return False if self._text.count(operand) == 1 and not self._loops else None

    def _name(self, file: str) -> str:
        if file.startswith(":/"):
            return self.workspace.name(file[2:])
        return self.folder if file == "." else self.workspace.name(file, self.folder)

    def _unknown(self, rest: list[str], context: Context) -> None:
        """It could have read what it was given and what it names, in arguments or in code."""
        self.seen.opaque.update(source.path for source in context.input)
        for text in (*rest, context.input_text):
            self.seen.opaque |= self.workspace.mentioned(text, self.folder)
            if _WALKS_FOLDERS.search(text) and _OPENS_FILES.search(text):
                self.seen.opaque.add(ANYTHING)


def _script(shell: str, rest: list[str], context: Context) -> str:
    """The commands that a shell is given as text."""
    if shell == "eval":
        return " ".join(rest)
    given = programs.split(rest, "o", stop=True)
    if given.operands:
        return given.operands[0] if given.has("-c") else ""
    if context.piped and not context.input_text:
        raise TooHard
    return context.input_text


def _filtered(flow: Flow, program: str) -> Flow:
    """What is left of a pipe's content behind a program that passes lines on."""
    if program not in _KEEP_NAMES:
        flow = [s._replace(how="maybe_by_name") if s.how == "by_name" else s for s in flow]
    if program in ("head", "tail") and len(flow) > 1:
        kept = flow[0 if program == "head" else -1]
        return [kept, *_weakened([source for source in flow if source != kept], "if_any")]
    return flow
