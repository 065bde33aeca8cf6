from headwater_gate.base.git import Repo


def test_what_a_repo_remembers_never_goes_stale(project):
    first = project.commit({"a": ""})
    repo = Repo.find(project.root)
    assert repo.commit("HEAD") == first
    assert repo.commit("later") is None
    assert repo.entries("HEAD").keys() == repo.entries(first).keys() == {"a"}
    repo.entries(first).clear()

    second = project.commit({"b": ""})
    project.git("tag", "later")
    assert repo.commit("HEAD") == repo.commit("later") == second
    assert repo.entries("HEAD").keys() == {"a", "b"}
    assert repo.entries(second, "b").keys() == {"b"}
    assert repo.entries(first).keys() == {"a"}
