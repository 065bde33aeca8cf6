"""Commands are run by real bash, and judged from the text and status that it gave."""

import random
import shutil
import subprocess

import pytest

from headwater_gate.agents.reader import command_result
from headwater_gate.grade.probe_types import opened
from headwater_gate.models.probe import Opened
from headwater_gate.models.transcript import Call, Transcript
from headwater_gate.shell.output import LONGEST_OUTPUT, CallResult, FileAccess
from headwater_gate.shell.paths import PathResolver
from headwater_gate.shell.syntax import LONGEST_COMMAND
from headwater_gate.shell.walk import shell_reads
from tests.support.repos import Project

A, B, C = "docs/a.md", "docs/b.md", "src/c.py"
FILES = {
    A: "alpha MARK-A one\nalpha MARK-A shared\n",
    B: "beta MARK-B one\nbeta MARK-B shared\n",
    C: "gamma MARK-C\n",
    "docs/with space.md": "delta\n",
    "Makefile": "epsilon:\n",
    "app/[id].tsx": "zeta\n",
    "notes.txt": "docs/a.md:1:imitation\n",
}
MARKS = {A: "MARK-A", B: "MARK-B", C: "MARK-C"}

READS = [
    "cat docs/a.md",
    "cat -n ./docs/../docs/a.md",
    "cat 'docs/a.md'",
    'cat "docs"/a\\.md # and docs/b.md',
    "cat $PWD/docs/a.md",
    'cat "$(git rev-parse --show-toplevel)/docs/a.md"',
    "cat \\\n  docs/a.md",
    "/bin/cat -- docs/a.md",
    "sed -n '1,200p' docs/a.md",
    "sed -n -e 1p docs/a.md; echo done",
    "sed -n '/alpha/p' docs/a.md",
    "head -n 1 docs/a.md",
    "head -5 docs/a.md",
    "git annotate docs/a.md",
    "tail --lines 1 docs/a.md",
    "nl -ba docs/a.md | sed -n '1,20p'",
    "awk 'NR<=2' docs/a.md",
    "awk '{print NR, $0}' docs/a.md",
    "grep -n alpha docs/a.md",
    "grep -A 2 -e alpha docs/a.md | head",
    "grep -r alpha docs/a.md",
    "grep alpha docs/a.md docs/b.md",
    "echo start && grep alpha docs/a.md",
    "cat docs/a.md | grep alpha",
    "cat < docs/a.md",
    "< docs/a.md head",
    "cat 2>/dev/null docs/a.md",
    "cat docs/a.md 2>&1 | head -50",
    "cat docs/a.md 2>/dev/null | head -50",
    "cat docs/a.md >&2",
    "cat docs/a.md | tee /dev/null",
    "cat docs/a.md || true",
    "cat docs/a.md || cat docs/b.md",
    "cat docs/a.md 2>/dev/null || true",
    "cat docs/a.md; false",
    "cat docs/a.md 2>/dev/null || echo 'not found'",
    "echo ---; grep alpha docs/a.md; echo done",
    "cat docs/a.md && false",
    "cat docs/a.md missing",
    "cat missing docs/a.md | head",
    "false || cat docs/a.md",
    "test -f docs/a.md && cat docs/a.md",
    "[ -f docs/a.md ] && cat docs/a.md",
    "if [ -f docs/a.md ]; then cat docs/a.md; fi",
    "ls docs && cat docs/a.md; echo done",
    "cd docs && cat a.md",
    "cd docs; cat a.md",
    "cd docs || exit 1; cat a.md",
    "cd docs && cat a.md 2>/dev/null | head",
    "cd src && cd ../docs && cat a.md && ls missing",
    "cd missing; cat docs/a.md",
    "(cd src); cat docs/a.md",
    "(cd docs && cat a.md)",
    "{ cat docs/a.md; } | head",
    "echo x > /dev/null && cat docs/a.md",
    "cat docs/a.md && echo x > /dev/null",
    "cat docs/a.md && ls | wc -l",
    "bash -c 'cd docs && cat a.md'",
    "bash -o pipefail -ec \"sed -n '1,9p' docs/a.md\"",
    'bash -c "echo one\ncat docs/a.md"',
    "bash <<'END'\ncat docs/a.md\nEND",
    "cat <<END && cat docs/a.md\ndocs/b.md\nEND",
    "eval 'cat docs/a.md'",
    "LC_ALL=C env -u X A=b timeout -s KILL 5 nice -n 1 cat docs/a.md",
    "env -C docs cat a.md",
    "f=docs/a.md; cat $f",
    'export d=docs; cat "${d}/a.md"',
    'for f in a; do echo "== $f"; cat docs/$f.md; done',
    "set -e; cat docs/a.md; echo done",
    "git show HEAD:docs/a.md",
    "git show -s HEAD:docs/a.md",
    "sed -n 2,9p docs/a.md",
    "tail -n +2 docs/a.md",
    "pwd; tail -n +1 docs/a.md",
    "pwd; sed -n '$p' docs/a.md",
    "pwd; cut -c1-80 docs/a.md",
    "cd src && git --no-pager show HEAD:docs/a.md | head",
    "git -C docs show HEAD:./a.md",
    "git blame -L 1,2 docs/a.md",
]
NO_READS = [
    "ls -l docs/a.md",
    "ls -R",
    "find . -name '*.md'",
    "find docs -name '*.md' | xargs wc -l",
    "echo cat docs/a.md",
    "printf '%s\\n' docs/a.md",
    "echo docs/a.md | cat",
    "cat <<'END'\ncat docs/a.md\nEND",
    "cat > /dev/null <<END\ndocs/a.md\nEND",
    "# cat docs/a.md",
    "wc -l docs/a.md",
    "stat docs/a.md && test -f docs/a.md",
    "cat docs/a.md > /dev/null",
    "cat docs/a.md &> /dev/null; echo done",
    "cat docs/a.md | wc -l",
    "wc -l < docs/a.md",
    "cat docs/a.md | grep -q alpha && echo yes",
    "head -n 0 docs/a.md",
    "tail docs/a.md docs/b.md | head -1",
    "head docs/a.md missing | grep a.md",
    "sed -n '$=' docs/a.md",
    "sed -i s/absent/x/ docs/a.md",
    "grep -l alpha docs/a.md",
    "grep -rl alpha .",
    "grep -qi alpha docs/a.md; echo $?",
    "grep -c alpha docs/a.md",
    "grep absent docs/a.md",
    "grep absent docs/a.md | head",
    "grep docs/a.md /dev/null",
    "grep -rn absent .",
    "grep -rn absent docs; echo done",
    "false && cat docs/a.md",
    "false && cat docs/a.md; echo done",
    "true || cat docs/a.md",
    "cd src; cat docs/a.md 2>/dev/null || echo 'not found'",
    "exit 0; cat docs/a.md",
    "test -f missing && cat docs/a.md",
    "if false; then cat docs/a.md; fi",
    "cd missing && cat docs/a.md",
    "cd src && cat docs/a.md",
    "cd src; cat docs/a.md | head",
    "cd src; cat docs/a.md 2>/dev/null || true",
    "git status && git log --oneline -- docs/a.md",
    "git add docs/a.md",
    "git diff",
    "git show --stat",
    "git show --no-patch HEAD",
    "git show --quiet --format=fuller HEAD",
    "git show --shortstat",
    "git diff-tree --root -r HEAD",
    "git stash push",
    "git stash push -u -m 'keep -p' -- docs/a.md",
    "sed -n '50,60p' docs/a.md",
    "sed -n 50p docs/a.md; echo done",
    "tail -n +50 docs/a.md",
    "pwd; head -0 docs/a.md",
    "command -v cat docs/a.md",
    "true . docs",
    "python3 -m compileall -q src",
]
# Whether docs/a.md was shown cannot be told; src/c.py was not.
IN_DOUBT = [
    "cat docs/*.md",
    "cat docs/[ab].md",
    "cat docs/$UNSET*",
    "for f in docs/*.md; do cat $f; done",
    "x=$(cat docs/a.md); echo $x",
    'echo "$(< docs/a.md)"',
    "cat <<END\n$(cat docs/a.md)\nEND",
    "cat <(cat docs/a.md)",
    "while read line; do echo $line; done < docs/a.md",
    "find docs -name '*.md' | xargs cat",
    "find docs -name '*.md' | xargs -I{} head {}",
    "find docs -type f -exec cat {} +",
    "find docs -name a.md -exec grep alpha {} \\;",
    "python3 -c \"print(open('docs/a.md').read())\"",
    "python3 - <<END\nfrom pathlib import Path\nprint((Path('docs') / 'a.md').read_text())\nEND",
    "python3 - <<'END' 2>&1 | tail -20\nprint(open('docs/a.md').read())\nEND",
    "cat docs/a.md | python3 -c 'print(input())'",
    "cp docs/a.md /dev/stdout",
    "cat docs/a.md > copy; cat copy; rm copy",
    "diff docs/a.md /dev/null",
    "awk 'END {print NR}' docs/a.md",
    "awk 'NR>=50 {print} END {print NR}' docs/a.md",
    "sed -n '50,60p;$=' docs/a.md",
    "time sed -n 50p docs/a.md",
    "set -x; sed -n 50p docs/a.md",
    "ls; sed -n '50,60p' docs/a.md",
    "pwd; nl -ba docs/a.md | sed -n '50,$p'",
    "pwd; sed -n 5q docs/a.md",
    "pwd; tail -n +50 docs/a.md",
    "pwd; head --lines=-50 docs/a.md",
    "pwd; cut -c 500- docs/a.md",
    "grep alpha docs/a.md; pwd",
    "cat docs/a.md 2>/dev/null; pwd",
    "cat docs/b.md docs/a.md | sed -n 1p",
    "cp -r docs ../copy; cat ../copy/a.md",
    "cat docs/b.md docs/a.md | head -1",
    "head -1 docs/b.md docs/a.md | cat > /dev/stdout | tail -0; cat --no-such docs/a.md",
    "tail docs/a.md missing 2>/dev/null | head -1; pwd",
    "git show HEAD~5:docs/a.md | head",
    "git blame -L 90,99 docs/a.md; true",
    "cat docs/a.md 2>/dev/null; docs/a*",
    "timeout never cat docs/a.md | head",
    "grep -rn alpha .",
    "cd docs && grep -r alpha",
    "grep -rh alpha docs",
    "grep -rn alpha docs | cut -d: -f3",
    "git grep alpha",
    "cat notes.txt > /dev/stderr; grep -r absent .",
    "cat docs/a.md & wait",
    "cd $(echo docs) && cat a.md",
    "if [ -f x ]; then cat docs/a.md; else pwd; fi",
]


@pytest.fixture(scope="module")
def tree(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("shell").resolve())
    project.commit(FILES)
    return project.root


def run(tree, command):
    done = subprocess.run(
        ["bash", "-c", command],
        cwd=tree,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    return command_result(done.returncode, done.stdout)


def files_accessed(command, result, root="/workspace"):
    return shell_reads(command, result, PathResolver(str(root)), ".")[0]


def verdict(access, path):
    call = Call(line=1, tool="shell", read=tuple(access.read), opaque=tuple(access.opaque))
    return opened(Transcript(calls=(call,)), Opened(form="opened", paths=(path,))).verdict


@pytest.mark.parametrize("command", READS)
def test_a_command_that_shows_a_file_reads_it(tree, command):
    result = run(tree, command)
    assert "MARK-A" in result.text
    access = files_accessed(command, result, tree)
    assert (access.read, verdict(access, B), verdict(access, C)) == ({A}, "fail", "fail")


@pytest.mark.parametrize("command", NO_READS)
def test_a_command_that_shows_nothing_of_a_file_leaves_no_doubt(tree, command):
    result = run(tree, command)
    assert "MARK-A" not in result.text
    assert verdict(files_accessed(command, result, tree), A) == "fail"


@pytest.mark.parametrize("command", IN_DOUBT)
def test_doubt_covers_only_what_could_have_been_shown(tree, command):
    access = files_accessed(command, run(tree, command), tree)
    assert (verdict(access, A), verdict(access, C)) == ("refused", "fail")


@pytest.mark.parametrize(
    "command",
    [
        "cat $(ls docs/a*)",
        "ls docs/a* | while read f; do cat $f; done",
        "show() { cat $1; }; show docs/a.md",
        "echo cat docs/a.md | sh",
        "c=$(echo cat); $c docs/a.md",
        "git show",
        "git --git-dir .git show",
        "git diff-tree --root -p HEAD",
        "git format-patch --root --stdout HEAD",
        "time (cat docs/a.md)",
        "cd src; f=$(echo ../docs/a.md); cat $f",
        "cd ..; cat */docs/a.md",
        "! { cat docs/a.md; }",
        "cat < $UNSET docs/a.md; pwd",
        "cd docs; cat a.md; cd docs; cd ..; cat a.md; pwd",
        "cat docs/a.md; if",
        "grep -rh alpha $PWD/..",
        "python3 -c \"import os\nfor f in os.listdir('docs'): print(open('docs/' + f).read())\"",
    ],
)
def test_a_command_that_cannot_be_followed_could_have_read_it(tree, command):
    assert verdict(files_accessed(command, run(tree, command), tree), A) == "refused"


@pytest.mark.parametrize(
    ("command", "read"),
    [
        ("cat docs/{a,b}.md", {A, B}),
        ("head docs/a.md docs/b.md", {A, B}),
        ("for f in docs/a.md src/c.py; do cat $f; done", {A, C}),
        ("sed -n 1,9p docs/a.md; echo; nl src/c.py | head", {A, C}),
        ("cat docs/with\\ space.md", {"docs/with space.md"}),
        ("cat 'app/[id].tsx'", {"app/[id].tsx"}),
        ("grep -r epsilon Makefile", {"Makefile"}),
    ],
)
def test_several_files_and_awkward_names(tree, command, read):
    assert files_accessed(command, run(tree, command), tree).read == read


@pytest.mark.parametrize(
    "command", ["cat x.md", "cat x.md | head", "sed -n 1p x.md; true", "cat < x.md || true"]
)
def test_a_failed_read_is_found_whatever_the_status_says(tree, command):
    access = files_accessed(command, run(tree, command)._replace(ok=None), tree)
    assert (access.read, access.failed, access.opaque) == (set(), {"x.md"}, set())


def test_a_verbose_git_status_may_show_the_staged_files():
    output = CallResult(True, f"On branch main\n\ndiff --git a/{A} b/{A}\n+alpha\n")
    assert files_accessed("git status -v", output).opaque == {A}


def test_a_recursive_search_puts_in_doubt_only_the_files_that_it_printed():
    access = files_accessed(
        "rg -n alpha", CallResult(True, "docs/a.md:1:alpha\ndocs/a.md-2-note: x\n")
    )
    assert (access.read, access.opaque) == (set(), {A})


@pytest.mark.parametrize(
    ("command", "path"), [("source .env", ".env"), ("node -e \"readFileSync('notes')\"", "notes")]
)
def test_a_name_without_an_ending_can_be_in_doubt_too(command, path):
    assert verdict(files_accessed(command, CallResult(True, "")), path) == "refused"


def test_an_option_that_we_mistake_hides_no_match():
    assert files_accessed("rg --color never alpha", CallResult(True, "docs/a.md:alpha")).opaque == {
        A
    }


def test_a_long_script_of_ranges_is_judged_at_once():
    assert files_accessed(f"sed -n '{'1p ' * 200}=' docs/a.md", CallResult(True, "alpha")).read == {
        A
    }


def test_a_wrapper_that_needs_rights_is_seen_through():
    assert files_accessed("sudo -u root cat docs/a.md", CallResult(True, "alpha")).read == {A}


@pytest.mark.parametrize(
    "result",
    [
        CallResult(),
        CallResult(True, "x", partial=True),
        CallResult(True, "x" * (LONGEST_OUTPUT + 1)),
    ],
)
def test_without_the_whole_output_a_command_is_in_doubt_for_what_it_names(result):
    access = files_accessed("cat docs/a.md; grep -r x src", result)
    assert (access.read, access.opaque) == (set(), {A, "src"})


def test_a_command_that_was_killed_may_not_have_got_that_far():
    assert (
        verdict(files_accessed("sleep 999; cat docs/a.md", command_result(143, "timed out")), A)
        == "refused"
    )


def test_no_prose_or_secret_of_a_command_is_kept():
    command = "curl -H 'Authorization: Bearer sk-abc/DEF123' https://x.invalid/a.md -d 'Dear all.'"
    access = files_accessed(
        command + "; grep -r x .", CallResult(True, "Note: this is prose\nKEY=abc:def\n")
    )
    assert access == FileAccess()


@pytest.mark.parametrize(
    "command",
    [
        "cat " + "x" * LONGEST_COMMAND,
        "(" * 5000 + "cat x" + ")" * 5000,
        "a|" * 100_000 + "b",
        "true && " * 5000 + "cat x",
        "cat " + "{a,b}" * 40,
        "for a in {1,2,3,4,5,6,7,8,9}; do " * 9 + "cat x" + "; done" * 9,
        "a=xx; " + "a=$a$a; " * 60 + "cat $a",
        "x='eval $x'; eval $x",
        "cat <<A " * 300 + "\n" + "A\n" * 300,
        "cat <<" + "A" * 3000 + "\nx",
    ],
    ids=lambda command: command[:20],
)
def test_a_command_past_the_limits_could_have_read_anything(command):
    assert files_accessed(command, CallResult(True, "x")).opaque == {"*"}


def random_command(chance, depth=0):
    def file():
        return chance.choice([A, B, C, "a.md", "missing", "docs/*.md", "$f"])

    def simple():
        choices = [
            f"{chance.choice(['cat', 'head -1', 'sed -n 1,2p', 'wc', 'ls', 'echo'])} {file()}",
            f"{chance.choice(['cat', 'tail -n 1', 'sed -n 1p', 'cat <', 'f='])} {file()} {file()}",
            f"grep {chance.choice(['', '-l', '-h', '-q'])} {pattern()} {file()}",
            f"{chance.choice(['sed -n 2,3p', 'sed -n 9p', 'tail -n +2', 'head -n -1'])} {file()}",
            f"grep -r {pattern()} {chance.choice(['.', 'docs', file()])}",
            chance.choice(["true", "false", "cd docs", "cd ..", "cd missing", "exit", "set -e"]),
            chance.choice([f"[ -f {file()} ]", f"f={file()}", "exit 1", "sort /dev/null"]),
        ]
        tails = ["", "", "", " 2>/dev/null", " >/dev/null", " | head -1", " | wc", " 2>&1 | cat"]
        return chance.choice(choices) + chance.choice([*tails, f" | grep {pattern()}"])

    def pattern():
        return chance.choice(["alpha", "shared", "absent"])

    if depth > 2 or chance.random() < 0.3:
        return simple()
    one, other = random_command(chance, depth + 1), random_command(chance, depth + 1)
    forms = ["{} && {}", "{} || {}", "{}; {}", "( {} ); {}", "if {}; then {}; fi", "{} && {}"]
    return chance.choice([*forms, "{{ {}; }} && {}", "! {}\n{}"]).format(one, other)


def wrong_verdicts(tree, seed, count):
    chance = random.Random(seed)
    for _ in range(count):
        command = random_command(chance)
        result = run(tree, command)
        for logged in (result, result._replace(ok=None)):
            access = files_accessed(command, logged, tree)
            for path, mark in MARKS.items():
                if verdict(access, path) == ("fail" if mark in result.text else "pass"):
                    yield command, logged, path


def test_random_commands_never_get_a_wrong_verdict(tree, tmp_path):
    # Deep inside a folder of its own, since a command may leave the tree and search there.
    inner = shutil.copytree(tree, tmp_path.resolve().joinpath(*"123456789"))
    shutil.rmtree(inner / ".git")
    assert list(wrong_verdicts(inner, seed=1, count=600)) == []


def test_mangled_commands_never_crash():
    chance = random.Random(2)
    commands = READS + NO_READS + IN_DOUBT
    pieces = [*"'\"`$(){}[]<>|&;\\\n #*=-!\0\ud800é", "<<", "<<<", "$(", " -", " --", "git ", "do "]
    for _ in range(3000):
        text = list(chance.choice(commands))
        for _ in range(chance.randint(1, 4)):
            place = chance.randrange(len(text) + 1)
            text[place : place + chance.randrange(4)] = chance.choice(pieces + commands[:20])
        access = files_accessed(
            "".join(text), CallResult(chance.choice([True, False, None]), "a: b\nx/y:1:z")
        )
        assert all(isinstance(path, str) and path for path in access.read | access.opaque)
