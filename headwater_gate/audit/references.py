"""Links, `@` imports and paths that lead nowhere. In doubt, a reference is taken to be sound."""

import posixpath
import re
from collections.abc import Iterator
from typing import NamedTuple

from headwater_gate.agents.imports import imports_in
from headwater_gate.audit.checkout import Checkout, join, parents
from headwater_gate.audit.markdown import Piece, is_markdown, linked_path, pieces
from headwater_gate.base.finding import Finding

_PATH = re.compile(r"(?:\./)?((?:[\w.@+-]+/)+(?:[\w.+-]*\w\.[a-z][a-z0-9]{0,5})?)(?::[\w:.-]+)?")
_STAND_IN = re.compile(
    r"(\b|_)(foo|bar|baz|my|your|some|new|example|name|path/to|x+|xyz|n{3,}|yyyy)(\b|_|(?-i:[A-Z]))",
    re.IGNORECASE,
)
# The text speaks of a file that need not exist: to be made, an example, gone, or elsewhere.
_HYPOTHETICAL = re.compile(
    r"\be\.g\b|\b(examples?|such as|like|for instance|say|if|optional\w*|(re)?creat\w+|new|add"
    r"|(re)?generat\w+|writ(e|es|ten)|sav(e|es|ed)|outputs?|produc(e|es|ed)|emit\w*|stor(e|es|ed)"
    r"|never|not|no|don.t|avoid|instead|remov\w+|delet\w+|renam\w+|mov(e|ed)|former\w*|old|legacy"
    r"|planned|future|upstream|(?<!this )(?<!the )(?<=\S )(?<!# )repo(sitory)?|\w*ignored)\b(?![/_-]|\.\w)",
    re.IGNORECASE,
)
_TOOL_SETTINGS = re.compile(r"\.(?!github/)\w")
_TEMPLATE = re.compile(r"template|/assets/|example", re.IGNORECASE)


class Suspect(NamedTuple):
    finding: Finding
    places: list[str]
    """Where it would lie. If git ignores one of them, it is made later or kept locally."""


def broken_symlink(checkout: Checkout, path: str) -> Iterator[Suspect]:
    if checkout.is_link(path) and not checkout.exists(path):
        real = checkout.real(path)
        where = "out of the repository" if real is None else f"to {real}, which does not exist"
        fix = "point it at a file in the repository, or remove it"
        finding = Finding("broken-link", path, 1, f"this symbolic link leads {where}", fix)
        yield Suspect(finding, [real] if real else [])


def broken_imports(checkout: Checkout, path: str, *, inlined: bool) -> Iterator[Suspect]:
    """Where no CLI inlines an import, it is a mere pointer, and may be meant from the root."""
    for line, target in imports_in(path, checkout.text(path)):
        # Anything else is more likely a person, a decorator or a package.
        is_file = is_markdown(target) or re.search(r"\.(txt|json|ya?ml|toml|rst)$", target)
        from_root = target.removeprefix(f"{posixpath.dirname(path)}/")
        if is_file and not checkout.exists(target) and (inlined or not checkout.exists(from_root)):
            message = f"imports {target}, which does not exist"
            fix = _fix(checkout, target, "an import is relative to the file that holds it")
            yield Suspect(Finding("broken-import", path, line, message, fix), [target])


def broken_mentions(checkout: Checkout, path: str, aliases: list[str]) -> Iterator[Suspect]:
    """`aliases`: every name of the file. A relative path may be meant for any of them."""
    if _TEMPLATE.search(path.partition("skills/")[2].partition("/")[2].join("//")):
        return
    folders = list(dict.fromkeys(folder for alias in aliases for folder in parents(alias)))
    for piece in pieces(checkout.text(path)):
        if piece.kind == "link":
            yield from _broken_link(checkout, path, piece, folders)
        elif piece.kind == "code":
            yield from _broken_path(checkout, path, piece, folders)


def _broken_link(
    checkout: Checkout, path: str, piece: Piece, folders: list[str]
) -> Iterator[Suspect]:
    target = linked_path(piece.text.removeprefix("mdc:"))
    if not target or not re.search(r"\.\w+$|/$|^\.\.?/", target):
        return
    if target.startswith("/") and target.split("/")[1] not in checkout.files | checkout.folders:
        return  # A page of a web site, or a path on somebody's machine.
    places = [join(folder, target.lstrip("/")) for folder in folders]
    if not places[0].startswith("../") and not any(map(checkout.exists, places)):
        message = f"links to {target}, which does not exist"
        fix = _fix(checkout, target, "correct the link, or remove it")
        yield Suspect(Finding("broken-link", path, piece.line, message, fix), places)


def _broken_path(
    checkout: Checkout, path: str, piece: Piece, folders: list[str]
) -> Iterator[Suspect]:
    named = _PATH.fullmatch(piece.text)
    if (
        not named
        or "/" not in named[1].removeprefix("./")
        or "..." in named[1]
        or _STAND_IN.search(named[1])
    ):
        return
    target = named[1].rstrip("/")
    # Only a path that starts in a folder that is here can be known to speak of this repository.
    top = re.match(r"(\.\./)*[^/]*", target)
    places = [join(folder, target) for folder in folders]
    is_ours = any(top and join(folder, top[0]) in checkout.folders for folder in folders)
    to_read = re.search(rf"(?i:see|read|follow) `{re.escape(piece.text)}(?<=\.md)`", piece.context)
    if not (is_ours or to_read) or (_TOOL_SETTINGS.match(target) and not is_markdown(target)):
        return
    if any(map(checkout.exists, places)) or _HYPOTHETICAL.search(piece.context):
        return
    namesakes = checkout.named(posixpath.basename(target))
    if not any(other.endswith(f"/{target}") for other in namesakes):
        message = f"names {named[1]}, which does not exist"
        fix = _fix(checkout, target, "correct the path, or remove it")
        yield Suspect(Finding("broken-path", path, piece.line, message, fix), places)


def _fix(checkout: Checkout, target: str, otherwise: str) -> str:
    namesakes = checkout.named(posixpath.basename(target.rstrip("/")))
    return f"{otherwise}; did you mean {namesakes[0]}?" if len(namesakes) == 1 else otherwise
