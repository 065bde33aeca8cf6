from headwater_gate.base.git import Repo
from headwater_gate.environments.commit_files import CommitFiles
from headwater_gate.models.config import TestSettings
from headwater_gate.verify.selection import data_readers


def test_readers_of_data_are_found_through_helpers_and_in_every_language(project):
    files = {
        "cases/a.sql": "",
        "tests/helpers.py": 'def case(name): return open(f"cases/{name}.sql")',
        "tests/test_sql.py": "from helpers import case",
        "tests/test_other.py": "",
        "go/sql_test.go": 'os.ReadFile("../cases/" + name + ".sql")',
    }
    tree = CommitFiles(Repo.find(project.root), project.commit(files))
    found = data_readers(tree, TestSettings(), ["cases/a.sql"])
    assert found == {"tests/helpers.py", "tests/test_sql.py", "go/sql_test.go"}
