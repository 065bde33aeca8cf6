import pytest

from headwater_gate.base.git import Repo
from headwater_gate.models.rules import Rule
from headwater_gate.observe.observer import observe
from tests.support.claude_conversations import ClaudeConversation
from tests.support.saved_logs import FILES


class Developer:
    """A clone of the small shop, and a home folder for saved conversations."""

    def __init__(self, project, home):
        self.project, self.home = project, home
        home.mkdir()

    def conversation(self, name="one", *, day="2030-01-10", folder=None, branch="main"):
        return ClaudeConversation(self.home, name, folder or self.project.root, day, branch)

    def observe(self, rules, environ=None, **options):
        parsed = {name: Rule.model_validate({"version": 1, **keys}) for name, keys in rules.items()}
        environ = {"HOME": str(self.home), **(environ or {})}
        return observe(Repo.find(self.project.root), environ, rules=parsed, **options)

    def results(self, rule, **options):
        """The results of one rule, in order, over all conversations."""
        findings = self.observe({"rule": rule}, **options)
        assert not findings.skipped
        return [one.result.obedience for one in findings.rules[0].observed]


@pytest.fixture
def developer(project, tmp_path):
    project.commit(FILES)
    return Developer(project, tmp_path / "home")
