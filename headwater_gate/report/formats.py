"""The formats of a report."""

from collections.abc import Callable

from headwater_gate.base.console import json_text
from headwater_gate.report.html.page import page
from headwater_gate.report.junit import junit
from headwater_gate.report.results import Results
from headwater_gate.report.text import markdown, text

FORMATS: dict[str, Callable[[Results], str]] = {
    "text": text,
    "markdown": markdown,
    "html": page,
    "json": lambda results: json_text(results.as_json()) + "\n",
    "junit": junit,
}


def render(results: Results, format: str) -> str:
    return FORMATS[format](results)
