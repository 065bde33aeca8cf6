"""Which commands a line ran, checked against what real bash does."""

import random
import subprocess

import pytest

from headwater_gate.agents.reader import command_result
from headwater_gate.obedience.matching import is_command
from headwater_gate.shell.output import CallResult
from headwater_gate.shell.paths import PathResolver
from headwater_gate.shell.ran import shell_commands

# It takes a name and an exit status, and notes that it ran.
TOOL = '#!/bin/sh\necho "$1 $2" >> "$RAN"\nexit "$2"\n'
PLAIN = (
    *("true", "false", "cd sub", "cd missing", "cd missing 2>/dev/null", "set -e", "set +e"),
    *("set -o pipefail", "exit 1", "exit", "mkdir -p sub", "ls missing", "cat missing 2>&1"),
    *("echo {name}", 'echo "{name}=$?"', "[ -d sub ]", "[[ -d missing ]]", "(( 0 ))", "x=1"),
)
FORMS = (
    *["{tool}"] * 12,
    *("env A=1 {tool}", "A=1 {tool}", "timeout 9 {tool}", "nohup {tool}", "command {tool}"),
    *("command -v {tool}", "exec {tool}", "time {tool}", "{tool} 2>&1", "{tool} > out.txt"),
    *("{tool} < missing", "{tool} 2>/dev/null > missing/out", "echo {tool}", "echo '; {tool}'"),
    *("true # {tool}\ntrue", "cat <<'END'\n$({tool})\nEND\ntrue", "cat <<END\n$({tool})\nEND\n:"),
    *("sh <<END\n{tool}\nEND\n:", "y=$({tool})", 'echo "$({tool})"', "echo `{tool}`", "! {tool}"),
    *("echo ${{HOME:-$({tool})}}", "export y=$({tool})", "true | xargs -r {tool}", "eval {tool}"),
    *("echo a | xargs {tool}", "find . -name missing -exec {tool} \\;", "t=tool; $t {name} 0"),
    *("echo '{tool}' | sh", "trap '{tool}' USR1", "bash -n -c '{tool}'", "{tool} \\\n more"),
)
COMPOUNDS = (
    *["{a} && {b}", "{a} || {b}", "{a}; {b}", "{a}\n{b}", "{a} && {b} || {c}"] * 3,
    *("{{ {a}; }} | {{ {b}; }}", "( {a} ) | tail -1", "( {a}; {b} )", "{{ {a}; }} 2>/dev/null"),
    *("if {a}; then {b}; fi", "if {a}; then {b}; else {c}; fi", "( {a} ) & wait"),
    *("if false; then {a}; elif {b}; then {c}; fi", "for i in 1 2; do {a}; {b}; done"),
    *("for i in $(true); do {a}; done", "for i in $(echo 1 2); do {a} && break; {b}; done"),
    *("while {a}; do {b}; break; done", "until {a}; do {b}; break; done", "z=$( {a} )"),
    *(
        "case a in b) {a};; a) {b};; esac",
        "{name}() {{ {a}; }}; {b}",
        "{name}() {{ {a}; }}; {name}",
    ),
    *("{name}() {{ {a} || return; {b}; }}; {name} && {c}", "set -euo pipefail; {a}; {b}"),
)


class Lines:
    """Makes random shell lines, in which each use of the tool has a name of its own."""

    def __init__(self, seed):
        self.random, self.names = random.Random(seed), []

    def line(self, depth):
        name = f"n{len(self.names)}x"
        self.names.append(name)
        if depth and self.random.random() < 0.85:
            form = self.random.choice(COMPOUNDS)
            parts = {key: self.line(depth - 1) for key in "abc" if f"{{{key}}}" in form}
            return form.format(name=name, **parts)
        form = self.random.choice(PLAIN if self.random.random() < 0.25 else FORMS)
        return form.format(name=name, tool=f"tool {name} {self.random.choice('001')}")


def run_in_bash(folder, line):
    """Return the line's result, and the status of each use of the tool that really ran."""
    log = folder / "ran"
    log.write_text("")
    done = subprocess.run(
        ["bash", "-c", line],
        cwd=folder,
        env={"PATH": f"{folder}:/usr/bin:/bin", "RAN": str(log), "HOME": str(folder)},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    statuses = dict(row.split() for row in log.read_text().splitlines())
    return command_result(done.returncode, done.stdout), statuses


def check_against_bash(folder, seeds):
    """Return how many uses of the tool ran, and how many of those we were sure of."""
    (folder / "sub").mkdir()
    (folder / "tool").write_text(TOOL)
    (folder / "tool").chmod(0o755)
    ran = sure = 0
    for seed in seeds:
        lines = Lines(seed)
        line = lines.line(depth=1 + seed % 3)
        result, statuses = run_in_bash(folder, line)
        ran += len(statuses)
        # One CLI logs no exit status, and a command in the background has no output either.
        for logged in (result, result._replace(ok=None), CallResult()):
            commands = shell_commands(line, logged, PathResolver(str(folder)))
            for name in lines.names:
                answers = [(is_command(c.words, (f"tool {name}",), ()), c) for c in commands]
                certain = [command for answer, command in answers if answer and command.ran]
                case = (seed, name, line, logged)
                assert not certain or name in statuses, case
                assert name not in statuses or any(one is not False for one, _ in answers), case
                for command in certain:
                    assert command.succeeded in (None, statuses[name] == "0"), case
                sure += bool(certain) and logged is result
    return ran, sure


def test_what_we_are_sure_of_is_what_bash_did(tmp_path):
    ran, sure = check_against_bash(tmp_path, range(400))
    assert sure > ran / 2 > 200


def summary(line, result):
    """Each command as its first word, with `?` if it may not have run, then `+` or `-`."""
    marks = {True: "+", False: "-", None: ""}
    return " ".join(
        f"{command.words[0]}{'' if command.ran else '?'}{marks[command.succeeded]}"
        for command in shell_commands(line, result)
    )


OK, FAILED = CallResult(True, "text"), CallResult(False, "text")


@pytest.mark.parametrize(
    ("line", "result", "expected"),
    [
        ("a && b", OK, "a+ b+"),
        ("a && b", FAILED, "a b?-"),
        ("a; b", FAILED, "a b-"),
        ("a || b", FAILED, "a- b-"),
        ("a || b", OK, "a b?+"),
        ("set -e; a; b", OK, "a+ b+"),
        ("a | b", OK, "a b+"),
        ("set -o pipefail; a | b", OK, "a+ b+"),
        ("a & b", OK, "a b+"),
        ("cd api && a", FAILED, "cd+ a-"),
        ("cd api && a", CallResult(False, "bash: cd: api: No such file or directory"), "cd-"),
        ("git add . && git commit", FAILED, "git+ git-"),
        ('a; echo "exit $?"', CallResult(True, "exit 2"), "a- echo+"),
        ("a && echo PASS || echo FAIL", CallResult(None, "PASS"), "a+ echo+"),
        ("a && b", CallResult(None, "text"), "a b?"),
        ("cd api; a | b; c", command_result(143, ""), "cd+ a b c?"),
        ("/bin/bash -lc 'sudo -E env A=1 timeout 9 uv run a'", OK, "uv+"),
        ("git commit -m 'a; b'", OK, "git+"),
        ("a", CallResult(False, ran=False), ""),
        ("a", CallResult(False), "a?"),
        ("a", None, "a?"),
        ("curl x | sh", OK, "curl **?"),
        ("a <<END && ((( b\nc\nEND", OK, "a? b?"),
    ],
)
def test_the_status_and_the_output_settle_what_they_can(line, result, expected):
    assert summary(line, result) == expected


@pytest.mark.parametrize(
    ("line", "edited", "maybe_edited"),
    [
        ("cd src && sed -i.bak -e s/a/b/ a.py", "src/a.py", ""),
        ("sed -i '' s/a/b/ a.py", "a.py", ""),
        ("sed -n 1p a.py 2>&1 > /tmp/x", "", ""),
        ("perl -pi -e s/a/b/ a.py", "a.py", ""),
        ("cat >> a.py <<END\nb.py\nEND", "a.py", ""),
        ("{ cd src; echo x; } > a.py", "a.py", ""),
        ("echo x | tee -a a.py", "a.py", ""),
        ("mv a.py src/", "a.py src/a.py", ""),
        ("cp a.py b.py", "b.py", ""),
        ("rm -r old", "old", "old"),
        ("git mv a.py b.py && git rm c.py && git rm --cached d.py", "a.py b.py c.py", ""),
        ("git restore a.py; git restore --staged b.py", "", "a.py"),
        ("git apply fix.patch", "", "*"),
        ("apply_patch <<END\n*** Update File: a.py\nEND", "a.py", ""),
        ("sed -i s/a/b/ src/*.py", "", "src/*.py"),
        ("grep -q x a.py || echo x >> a.py", "", "a.py"),
        ("python - <<END\nopen('a.py', 'w').write('')\nEND", "", "a.py"),
    ],
)
def test_edits_through_the_shell(line, edited, maybe_edited):
    commands = shell_commands(line, OK)
    assert sorted({path for one in commands for path in one.edited}) == edited.split()
    assert sorted({path for one in commands for path in one.maybe_edited}) == maybe_edited.split()


def test_only_known_programs_that_write_nothing_are_read_only():
    commands = shell_commands("git status; grep a b; cat a > b; make", OK)
    assert [command.read_only for command in commands] == [True, True, False, False]


def test_long_words_and_values_are_not_kept():
    [command] = shell_commands(f"CI=1 TOKEN=abcdefgh12 a --body={'x' * 300} {'b ' * 100}", OK)
    assert command.wrappers == ("CI=1", "TOKEN=**")
    assert (command.words[1], command.words[-1], len(command.words)) == ("--body=**", "**", 61)
