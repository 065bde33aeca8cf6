"""Follow every way in which bash may have gone through lists, pipes, branches and loops."""

import posixpath
import re
from collections.abc import Sequence
from functools import cached_property

from tree_sitter import Node

from headwater_gate.shell.outcomes import (
    Outcomes,
    entered_subshell,
    going_on,
    landed,
    left_subshell,
    merged,
    with_jump,
    with_scope,
    with_status,
)
from headwater_gate.shell.paths import ANYTHING, LONGEST_PATH, UNKNOWN, is_pattern
from headwater_gate.shell.simple_commands import (
    STATUS,
    SimpleCommands,
    folder_of,
    without_variables,
)
from headwater_gate.shell.syntax import (
    Pipeline,
    PipelineCommand,
    UnsupportedShell,
    chain,
    is_word,
    parse,
    text_of,
    words,
)

MOST_STEPS = 2000
_MOST_ROUNDS = 20
_READS_ALL_INPUT = re.compile(r"(?:tail|tee|cat|sort|wc)\b")
# Under `set -e`, it is the commands inside these that end the shell, and not their own status.
_GROUPS = ("compound_statement", "if_statement", "for_statement", "while_statement")


class ControlFlow(SimpleCommands):
    """Each method takes the outcomes that reach a piece of syntax, and returns those after it."""

    _steps = 0

    @cached_property
    def _functions(self) -> dict[str, Node]:
        return {}

    def script(self, text: str, outcomes: Outcomes) -> Outcomes:
        return self._block(parse(text).children, outcomes)

    def _block(self, nodes: Sequence[Node], outcomes: Outcomes) -> Outcomes:
        for node in nodes:
            if not node.is_named or node.type == "comment":
                continue
            reaching, others = going_on(outcomes)
            if node.next_sibling and node.next_sibling.type == "&":
                outcomes = others + self._in_background(node, reaching)
            else:
                outcomes = others + self._statement(node, reaching)
        return merged(outcomes)

    def _in_background(self, node: Node, outcomes: Outcomes) -> Outcomes:
        with self._where(interruptible=True, output_hidden=True, errors_hidden=True):
            return with_status(
                left_subshell(self._statement(node, entered_subshell(outcomes))), True
            )

    def _statement(self, node: Node, outcomes: Outcomes) -> Outcomes:
        """Follow pipelines that are joined by `&&` and `||`."""
        pipelines = chain(node)
        for index, pipeline in enumerate(pipelines):
            reaching, others = going_on(outcomes, pipeline.operator == "&&" if index else None)
            if not reaching:
                continue
            tested = self._around.tested or pipeline.negated or pipeline is not pipelines[-1]
            with self._where(tested=tested):
                after = self._pipeline(pipeline.commands, reaching)
            outcomes = merged(others + self._after_pipeline(pipeline, after, tested=tested))
        return outcomes

    def _after_pipeline(self, pipeline: Pipeline, outcomes: Outcomes, *, tested: bool) -> Outcomes:
        """Apply `!` and `set -e`."""
        failed, others = going_on(outcomes, ok=False)
        if pipeline.negated:
            succeeded, others = going_on(others)
            return others + with_status(succeeded, False) + with_status(failed, True)
        if tested or (len(pipeline.commands) == 1 and _is_group(pipeline.commands[0].node)):
            return outcomes
        for outcome in failed:
            ends = "errexit" in outcome.state.scope.options
            others += with_jump([outcome], "exit") if ends else [outcome]
        return others

    def _pipeline(self, commands: list[PipelineCommand], outcomes: Outcomes) -> Outcomes:
        if len(commands) == 1:
            return self._redirected(commands[0], outcomes)
        around = self._around
        outcomes = with_status(outcomes, True)
        was_killed = False
        for index, part in enumerate(commands):
            later = [text_of(other.node) for other in commands[index + 1 :]]
            with self._where(
                output_hidden=around.output_hidden or bool(later),
                errors_hidden=around.errors_hidden or (bool(later) and "|&" in self._line),
                interruptible=around.interruptible or not all(map(_READS_ALL_INPUT.match, later)),
                input_text=None if index else around.input_text,
            ):
                after = self._redirected(part, entered_subshell(outcomes))
            # The commands start together, so the later ones ran even if this one never finished.
            was_killed |= any(outcome.state.jump == "killed" for outcome in after)
            outcomes = landed(left_subshell(after, in_pipeline=True), "killed")
        return outcomes + with_jump(outcomes, "killed") if was_killed else outcomes

    def _redirected(self, part: PipelineCommand, outcomes: Outcomes) -> Outcomes:
        """Follow one command of a pipeline, with its substitutions and redirects."""
        self._steps += 1
        if self._steps > MOST_STEPS:
            raise UnsupportedShell
        node = part.node
        command: list[str] = []
        stopped: Outcomes = []
        if node.type == "command":
            children = list(filter(is_word, node.named_children))
            if [text_of(child) for child in children[:-1]] == ["time"] and children[
                -1
            ].type == "subshell":
                node = children[-1]
            else:
                command = self._words(children, outcomes)
                outcomes, stopped = going_on(self._substitutions(node, outcomes))
        with self._where():
            for redirect in part.redirects:
                outcomes, killed = going_on(self._substitutions_in_redirect(redirect, outcomes))
                destinations = redirect.children_by_field_name("destination")
                target, *more = self._words(destinations, outcomes) or [""]
                command += more  # The parser takes the words after a target for further targets.
                if self._may_fail(redirect, target):
                    stopped += with_status(outcomes, False)
                self._redirect(redirect, target, outcomes)
                stopped += killed
            if not outcomes:
                return stopped
            self._note_settings(node, outcomes)
            if command and command[0] in self._functions:
                return stopped + self._call(command[0], outcomes)
            if command:
                return stopped + self._command(command, outcomes)
            if node.type in ("command", "redirected_statement"):
                return stopped + self._run([":"], outcomes, True)
            return stopped + self._compound(node, outcomes)

    def _note_settings(self, node: Node, outcomes: Outcomes) -> None:
        """Keep the assignments that stand before a program, as in `CI=1 npm test`."""
        for child in node.named_children if node.type == "command" else []:
            if child.type == "variable_assignment":
                value = " ".join(self._words(child.children_by_field_name("value"), outcomes))
                setting = f"{text_of(child.children[0])}={value}"
                self._change(wrappers=(*self._around.wrappers, setting))

    def _substitutions_in_redirect(self, redirect: Node, outcomes: Outcomes) -> Outcomes:
        parts = redirect.children_by_field_name("destination")
        if redirect.type != "file_redirect":
            parts = [child for child in redirect.children if child.type == "heredoc_body"]
        if redirect.type == "herestring_redirect":
            parts = redirect.named_children
        for part in parts:
            outcomes = self._substitutions(part, outcomes)
        return outcomes

    def _may_fail(self, redirect: Node, target: str) -> bool:
        """Say whether the file may not have opened, in which case the command never started."""
        if not target or target.isdigit() or target.startswith("/dev/"):
            return False
        if self._errors_are_shown:
            return self._output.could_not_open(posixpath.basename(target), in_any_folder=True)
        return "<" in text_of(redirect) or posixpath.dirname(target) not in ("", "/tmp")

    def _redirect(self, node: Node, target: str, outcomes: Outcomes) -> None:
        """Apply a redirect to the surroundings."""
        if node.type != "file_redirect":
            body = [text_of(child) for child in node.children if child.type == "heredoc_body"]
            if node.type == "herestring_redirect":
                body = self._words(node.named_children[-1:], outcomes)
            self._change(input_text=" ".join(body))
            return
        operator = next(child.type for child in node.children if not child.is_named)
        descriptor = text_of(node.child_by_field_name("descriptor"))
        if operator.startswith("<"):
            self._change(input_text=None)
        elif descriptor == "2" and target == "1":
            self._change(errors_hidden=self._around.errors_hidden or self._around.output_hidden)
        else:
            if descriptor == "2" or (operator.startswith("&") or operator == ">&"):
                self._change(errors_hidden=True)
            if descriptor != "2":
                self._change(output_hidden=True)
            if target and not (operator == ">&" and target.isdigit()):
                path = self._workspace.name(target, folder_of(outcomes))
                full = path if path.startswith("/") else f"{self._workspace.root}/{path}"
                self._change(redirected_to=(*self._around.redirected_to, full))

    def _call(self, name: str, outcomes: Outcomes) -> Outcomes:
        with self._where(repeated=True):
            after = self._compound(self._functions[name], without_variables(outcomes))
        # We do not track which of the function's variables were local.
        return without_variables(landed(after, "return"))

    def _compound(self, node: Node, outcomes: Outcomes) -> Outcomes:
        """Follow anything but a simple command."""
        match node.type:
            case "subshell":
                return left_subshell(self._block(node.children, entered_subshell(outcomes)))
            case "compound_statement" if _is_group(node):
                return self._block(node.children, outcomes)
            case "if_statement":
                return self._if(node.children, outcomes)
            case "case_statement":
                return self._case(node, outcomes)
            case "for_statement":
                return self._for(node, outcomes)
            case "while_statement" | "c_style_for_statement":
                return self._loop(node, outcomes)
            case "function_definition":
                name, body = node.child_by_field_name("name"), node.child_by_field_name("body")
                if body is None or node.parent is None or node.parent.type != "program":
                    raise UnsupportedShell
                self._functions[text_of(name)] = body
                return with_status(outcomes, True)
        return self._builtin(node, outcomes)

    def _builtin(self, node: Node, outcomes: Outcomes) -> Outcomes:
        """Follow an assignment, a test or arithmetic."""
        match node.type:
            case "variable_assignment":
                return self._assign(node, outcomes)
            case "variable_assignments" | "declaration_command":
                for child in node.named_children:
                    if child.type == "variable_assignment":
                        outcomes = self._assign(child, outcomes)
                is_declaration = node.type == "declaration_command"
                return with_status(outcomes, True if is_declaration else None)
            case "unset_command":
                return with_status(without_variables(outcomes), True)
            case "test_command":
                return with_status(self._substitutions(node, outcomes, surely=False), None)
            case "compound_statement":  # It is arithmetic, in double parentheses.
                after = self._substitutions(node, outcomes, surely=False)
                return with_status(without_variables(after), None)
        raise UnsupportedShell

    def _if(self, nodes: Sequence[Node], outcomes: Outcomes) -> Outcomes:
        """Follow the parts of an `if`, from its keyword or from an `elif` on."""
        then = [node.type for node in nodes].index("then")
        clauses = [node for node in nodes if node.type in ("elif_clause", "else_clause")]
        with self._where(tested=True):
            held, others = going_on(self._block(nodes[:then], outcomes), ok=True)
        failed, others = going_on(others)
        others += self._block([node for node in nodes[then:] if node not in clauses], held)
        if not clauses:
            return others + with_status(failed, True)
        if clauses[0].type == "else_clause":
            return others + self._block(clauses[0].children, failed)
        return others + self._if([*clauses[0].children, *clauses[1:]], failed)

    def _case(self, node: Node, outcomes: Outcomes) -> Outcomes:
        if ";&" in text_of(node):
            raise UnsupportedShell
        for value in node.children_by_field_name("value"):
            outcomes = self._substitutions(value, outcomes)
        after = with_status(outcomes, True)
        for item in node.named_children:
            if item.type == "case_item":
                patterns = item.children_by_field_name("value")
                after += self._block(
                    [one for one in item.children if one not in patterns], outcomes
                )
        return after

    def _for(self, node: Node, outcomes: Outcomes) -> Outcomes:
        listed = node.children_by_field_name("value")
        values = self._words(listed, outcomes)
        for value_node in listed:
            outcomes = self._substitutions(value_node, outcomes)
        if not 0 < len(values) <= _MOST_ROUNDS or any(map(is_pattern, values)):
            return self._loop(node, outcomes, values[0] if len(values) == 1 else UNKNOWN)
        for value in values:
            reaching, others = going_on(outcomes)
            outcomes = others + self._round(node, reaching, value)
        return landed(outcomes, "break")

    def _loop(self, node: Node, outcomes: Outcomes, value: str = UNKNOWN) -> Outcomes:
        """Follow a loop that makes an unknown number of rounds, as one round that may be any."""
        first, text = len(self.reached), text_of(node)
        if re.search(r"\bset +[-+]", text):
            raise UnsupportedShell
        outcomes = without_variables(outcomes)
        if re.search(r"\b(?:cd|pushd|popd)\b", text):
            outcomes = merged(
                with_scope([one], one.state.scope._replace(folder=ANYTHING))[0] for one in outcomes
            )
        reaching = others = outcomes
        if node.type == "while_statement":
            with self._where(tested=True, repeated=True):
                tested = self._block(node.children_by_field_name("condition"), outcomes)
            reaching, others = going_on(tested, ok=node.children[0].type == "while")
        after = self._round(node, reaching, value)
        ended, jumped = going_on(landed(others + after, "break"))
        return self._after_repeats(jumped + with_status(without_variables(ended), None), first)

    def _round(self, loop: Node, outcomes: Outcomes, value: str) -> Outcomes:
        if variable := loop.child_by_field_name("variable"):
            outcomes = _with_variable(outcomes, text_of(variable), value)
        body = loop.child_by_field_name("body")
        with self._where(repeated=True):
            return landed(self._block(body.children if body else [], outcomes), "continue")

    def _assign(self, node: Node, outcomes: Outcomes) -> Outcomes:
        value = " ".join(self._words(node.children_by_field_name("value"), outcomes))
        is_plain = node.children[1].type == "=" and len(value) <= LONGEST_PATH
        value = value.replace(STATUS, UNKNOWN) if is_plain else UNKNOWN
        # An assignment has the status of its last substitution.
        after = self._substitutions(node, with_status(outcomes, True), keep_status=True)
        return _with_variable(after, text_of(node.children[0]), value)

    def _words(self, nodes: Sequence[Node], outcomes: Outcomes) -> list[str]:
        expanded: list[str] = []
        for node in nodes:
            expanded += words(node, lambda part: self._value(part, outcomes))
        return expanded

    def _value(self, node: Node, outcomes: Outcomes) -> str:
        """Return the value of a variable or a substitution, if all outcomes agree on one."""
        text, folder = text_of(node).strip(), folder_of(outcomes)
        if text in ("$PWD", "${PWD}", "$(pwd)") and not is_pattern(folder):
            return posixpath.join(self._workspace.root, folder)
        if text == "$(git rev-parse --show-toplevel)":
            return self._workspace.root
        if text == "$?":
            return STATUS
        name = text.strip("${}")
        default = self._workspace.home if name == "HOME" else UNKNOWN
        values = {dict(one.state.scope.variables).get(name, default) for one in outcomes}
        return values.pop() if len(values) == 1 else UNKNOWN

    def _substitutions(
        self, node: Node, outcomes: Outcomes, *, surely: bool = True, keep_status: bool = False
    ) -> Outcomes:
        """Follow each `$(...)` and `<(...)` within the node, outside its redirects."""
        if not re.search(rb"[$<>]\(|`", node.text or b""):
            return outcomes
        if not node.type.endswith("_substitution"):
            # In `${name:-$(...)}` the command runs only if the variable is empty.
            surely = surely and node.type != "expansion"
            for child in node.named_children:
                if not child.type.endswith("_redirect"):
                    outcomes = self._substitutions(
                        child, outcomes, surely=surely, keep_status=keep_status
                    )
            return outcomes
        reaching, others = going_on(outcomes)
        inner = entered_subshell(reaching)
        if node.type == "command_substitution":
            inner = self._command(["set", "+e"], inner)
        statements = [child for child in node.children if child.type != "file_redirect"]
        with self._where(output_hidden=True, redirected_to=()):
            after = left_subshell(self._block(statements, inner))
        after = after if surely else after + reaching
        is_exact = keep_status and node.type == "command_substitution"
        return others + (after if is_exact else with_status(after, None))


def _is_group(node: Node) -> bool:
    return node.type in (*_GROUPS, "case_statement") and node.children[0].type != "(("


def _with_variable(outcomes: Outcomes, name: str, value: str) -> Outcomes:
    result = []
    for outcome in outcomes:
        scope = outcome.state.scope
        variables = frozenset((dict(scope.variables) | {name: value}).items())
        result += with_scope([outcome], scope._replace(variables=variables))
    return merged(result)
