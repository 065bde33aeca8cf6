"""Keep the Node packages that the real fix dropped, since another right fix may still use them.

Two installs cannot be merged. So the starting commit's lies whole in a folder of its own, and each
package that the real fix's install lacks is a link into it. Node follows the link, and finds that
package's dependencies there, in the releases that it was installed with.
"""

import json
import os
from collections.abc import Iterator
from pathlib import Path

from headwater_gate.base.paths import folder_of
from headwater_gate.environments.commit_files import CommitFiles, table

_SECTIONS = ("dependencies", "devDependencies", "optionalDependencies", "peerDependencies")
_EARLIER = ".starting-commit"


def dropped_packages(start: CommitFiles, real_fix: CommitFiles) -> list[tuple[str, str]]:
    """Each package that a manifest lists only before the real fix, with the manifest's folder."""
    return sorted(_listed(start) - _listed(real_fix))


def _listed(project: CommitFiles) -> set[tuple[str, str]]:
    listed = set()
    for path in project.matching(["package.json", "!node_modules/"]):
        for section in _SECTIONS:
            listed |= {(folder_of(path), name) for name in table(project.manifest(path), section)}
    return listed


def add_dropped(
    earlier: Path, folders: list[str], tree: Path, top: str, dropped: list[tuple[str, str]]
) -> None:
    """Move the install in `earlier` into the node_modules `top` of `tree`, and link to it."""
    (tree / top).mkdir(parents=True, exist_ok=True)
    kept = earlier.rename(tree / top / _EARLIER)
    for folder in folders:
        for name in _entries(kept / folder):
            source, place = kept / folder / name, tree / folder / name
            was_listed = (folder_of(folder), name) in dropped
            if was_listed and _version(place) not in (None, _version(source)):
                _move_under_dependants(tree / folder, name)
            if os.path.lexists(place):
                continue
            if source.exists():
                _link(place, source)
            else:
                # A link to a package of the workspace leads somewhere only from its old place.
                place.parent.mkdir(parents=True, exist_ok=True)
                place.symlink_to(source.readlink())


def _entries(modules: Path) -> Iterator[str]:
    """The packages and the commands in a node_modules folder."""
    for pattern in ("[!.@]*", "@*/*", ".bin/*"):
        yield from (path.relative_to(modules).as_posix() for path in modules.glob(pattern))


def _version(package: Path) -> object:
    try:
        return json.loads((package / "package.json").read_bytes())["version"]
    except (OSError, ValueError, LookupError):
        return None


def _move_under_dependants(modules: Path, name: str) -> None:
    """Free a package's place for the dropped release, and keep it reachable for its dependants."""
    aside = modules / ".displaced" / name
    aside.parent.mkdir(parents=True, exist_ok=True)
    (modules / name).rename(aside)
    for entry in list(_entries(modules)):
        package = modules / entry
        nested = package / "node_modules" / name
        if package.is_dir() and not package.is_symlink() and not os.path.lexists(nested):
            _link(nested, aside)


def _link(place: Path, target: Path) -> None:
    place.parent.mkdir(parents=True, exist_ok=True)
    place.symlink_to(os.path.relpath(target, place.parent))
