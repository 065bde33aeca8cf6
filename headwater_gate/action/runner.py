"""The Actions runner's files and commands, and Markdown in which other people's text stays text."""

import os
import re
import secrets
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from headwater_gate.base.console import say
from headwater_gate.base.finding import Finding
from headwater_gate.base.text import printable

LONGEST_COMMENT = 65_000
LONGEST_SUMMARY = 1_000_000
RE_RUN = 'To continue, choose "Re-run all jobs". Finished trials are not paid for again.'
_IN_MESSAGE = str.maketrans({"%": "%25", "\r": "%0D", "\n": "%0A"})
_IN_PROPERTY = _IN_MESSAGE | str.maketrans({":": "%3A", ",": "%2C"})


@contextmanager
def commands_stopped() -> Iterator[None]:
    """Stop the runner from obeying workflow commands in what we print, such as an agent's output.

    After a crash they stay stopped, since the traceback may quote such text too.
    """
    # The runner reads stdout and stderr in no fixed order, so both go into one stream.
    os.dup2(sys.stdout.fileno(), sys.stderr.fileno())
    resume = secrets.token_hex(16)
    say(f"::stop-commands::{resume}")
    yield
    say(f"\n::{resume}::")


def annotate(finding: Finding) -> None:
    """Show a finding as an error at its line of the pull request."""
    place = {"file": finding.file, "line": finding.line, "title": finding.code}
    properties = []
    for name, value in place.items():
        if value:
            properties.append(f"{name}={str(value).translate(_IN_PROPERTY)}")
    message = f"{finding.message}\nfix: {finding.fix}" if finding.fix else finding.message
    say(f"::error {','.join(properties)}::{message.translate(_IN_MESSAGE)}")


def warn(message: str) -> None:
    say(f"::warning title=headwater-gate::{message.translate(_IN_MESSAGE)}")


def set_outputs(**outputs: object) -> None:
    end = secrets.token_hex(16)
    for name, value in outputs.items():
        _append("GITHUB_OUTPUT", f"{name}<<{end}\n{value}\n{end}\n")


def summarise(markdown: str) -> None:
    _append("GITHUB_STEP_SUMMARY", cut(markdown, LONGEST_SUMMARY))


def _append(variable: str, text: str) -> None:
    with Path(os.environ[variable]).open("a", encoding="utf-8", errors="backslashreplace") as file:
        file.write(text)


def attempt() -> int:
    """The number of this attempt. It is above 1 if a person re-ran the workflow."""
    return int(os.environ["GITHUB_RUN_ATTEMPT"])


def run_url() -> str:
    return "{GITHUB_SERVER_URL}/{GITHUB_REPOSITORY}/actions/runs/{GITHUB_RUN_ID}".format(
        **os.environ
    )


def quoted(*lines: object) -> str:
    """Put lines in a code block, in which GitHub reads no markup, mention or closing keyword."""
    text = printable("\n".join(map(str, lines)))
    longest_backticks = max(map(len, re.findall("`+", text)), default=0)
    fence = "`" * max(3, longest_backticks + 1)
    return f"{fence}text\n{text}\n{fence}"


def cut(markdown: str, most_bytes: int) -> str:
    """Shorten to whole lines, and say so near the top, where no open code block can hide it."""
    if len(markdown.encode()) <= most_bytes:
        return markdown
    pointer = (
        f"This is cut short. For the rest, see the summary and artifact of [the run]({run_url()})."
    )
    opening, _, rest = markdown.partition("\n\n")
    kept = f"{opening}\n\n{pointer}\n\n{rest}".encode()[:most_bytes]
    return kept.rpartition(b"\n")[0].decode()
