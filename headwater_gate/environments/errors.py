"""The errors that say why tests cannot be set up or run here."""

import re
from collections.abc import Sequence

from headwater_gate.base.errors import CannotJudge
from headwater_gate.base.text import printable

INSTALL_MISSING_TOOLS = "install the version that the project asks for, and put it on PATH"
_LINES_SHOWN = 15
_SET_SETUP = "give the install step as `tests.setup` in probes/gate.yml"
# No installer gives the cause as data. Its words choose the advice, and nothing else.
_LOCK_MISMATCH = re.compile(
    r"ERR_PNPM_\w*LOCKFILE|are in sync|lockfile (needs to be|would have been)|missing go\.sum"
    r"|lock file .* needs to be updated|changed significantly since"
)
_NETWORK = re.compile(
    r"ENOTFOUND|EAI_AGAIN|ECONN|ETIMEDOUT|dns error|dial tcp|resolve host|name resolution"
    r"|Connection (refused|reset)|tcp connect error|certificate verify|timed out"
)


class CannotTest(CannotJudge):
    """Its message begins with its code, under which the manual explains it."""

    def __init__(self, code: str, cause: str, fix: str) -> None:
        super().__init__(f"{code}: {cause}", fix, code=code)


class InstallFailed(CannotTest):
    """Every way to install the dependencies failed. It shows the first and the last."""

    def __init__(self, failures: Sequence[tuple[str, str]], missing_tools: Sequence[str]) -> None:
        """`failures` holds each command with its output."""
        (self.step, first_output), (last_step, last_output) = failures[0], failures[-1]
        cause = f"the install step `{self.step}` failed:\n{_last_lines(first_output)}"
        if _last_lines(last_output) != _last_lines(first_output):
            cause += f"\nThe last attempt, `{last_step}`, failed too:\n{_last_lines(last_output)}"
        if _NETWORK.search(last_output):
            fix = f"check the network and your package index, or {_SET_SETUP}"
        elif missing_tools:
            cause += f"\nThe likely cause: {'; '.join(missing_tools)}."
            fix = INSTALL_MISSING_TOOLS
        elif _LOCK_MISMATCH.search(first_output):
            fix = f"this commit's lock file does not match its manifest, so {_SET_SETUP}"
        else:
            fix = f"install what the output asks for, or {_SET_SETUP}"
        super().__init__("setup-failed", printable(cause), fix)


def _last_lines(output: str) -> str:
    return "\n".join(f"    {line}" for line in output.strip().splitlines()[-_LINES_SHOWN:])
