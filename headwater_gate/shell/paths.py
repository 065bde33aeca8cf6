"""Paths as agents write them, and as transcripts keep them."""

import posixpath
import re

SANDBOX_WORKSPACE = "/workspace"
ANYTHING = "*"
UNKNOWN = "**"
"""In a word: text that we cannot tell, which may also lead out of the current folder."""

_DRIVE = re.compile(r"([A-Za-z]):[\\/]")
_HOME = re.compile(r"/(?:home|Users)/[^/]+|/root")
_FILE_NAME = re.compile(r".*[^/.]\.[A-Za-z*]\w{0,7}|(?:.*/)?(?:[A-Z][a-z]+file|[A-Z]{4,15})")
_HIDDEN_NAME = re.compile(r"(?:[\w./-]{0,200}/)?\.[a-z][\w-]{1,30}")
_TOKEN = re.compile(r"[\w@+.~/*?-]+")
LONGEST_PATH = 300


def is_pattern(path: str) -> bool:
    return "*" in path or "?" in path


def looks_like_file(path: str) -> bool:
    return len(path) <= LONGEST_PATH and bool(_FILE_NAME.fullmatch(path))


def names_file(word: str) -> bool:
    """Say whether a word is a path and not prose. `.env` is, although it may be a folder."""
    return looks_like_file(word) or bool(_HIDDEN_NAME.fullmatch(word))


def _posix(path: str) -> str:
    drive = _DRIVE.match(path)
    return f"/{drive[1].lower()}/" + path[drive.end() :].replace("\\", "/") if drive else path


class PathResolver:
    """Turns the paths in a log into the paths that a transcript keeps."""

    def __init__(self, root: str) -> None:
        self.root = posixpath.normpath(_posix(root))
        home = _HOME.match(self.root)
        self.home = home[0] if home else "/home/agent"

    def name(self, path: str, folder: str = ".") -> str:
        """Return the path relative to the workspace, or absolute if it is outside.

        `*` stands for any part that is unknown.
        """
        path = _posix(path)
        if path == "~" or path.startswith("~/"):
            path = self.home + path[1:]
        joined = path if path.startswith(UNKNOWN) else posixpath.join(folder, path)
        if joined.startswith(ANYTHING):
            # An unknown folder may be the root itself, or lie any number of levels below it.
            return ANYTHING + re.sub(r"^(?:\*+/?|\.\.?(?:/|$))*", "", posixpath.normpath(joined))
        full = re.sub(r"\*\*+/?", "*", posixpath.normpath(posixpath.join(self.root, joined)))
        return "." if full == self.root else full.removeprefix(self.root.rstrip("/") + "/")

    def scope(self, name: str) -> str:
        """Return the whole workspace for a folder above it, and any other name unchanged."""
        if name.startswith("/") and "*" in name:
            return ANYTHING if self.root.startswith(name.partition("*")[0]) else name
        return "." if self.root.startswith(name.rstrip("/") + "/") else name

    def mentioned(self, text: str, folder: str = ".") -> set[str]:
        """Return the files that an argument or a piece of code names."""
        if _TOKEN.fullmatch(text):
            is_path = names_file(text) or ("/" in text and is_pattern(text))
            return {self.name(text, folder)} if is_path else set()
        found = set()
        for token in _TOKEN.finditer(text):
            word = token[0]
            if not names_file(word) or word.startswith("//"):
                continue
            if "/" in word or ("." in word and _ends_string(text, token.end())):
                # Code builds paths from parts, so the name may be only the end of one.
                ending = re.sub(r"^(?:\.\./|\*)*", "", self.name(word).lstrip("/"))
                found.add(ANYTHING + ending)
        return found


def _ends_string(text: str, position: int) -> bool:
    return text[position : position + 1] in ("", "'", '"', "`")
