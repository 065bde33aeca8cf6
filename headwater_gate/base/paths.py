"""Paths inside a repository, as text. Its top folder is `.`."""

import posixpath
from collections.abc import Iterable, Iterator


def join(*parts: str) -> str:
    return posixpath.normpath(posixpath.join(*parts))


def folder_of(path: str) -> str:
    return posixpath.dirname(path) or "."


def upwards(folder: str) -> Iterator[str]:
    """A folder and those above it, nearest first."""
    yield folder
    if folder != ".":
        yield from upwards(folder_of(folder))


def inside(path: str, folder: str) -> bool:
    return folder == "." or path.startswith(f"{folder}/")


def folders_of(paths: Iterable[str]) -> set[str]:
    folders: set[str] = set()
    for path in paths:
        while (path := posixpath.dirname(path)) and path not in folders:
            folders.add(path)
    return folders
