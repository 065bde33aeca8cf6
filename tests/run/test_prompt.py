import pytest

from headwater_gate.run.prompt import prompt_for


@pytest.mark.parametrize(
    ("hosts", "said"),
    [
        (None, ""),
        ((), " Commands have no network access, so they cannot download packages."),
        (
            ("a.example", "b.example"),
            " Commands have no network access, except to a.example, b.example.",
        ),
    ],
)
def test_the_prompt_says_only_what_is_true_of_the_network(hosts, said):
    assert (
        prompt_for("", "Fix it.\n", hosts)
        == f"Fix it.\n\nNobody is here to answer questions.{said}\n"
    )
