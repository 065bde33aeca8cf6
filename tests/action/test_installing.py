"""What the Action installs and fetches before it can work."""

import sys
import tomllib
from types import SimpleNamespace

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from headwater_gate.action.checkout import complete_checkout
from headwater_gate.action.install_agents import install_cloud_libraries
from headwater_gate.base.errors import CannotJudge
from headwater_gate.base.git import Repo
from headwater_gate.models.config import AgentSettings
from tests.support.act import ROOT
from tests.support.repos import Project
from tests.support.tools import need


def locked_versions(lock="requirements.txt"):
    lines = (ROOT / "action" / lock).read_text().splitlines()
    # An index URL or any other option would not parse as a requirement.
    pins = [Requirement(line) for line in lines if not line.startswith("#")]
    assert all(str(pin.specifier).startswith("==") for pin in pins)
    return {pin.name: str(pin.specifier).removeprefix("==") for pin in pins}


def test_the_lock_agrees_with_pyproject():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())
    locked = locked_versions()
    for text in project["project"]["dependencies"] + project["build-system"]["requires"]:
        wanted = Requirement(text)
        pinned = locked.get(canonicalize_name(wanted.name))
        assert pinned and pinned in wanted.specifier, f"{text}: run action/lock.sh"


def test_the_locks_name_no_registry():
    assert "://" not in "".join(lock.read_text() for lock in ROOT.glob("action/requirements*"))


@pytest.mark.parametrize("cloud", ["bedrock", "vertex"])
def test_a_clouds_lock_holds_its_extra_and_changes_nothing_that_is_installed(cloud):
    extras = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"][
        "optional-dependencies"
    ]
    locked = locked_versions(f"requirements-{cloud}.txt")
    assert not locked.keys() & locked_versions().keys()
    for wanted in map(Requirement, extras[cloud]):
        assert locked[wanted.name] in wanted.specifier, "run action/lock.sh"


def test_only_a_missing_library_that_the_plan_needs_is_installed(tmp_path, monkeypatch):
    python = tmp_path / "python"
    python.write_text('#!/bin/sh\necho "$@" >&2\nexit 1\n')
    python.chmod(0o755)
    monkeypatch.setattr(sys, "executable", str(python))
    monkeypatch.setenv("GITHUB_ACTION_PATH", str(ROOT))
    monkeypatch.setitem(sys.modules, "botocore", None)
    agents = {"noop": None, "google": AgentSettings(kind="claude", provider="vertex")}
    install_cloud_libraries(SimpleNamespace(agents=agents))
    agents["aws"] = AgentSettings(kind="claude", provider="bedrock")
    with pytest.raises(CannotJudge, match=r"-I -m pip install .*/requirements-bedrock\.txt"):
        install_cloud_libraries(SimpleNamespace(agents=agents))


def test_a_submodule_is_fetched_at_every_commit_and_an_unreachable_one_stops_nothing(
    project, tmp_path, monkeypatch
):
    monkeypatch.setenv("GIT_ALLOW_PROTOCOL", "file")
    library, gone = Project(tmp_path / "library"), Project(tmp_path / "gone")
    old = library.commit({"data.txt": "old\n"})
    library.commit({"data.txt": "new\n"})
    gone.commit({"data.txt": "private\n"})
    for name, module in (("a-gone", gone), ("library", library)):
        project.git("submodule", "add", "-q", module.root.as_uri(), name)
    project.git("commit", "-qm", "Add submodules")
    gone.root.rename(tmp_path / "elsewhere")
    clone = tmp_path / "clone"
    project.git("clone", "-q", ".", str(clone))
    complete_checkout(Repo.find(clone), [])
    assert (clone / "library/data.txt").read_text() == "new\n"
    assert Repo.find(clone / "library").commit(old)


def test_lfs_files_are_fetched_for_the_commits_that_probes_use(project, tmp_path):
    need("git-lfs")
    project.git("lfs", "install", "--local")
    attributes = {".gitattributes": "*.bin filter=lfs -text\n"}
    used = project.commit({**attributes, "data.bin": "of the probe"})
    project.commit({"data.bin": "of today"})
    clone = tmp_path / "clone"
    project.git("clone", "-q", "--no-checkout", project.root.as_uri(), str(clone))
    complete_checkout(Repo.find(clone), [used])
    objects = clone.glob(".git/lfs/objects/*/*/*")
    assert [path.read_text() for path in objects] == ["of the probe"]
