"""Find links, `@` imports and paths that lead nowhere. In doubt, nothing is reported."""

import os
import posixpath
import re
import shlex
from collections.abc import Iterator
from itertools import chain
from typing import NamedTuple

from headwater_gate.agents.imports import imports_in
from headwater_gate.audit.checkout import Checkout, parents
from headwater_gate.base.finding import Finding
from headwater_gate.base.markdown import Piece, is_markdown, linked_path, pieces
from headwater_gate.base.paths import join

_PATH = re.compile(r"(?:\./)?((?:[\w.@+-]+/)+(?:[\w.+-]*\w\.[a-z][a-z0-9]{0,5})?)(?::[\w:.-]+)?")
_EXAMPLE_NAME = re.compile(
    r"(\b|_)(foo|bar|baz|my|your|some|new|example|name|path/to|x+|xyz|n{3,}|yyyy)"
    r"(\b|_|(?-i:[A-Z]))|\.\.\.|(?-i:[a-z]Name)\b",
    re.IGNORECASE,
)
# The text speaks of a file that need not exist: to be made, an example, gone, or elsewhere.
_HYPOTHETICAL = re.compile(
    r"\be\.g\b|\b(examples?|such as|like|for instance|say|if|optional\w*|(re)?creat\w+|new|add"
    r"|(re)?generat\w+|writ(e|es|ten)|sav(e|es|ed)|outputs?|produc(e|es|ed)|emit\w*|stor(e|es|ed)"
    r"|never|not|no|don.t|avoid|instead|remov\w+|delet\w+|renam\w+|mov(e|ed)|former\w*|old|legacy"
    r"|planned|future|upstream|\w*ignored|(?<!this )(?<!the )(?<=\w )repo(sitory)?)\b"
    r"(?![/_-]|\.\w)|`\.\./[\w-]+`",
    re.IGNORECASE,
)
# What lies in a tool's own folder is often made on each machine.
_TOOL_FOLDER = re.compile(r"\.(?!github/|(agents|claude|cursor)/.*\.mdc?$)\w")
_TEMPLATE_IN_A_SKILL = re.compile(r"skills/[^/]+/.*(template|assets/|example)", re.IGNORECASE)


class DoubtfulReference(NamedTuple):
    finding: Finding
    places: list[str]
    """Where the target could be. If git ignores one of these, the finding is dropped."""


def is_example_name(name: str) -> bool:
    return bool(_EXAMPLE_NAME.search(name))


def is_hypothetical(piece: Piece) -> bool:
    return bool(_HYPOTHETICAL.search(piece.context.replace(f"`{piece.text}`", "")))


def broken_symlink(checkout: Checkout, path: str) -> Iterator[DoubtfulReference]:
    if checkout.is_link(path) and not checkout.exists(path):
        real = checkout.real(path)
        where = "out of the repository" if real is None else f"to {real}, which does not exist"
        fix = "point it at a file in the repository, or remove it"
        finding = Finding("broken-link", path, 1, f"this symbolic link leads {where}", fix)
        yield DoubtfulReference(finding, [real] if real else [])


def broken_imports(checkout: Checkout, path: str, *, inlined: bool) -> Iterator[DoubtfulReference]:
    """Yield imports of missing files. Unless a CLI inlines one, it may be meant from the root."""
    for line, target in imports_in(path, checkout.text(path)):
        # Anything else is more likely a person, a decorator or a package.
        is_file = is_markdown(target) or re.search(r"\.(txt|json|ya?ml|toml|rst)$", target)
        from_root = target.removeprefix(f"{posixpath.dirname(path)}/")
        if is_file and not checkout.exists(target) and (inlined or not checkout.exists(from_root)):
            message = f"imports {target}, which does not exist"
            fix = _fix(checkout, target, "an import is relative to the file that holds it")
            yield DoubtfulReference(Finding("broken-import", path, line, message, fix), [target])


def broken_mentions(
    checkout: Checkout, path: str, aliases: list[str], *, is_instructions: bool
) -> Iterator[DoubtfulReference]:
    """Yield links and code spans that name a missing path, seen from any name of the file."""
    if _TEMPLATE_IN_A_SKILL.search(path):
        return
    folders = list(dict.fromkeys(chain.from_iterable(map(parents, aliases))))
    for piece in pieces(checkout.text(path)):
        if piece.kind == "link" and (target := _link_target(checkout, piece, folders[0])):
            code = "broken-link"
        elif piece.kind == "code" and (target := _path_target(checkout, piece, folders)):
            code = "broken-path"
            if not is_instructions and not _is_local(checkout, target, folders):
                continue
        else:
            continue
        places = [join(folder, target.lstrip("/")) for folder in folders]
        if not any(_exists_in_any_spelling(checkout, place) for place in places):
            fix = _fix(checkout, target, "correct it, or remove it")
            yield DoubtfulReference(
                Finding(code, path, piece.line, f"{target} does not exist", fix), places
            )


def _exists_in_any_spelling(checkout: Checkout, path: str) -> bool:
    """Allow for TypeScript, which imports a.ts as a.js, and wikis, which link to a.md as a."""
    spellings = {path, f"{path}.md"}
    if path.endswith(".js"):
        spellings |= {path.removesuffix(".js") + suffix for suffix in (".ts", ".tsx")}
    return any(map(checkout.exists, spellings))


def _link_target(checkout: Checkout, piece: Piece, folder: str) -> str | None:
    target = linked_path(piece.text.removeprefix("mdc:"))
    if not target or not re.search(r"\.\w+$|/$|^\.\.?/", target):
        return None
    example = rf"(?i:example:|e\.g\.,?)\s*!?\[[^\]]*\]\({re.escape(piece.text)}"
    # A link that starts with `/` may be to a web page, and one above the root to a GitHub page.
    is_elsewhere = target.startswith("/") and not checkout.exists(join("", target.split("/")[1]))
    if is_elsewhere or join(folder, target).startswith("../") or re.search(example, piece.context):
        return None
    return target


def _path_target(checkout: Checkout, piece: Piece, folders: list[str]) -> str | None:
    """Return the path that a code span names, if the text means one in this repository."""
    named = _PATH.fullmatch(piece.text)
    if not named or "/" not in named[1].removeprefix("./") or is_example_name(named[1]):
        return None
    target = named[1]
    top = re.split(r"(?<!\.\.)/", target)[0]
    bases = (folder for folder in folders if not folder.endswith(("/skills", "/commands")))
    is_ours = any(join(base, top) in checkout.folders for base in bases)
    to_read = re.search(rf"(?i:see|read|follow) `{re.escape(piece.text)}(?<=\.md)`", piece.context)
    if not (is_ours or to_read) or _TOOL_FOLDER.match(target):
        return None
    namesakes = checkout.named(posixpath.basename(target.rstrip("/")))
    is_shortened = any(other.endswith(f"/{target.rstrip('/')}") for other in namesakes)
    return None if is_shortened or is_hypothetical(piece) else target


def _is_local(checkout: Checkout, target: str, folders: list[str]) -> bool:
    """Return whether the path's folder is here. Skills often name files of other projects."""
    parent = posixpath.dirname(target.rstrip("/"))
    return target[0] != "." and any(join(folder, parent) in checkout.folders for folder in folders)


def _fix(checkout: Checkout, target: str, otherwise: str) -> str:
    namesakes = checkout.named(posixpath.basename(target.rstrip("/")))
    if not namesakes and checkout.real(target) and os.path.lexists(checkout.repo.root / target):
        return f"it is not part of this commit: git add :/{shlex.quote(target)}"
    return f"{otherwise}; did you mean {namesakes[0]}?" if len(namesakes) == 1 else otherwise
