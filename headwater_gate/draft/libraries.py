"""Clauses that choose a library for a job, and so rule out the others that do only that job."""

from collections.abc import Iterator
from typing import NamedTuple

from headwater_gate.draft.clauses import Clause
from headwater_gate.draft.code import source_patterns
from headwater_gate.draft.proposal import Proposal, condition, name_from
from headwater_gate.draft.scope import JAVASCRIPT, TYPESCRIPT, Scope
from headwater_gate.draft.wording import CODE, MUST
from headwater_gate.models.rules import Examples


class _Job(NamedTuple):
    wording: str
    libraries: str
    rivals: tuple[str, ...]
    """A library that another one builds on, as typer does on click, is no rival."""
    endings: tuple[str, ...]


_PYTHON = ("py",)
_SCRIPTS = (*TYPESCRIPT, *JAVASCRIPT)
_JOBS = (
    _Job(
        r"(?:command[ -]line )?interfaces|clis?", "typer click", ("argparse", "optparse"), _PYTHON
    ),
    _Job(r"http(?: requests| calls)?", "httpx requests aiohttp", ("httpx", "requests"), _PYTHON),
    _Job(r"(?:schema )?validation", "zod valibot", ("zod", "valibot", "yup", "joi"), _SCRIPTS),
    _Job(r"dates|date handling", "date-fns dayjs luxon", ("moment", "dayjs", "luxon"), _SCRIPTS),
    _Job(r"tests|testing", "vitest", ("@jest/globals", "mocha", "node:test"), _SCRIPTS),
)


def use_library(clause: Clause) -> Iterator[Proposal]:
    """Use `httpx` for HTTP requests."""
    for job in _JOBS:
        found = clause.match(
            rf"{MUST}*use ({CODE}) (?:for|to (?:add|build|make|write)) (?:all )?(?:{job.wording})"
        )
        if not found or (chosen := clause.code_in(found[1])[0]) not in job.libraries.split():
            continue
        rivals = [rival for rival in job.rivals if rival != chosen]
        imports = rf"""^\s*(import|from|import .* from) ['"]?({"|".join(rivals)})(?![\w-])"""
        if files := source_patterns(clause, Scope(endings=job.endings)):
            examples = Examples(breaks=(f"import {rivals[0]}",), obeys=(f"import {chosen}",))
            never = condition(added=imports, in_=files)
            yield Proposal(name_from("use", chosen), examples, never=never)
