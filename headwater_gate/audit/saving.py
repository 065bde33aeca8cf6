"""Find files that are saved in a way that keeps their text from reaching an agent."""

import codecs
import posixpath
from collections.abc import Collection, Iterator

from headwater_gate.agents.imports import imports_in
from headwater_gate.agents.registry import AGENTS
from headwater_gate.audit.checkout import Checkout
from headwater_gate.audit.loading import LoadedInstructions
from headwater_gate.base.finding import Finding
from headwater_gate.base.markdown import is_markdown
from headwater_gate.base.paths import join
from headwater_gate.models.config import CliKind

_FIX = "save the file as UTF-8 without a byte order mark"
_LONGEST_LINK = 255


def is_utf16(content: bytes) -> bool:
    """Recognise UTF-16 by its byte order mark, or by the zero bytes between its letters."""
    return content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) or b"\0" in content[:4]


def encoding_findings(path: str, content: bytes) -> Iterator[Finding]:
    """Report a file that is not UTF-8, which is how the CLIs read it."""
    if is_utf16(content):
        message = "this file is saved as UTF-16, so agents get garbled text or none"
        yield Finding("bad-encoding", path, 1, message, _FIX)
        return
    try:
        content.decode()
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        message = "this line is not UTF-8, so agents get wrong characters, and some drop the file"
        yield Finding("bad-encoding", path, line, message, _FIX)


def skill_encoding_findings(
    path: str, content: bytes, clis: Collection[CliKind]
) -> Iterator[Finding]:
    rules = {kind: AGENTS[kind].FILE_RULES for kind in sorted(clis)}
    if is_utf16(content) and rules and all(rule.reads_skill_in_utf16 for rule in rules.values()):
        return
    yield from encoding_findings(path, content)
    strict = [kind for kind, rule in rules.items() if not rule.reads_skill_with_bom]
    if strict and content.startswith(codecs.BOM_UTF8):
        yield _bom_finding(path, f"{strict[0]} drops this skill")


def byte_order_mark_findings(checkout: Checkout, load: LoadedInstructions) -> Iterator[Finding]:
    """Report the imports and settings that one CLI loses to a byte order mark."""
    rules = AGENTS[load.kind].FILE_RULES
    for path in rules.unreadable_with_bom:
        if checkout.content(path).startswith(codecs.BOM_UTF8):
            yield _bom_finding(path, f"{load.kind} cannot use these settings")
    if rules.follows_import_after_bom:
        return
    for path in (*load.files, *load.on_demand):
        if not checkout.content(path).startswith(codecs.BOM_UTF8 + b"@"):
            continue
        for _, target in imports_in(path, checkout.text(path).split()[0]):
            yield _bom_finding(checkout.real(path) or path, f"{load.kind} does not import {target}")


def link_as_text_findings(checkout: Checkout, path: str) -> Iterator[Finding]:
    """Git on Windows, and some archives, turn a symbolic link into a file that holds its target."""
    folder, name = posixpath.split(path)
    may_be_link = is_markdown(path) or name in ("skills", "commands", "agents")
    may_be_link = may_be_link or folder.endswith("/skills") or name.removeprefix(".") in AGENTS
    if not may_be_link or checkout.is_link(path) or checkout.size(path) > _LONGEST_LINK:
        return
    written = checkout.text(path).strip()
    target = join(folder, written)
    if not written.strip("./") or "\0" in written or target == path or not checkout.exists(target):
        return
    message = f"this file holds only the text `{written}`, so agents get nothing from {target}"
    fix = "make it a symbolic link (on Windows, git needs `core.symlinks=true`)"
    if any(name == agent.FILE_RULES.importing_file for agent in AGENTS.values()):
        fix = f"write `@{written}` to import it, or {fix}"
    yield Finding("link-as-text", path, 1, message, fix)


def _bom_finding(path: str, loss: str) -> Finding:
    return Finding(
        "bad-encoding", path, 1, f"this file starts with a byte order mark, so {loss}", _FIX
    )
