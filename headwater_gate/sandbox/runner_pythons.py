"""The Pythons that a GitHub Actions runner keeps in its tool cache, where PATH does not lead."""

import os
import platform
import re
import sys
from pathlib import Path

# These builds look for their libpython below this folder, wherever they are unpacked.
_BUILT_FOR = Path("/opt/hostedtoolcache")
_ARCHITECTURES = {"x86_64": "x64", "aarch64": "arm64"}


def runner_pythons() -> list[Path]:
    """List one installation for each minor version: the one that runs us, or else the newest."""
    if not (cache := _tool_cache()):
        return []
    architecture = _ARCHITECTURES.get(platform.machine(), platform.machine())
    releases = {}
    for prefix in cache.glob(f"Python/3.*/{architecture}"):
        if version := re.fullmatch(r"3\.(\d+)\.(\d+)", prefix.parent.name):
            is_ours = prefix == Path(sys.base_prefix).resolve()
            releases[int(version[1]), is_ours, int(version[2])] = prefix
    best_of_each_minor = {minor: prefix for (minor, _, _), prefix in sorted(releases.items())}
    return list(best_of_each_minor.values())


def library_variables() -> dict[str, str]:
    """Return the variables that let those Pythons start from a cache in an unusual place."""
    folders = [str(prefix / "lib") for prefix in runner_pythons()]
    if not folders or _tool_cache() == _BUILT_FOR:
        return {}
    return {"LD_LIBRARY_PATH": os.pathsep.join(folders)}


def is_in_tool_cache(path: Path) -> bool:
    cache = _tool_cache()
    return cache is not None and path.resolve().is_relative_to(cache / "Python")


def _tool_cache() -> Path | None:
    # actions/setup-python prefers the first of these.
    folder = os.environ.get("AGENT_TOOLSDIRECTORY") or os.environ.get("RUNNER_TOOL_CACHE")
    return Path(folder).resolve() if folder else None
