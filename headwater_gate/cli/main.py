"""The table of commands. A command's module is imported only when it runs."""

import importlib
import io
import signal
import sys

import click

from headwater_gate.base.console import note
from headwater_gate.base.errors import CannotJudge, GateError

INTERRUPTED = 130

# Each is the function `command` in the module of the same name, in the order of a first use.
COMMANDS = {
    "demo": "Go from a small repository to a decision, with no key.",
    "init": "Find the corpus and the tests, and write probes/gate.yml.",
    "doctor": "Check history, sandbox, agents, keys and environment.",
    "mine": "Turn merged pull requests into validated probes.",
    "validate": "Prove probes red and green again.",
    "list": "Show the probes, their flags and what to edit.",
    "plan": "Say what a tier would run, cost and be able to see.",
    "run": "Run a tier and decide; the same command resumes.",
    "grade": "Grade stored runs, or a log recorded elsewhere.",
    "report": "Write the report of stored runs.",
    "guard": "Refuse a change of meaning that has no version bump.",
    "bump": "Raise a version and accept the verdicts that flip.",
    "quarantine": "Retire a probe with a reason, or bring it back.",
    "fixture": "Pin a recorded trial or log to its verdict.",
    "audit": "Find faults in the corpus without running an agent.",
    "history": "Show the ledger of campaigns and their trend.",
    "export": "Write probes as SWE-bench JSONL or Harbor tasks.",
}
HIDDEN_COMMANDS = {"action"}


class LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS and cmd_name not in HIDDEN_COMMANDS:
            return None
        command: click.Command = importlib.import_module(f"{__package__}.{cmd_name}").command
        command.name = cmd_name
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(COMMANDS.items()))

    def invoke(self, ctx: click.Context) -> None:
        try:
            super().invoke(ctx)
        except GateError as error:
            note(f"error: {error}")
            raise SystemExit(error.exit_code) from None
        except KeyboardInterrupt:
            note("Interrupted. What was finished is kept.")
            raise SystemExit(INTERRUPTED) from None
        except BrokenPipeError:
            raise
        except OSError as error:
            note(f"error: {error}\n  fix: put that right and run the same command")
            raise SystemExit(CannotJudge.exit_code) from None


@click.group(cls=LazyGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="headwater-gate")
def commands() -> None:
    """Measure whether a repository's instructions for coding agents help."""


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    # CI and `kill` send this; it must end children and clean up as Ctrl-C does.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    commands(prog_name="headwater-gate")
