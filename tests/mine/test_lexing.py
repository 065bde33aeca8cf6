import pytest

from headwater_gate.workspace.lexing import lex


@pytest.mark.parametrize(
    ("path", "code", "texts"),
    [
        ("a.py", '''"""note"""\nx = (f"a {y['k']} " "# b")  # it's a note''', ["a {y['k']} # b"]),
        ("a.go", 'package a\nvar x, y = \'"\', `a\\n` + "b" // note', ["a\\nb"]),
        ("a.rs", """fn f<'a>() { g(r#"a "b" c"#, "") } /* a /* b */ note */""", ['a "b" c', ""]),
        ("a.ts", "let x: string = f(/it's/g, a / b / c, `u://${y}`) // note", ["it's", "u://${y}"]),
        ("a.c", 'puts("a"); /* note "b" */', ["a"]),
    ],
)
def test_strings_are_found_and_comments_removed(path, code, texts):
    lexed = lex(path, code)
    assert lexed.texts == texts
    assert "note" not in lexed.code
