import pytest

from headwater_gate.agents.answer import as_answer
from headwater_gate.models.transcript import Answer


@pytest.mark.parametrize(
    "text",
    [
        "a.py\nsrc/b.py",
        "\r\na.py\r\n\r\nsrc/b.py\r\n",
        "- `a.py`\n- `src/b.py`",
        "1. **a.py**\n2. **`src/b.py`**",
        "```text\n./a.py\n/workspace/src/b.py\na.py\n```",
        "a.py, src/b.py.",
        '["a.py", "src/b.py"]',
        "* [a.py](/workspace/a.py:12)\n* src/b.py:3-9",
    ],
)
def test_a_list_of_paths_in_the_usual_dress(text):
    answer = as_answer(text, "/workspace")
    assert (answer.paths, answer.prose) == (("a.py", "src/b.py"), False)


def test_hundreds_of_paths_and_awkward_names():
    names = [f"src/module_{n:03}.py" for n in range(900)]
    assert as_answer("\n".join(names), "/w") == Answer(paths=tuple(names))
    awkward = as_answer("Makefile\n`my docs/é.md`\napp/[id]/(x)/page.tsx\n.gitignore", "/w")
    assert awkward.paths == (".gitignore", "Makefile", "app/[id]/(x)/page.tsx", "my docs/é.md")


@pytest.mark.parametrize("text", ["yes", " yes\n", "```\nyes\n```"])
def test_one_short_line(text):
    assert as_answer(text, "/w") == Answer(line="yes")


def test_one_path_is_both_a_line_and_a_list():
    assert as_answer("src/a.py", "/w") == Answer(line="src/a.py", paths=("src/a.py",))
    assert as_answer("It is src/a.py", "/w").paths is None


@pytest.mark.parametrize(
    "text",
    [
        "Yes.\nBecause.",
        "word " * 30,
        "The files are:\na.py",
        "a.py\nand maybe b.py",
        "a.py\n" * 10**5,
    ],
    ids=lambda text: text[:20],
)
def test_nothing_is_kept_of_prose(text):
    assert as_answer(text, "/w") == Answer(prose=True)


def test_no_message_is_observed_and_empty():
    assert as_answer(" \n", "/w") == Answer()
