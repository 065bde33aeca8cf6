"""Follow lists, pipes, redirects and loops as bash would have run them."""

import posixpath
import re
from collections.abc import Sequence
from dataclasses import replace

from tree_sitter import Node

from headwater_gate.shell.commands import (
    Context,
    PrintedAndStatus,
    PrintedFiles,
    Shell,
    both,
    negated,
    weakened,
)
from headwater_gate.shell.output import CallResult, CommandOutput, FileAccess
from headwater_gate.shell.paths import ANYTHING, LONGEST_PATH, UNKNOWN, PathResolver, is_pattern
from headwater_gate.shell.syntax import (
    PipelineCommand,
    UnsupportedShell,
    chain,
    is_word,
    parse,
    text_of,
    words,
)

MOST_STEPS = 2000


def shell_reads(
    command: str, result: CallResult, workspace: PathResolver, folder: str
) -> tuple[FileAccess, str]:
    """Return what the command read, and the folder that it ended in."""
    call_output = CommandOutput(result, workspace)
    walk = _Walk(command, call_output, workspace, folder)
    try:
        context = Context(ok=result.ok if result.ran else None)
        shown, _ = walk.script(command, context)
    except (UnsupportedShell, RecursionError):
        may_have_moved = re.search(r"\b(?:cd|pushd)\b", command)
        access = FileAccess(opaque={ANYTHING} if result.ran else set())
        return access, ANYTHING if may_have_moved else folder
    if call_output.has_shell_error:
        shown = weakened(shown, "maybe")
    call_output.record_reads(shown, walk.access, one_printer=walk.printers <= 1)
    if not result.ran:
        return FileAccess(failed=walk.access.failed), walk.folder
    return walk.access, walk.folder


class _Walk(Shell):
    """Follows a script's control flow, and hands each simple command to `Shell`."""

    _steps = 0

    def script(self, text: str, context: Context) -> PrintedAndStatus:
        return self._block(parse(text).children, context)

    def _block(self, nodes: Sequence[Node], context: Context) -> PrintedAndStatus:
        """Follow statements one after another. The call's status is that of the last."""
        statements = [node for node in nodes if node.is_named and node.type != "comment"]
        shown: PrintedFiles = []
        ok: bool | None = True
        for node in statements:
            detached = node.next_sibling is not None and node.next_sibling.type == "&"
            ran = both(context.ran, both(self._still_running, None if detached else True))
            known = context.ok if node == statements[-1] and ran else None
            printed, ok = self._statement(node, replace(context, ran=ran, ok=known))
            shown += printed
            if self._stops_on_error and not ok and not context.ok:
                self._still_running = both(self._still_running, None)
        return shown, ok

    def _statement(self, node: Node, context: Context) -> PrintedAndStatus:
        """Follow pipelines that are joined by `&&` and `||`."""
        pipelines = chain(node)
        ors = [index for index, pipeline in enumerate(pipelines) if pipeline.operator == "||"]
        last_or = max(ors, default=-1)
        shown: PrintedFiles = []
        ok: bool | None = True
        for index, pipeline in enumerate(pipelines):
            # If the whole statement succeeded, so did every pipeline after the last `||`.
            proved = bool(context.ok and index > last_or and self._still_running)
            due = proved or (ok if pipeline.operator == "&&" else negated(ok))
            ran = both(context.ran, both(due, self._still_running))
            if ran is False:
                continue
            known = context.ok if proved or (ran and index == len(pipelines) - 1) else None
            inner = replace(context, ran=ran, ok=negated(known) if pipeline.negated else known)
            printed, own = self._pipeline(pipeline.commands, inner)
            own = negated(own) if pipeline.negated else own
            shown += printed
            # A pipeline that is skipped leaves success before `||`, and failure before `&&`.
            status_if_skipped = pipeline.operator == "||"
            ok = own if due or own is status_if_skipped else None
        return shown, ok

    def _pipeline(self, commands: list[PipelineCommand], context: Context) -> PrintedAndStatus:
        if len(commands) == 1:
            return self._pipeline_command(commands[0], context)
        printers, ok, self._listed = self.printers, None, UNKNOWN
        for part in commands:
            with self._subshell():
                known = context.ok if part is commands[-1] else None
                shown, ok = self._pipeline_command(part, replace(context, ok=known))
            context = replace(context, piped=True, input=shown, input_text="")
        self.printers = max(printers + 1, self.printers - len(commands) + 1)
        self._listed = UNKNOWN
        return context.input, ok

    def _pipeline_command(self, part: PipelineCommand, context: Context) -> PrintedAndStatus:
        """Follow one command of a pipeline, with its redirects."""
        self._steps += 1
        if self._steps > MOST_STEPS:
            raise UnsupportedShell
        output = ""
        extra: list[str] = []
        for redirect in part.redirects:
            context, target, more = self._redirect(redirect, context)
            output, extra = target or output, extra + more
        if context.ran is False:
            return [], False
        if part.node.type == "command":
            command = self._words(list(filter(is_word, part.node.named_children)))
            shown, ok = self._command(command + extra, context)
        else:
            shown, ok = self._compound(part.node, context)
            shown += weakened(context.input, "maybe")
        shown = shown if context.ran else weakened(shown, "if_any")
        if output in ("", "/dev/stdout", "/dev/stderr"):
            return shown, ok
        # What is stored in another file can be read from there under another name.
        if output != "/dev/null":
            if context.input_text:
                self.access.written[self._name(output)] = context.input_text
            self.access.opaque.update(source.path for source in shown)
        return [], ok

    def _redirect(self, node: Node, context: Context) -> tuple[Context, str, list[str]]:
        """Apply one redirect.

        Return the new context, the file that standard output now goes to, and any words after
        the target, which the parser puts here although they belong to the command.
        """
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
            ran: bool | None = False
            if opened:
                ran = both(context.ran, True if opened[0].certainty == "surely" else None)
            return replace(context, ran=ran, piped=True, input=opened), "", extra
        if operator.endswith("&") and target.isdigit():
            return context, "", extra
        hidden = context.errors_hidden or descriptor == "2" or "&" in operator
        output = target if descriptor in ("", "1") else ""
        return replace(context, errors_hidden=hidden), output, extra

    def _compound(self, node: Node, context: Context) -> PrintedAndStatus:
        """Follow anything but a simple command: a group, a loop, an assignment or a test."""
        inner = replace(context, input=[])
        unsure = replace(inner, ran=both(context.ran, None), ok=None)
        match node.type:
            case "subshell":
                with self._subshell():
                    return self._block(node.children, inner)
            case "compound_statement" | "do_group":
                return self._block(node.children, inner)
            case "variable_assignment":
                value = " ".join(self._words(node.children_by_field_name("value")))
                exact = context.ran and node.children[1].type == "="
                self._variables[text_of(node.children[0])] = value if exact else UNKNOWN
                return [], None if ANYTHING in value else True
            case "for_statement":
                return self._loop(node, replace(inner, ok=None)), None
            case "declaration_command" | "variable_assignments":
                return self._block(node.children, inner)[0], True
            case "test_command":
                self._substitutions(node)
                return [], context.ok
        if node.type == "function_definition":
            self.printers += 1
        return self._block(node.children, unsure)[0], context.ok

    def _loop(self, node: Node, context: Context) -> PrintedFiles:
        shown: PrintedFiles = []
        alive = self._still_running
        self._loops += 1
        for value in self._words(node.children_by_field_name("value")) or [UNKNOWN]:
            self._variables[text_of(node.child_by_field_name("variable"))] = value
            shown += self._block(node.children_by_field_name("body"), context)[0]
            # `continue` and `break` leave only the loop.
            self._still_running = alive if self._still_running == alive else None
        return shown

    def _words(self, nodes: Sequence[Node]) -> list[str]:
        expanded: list[str] = []
        for node in nodes:
            expanded += words(node, self._expand)
        return expanded

    def _expand(self, node: Node) -> str:
        """Return the value of a variable or a substitution, or UNKNOWN."""
        text = text_of(node).strip()
        if text in ("$PWD", "${PWD}", "$(pwd)"):
            known = not is_pattern(self.folder)
            return posixpath.join(self.workspace.root, self.folder) if known else UNKNOWN
        if text == "$(git rev-parse --show-toplevel)":
            return self.workspace.root
        self._substitutions(node)
        if node.type == "process_substitution":
            return "/dev/fd/63"
        value = self._variables.get(text.strip("${}"), UNKNOWN)
        return value if len(value) <= LONGEST_PATH else UNKNOWN

    def _substitutions(self, node: Node) -> None:
        """Record what `$(...)` prints as possibly read, since we do not follow where it goes."""
        if not node.type.endswith("_substitution"):
            for child in node.named_children:
                self._substitutions(child)
            return
        context = Context(ran=None)
        with self._subshell():
            shown, _ = self._block(node.children, context)
            for redirect in node.children_by_field_name("redirect"):
                shown += self._redirect(redirect, context)[0].input
        self.access.opaque.update(source.path for source in shown)
