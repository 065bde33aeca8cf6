import os

import pytest

from tests.support.repos import Project

# What plain `pytest` runs. These start no agent CLI, test runner, installer or browser.
FAST_FOLDERS = (
    "base",
    "compare",
    "draft",
    "gateway",
    "github",
    "grade",
    "obedience",
    "probe_files",
    "sections",
    "shell",
    "store",
)
OUTSIDE_PREFIXES = ("GIT_", "GITHUB_", "GH_", "ANTHROPIC_", "OPENAI_", "CLAUDE_CODE_USE_")
OUTSIDE_PREFIXES += ("AWS_", "GOOGLE_", "GCLOUD_", "CLOUD_ML_")


def pytest_addoption(parser):
    parser.addoption("--all", action="store_true", help="Run the slow tests too.")


def pytest_ignore_collect(collection_path, config):
    names_no_path = config.args_source == pytest.Config.ArgsSource.TESTPATHS
    is_package_folder = collection_path.parent == config.rootpath / "tests"
    if names_no_path and is_package_folder and not config.getoption("--all"):
        return collection_path.name not in FAST_FOLDERS
    return None


@pytest.fixture(scope="session", autouse=True)
def own_surroundings(tmp_path_factory):
    """No test sees the user's git settings, keys, cache or CI variables."""
    shared = tmp_path_factory.getbasetemp()
    if "PYTEST_XDIST_WORKER" in os.environ:
        shared = shared.parent
    with pytest.MonkeyPatch.context() as patch:
        for name in list(os.environ):
            from_outside = name.startswith(OUTSIDE_PREFIXES)
            if (from_outside and "SSL" not in name) or name.endswith(("_API_KEY", "_TOKEN")):
                patch.delenv(name)
        # Otherwise every command that a test starts would compile the whole package again.
        patch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)
        patch.setenv("XDG_CACHE_HOME", str(shared / "cache"))
        patch.setenv("GH_CONFIG_DIR", str(shared / "gh"))
        # The clouds' libraries must find no login in the home folder, and ask no metadata server.
        for name in (
            "AWS_CONFIG_FILE",
            "AWS_SHARED_CREDENTIALS_FILE",
            "BOTO_CONFIG",
            "CLOUDSDK_CONFIG",
        ):
            patch.setenv(name, str(shared / "no-cloud-login"))
        patch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        patch.setenv("NO_GCE_CHECK", "true")
        patch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
        patch.setenv("GIT_CONFIG_NOSYSTEM", "1")
        for role in ("AUTHOR", "COMMITTER"):
            patch.setenv(f"GIT_{role}_NAME", "Test")
            patch.setenv(f"GIT_{role}_EMAIL", "test@example.invalid")
        yield


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path / "project")
