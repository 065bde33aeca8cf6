"""The table of commands. A command's module is imported only when it runs."""

import atexit
import gc
import importlib
import io
import signal
import sys
from itertools import chain

import click

from headwater_gate.base.console import note
from headwater_gate.base.debug_log import debug, start_debug_log
from headwater_gate.base.errors import CannotJudge, GateError

INTERRUPTED = 130
_OBJECTS_BETWEEN_COLLECTIONS = 50_000

# Each is the function `command` in the module of the same name. They are listed in the order in
# which a new user needs them.
COMMAND_GROUPS = {
    "Try it, with no setup": {
        "demo": "Try it on a small made-up repository, with no API key.",
        "observe": "See how often agents obeyed your rules in saved conversations.",
    },
    "Set up": {
        "init": "Set up this repository: write probes/gate.yml and a workflow.",
        "rules": "Draft rules from the sentences of the instruction files.",
        "mine": "Turn merged pull requests into probes (tasks for the agent).",
        "list": "List the probes and rules, and which need your attention.",
        "doctor": "Check that this clone and machine are ready for a run.",
    },
    "Measure": {
        "plan": "Show what a run would do, cost and be able to detect.",
        "run": "Run the trials and decide. Repeat the command to resume.",
        "report": "Write the report of stored runs.",
        "grade": "Grade stored runs, or an agent's log recorded elsewhere.",
        "history": "Show the results of past campaigns and their trend.",
    },
    "Improve the instruction files": {
        "audit": "Find problems in the instruction files, without an agent.",
        "sections": "Show what each section costs, and which rules check it.",
        "trim": "Propose shorter instruction files, and test them.",
        "culprit": "Find which changed section made a pull request's check fail.",
    },
    "Maintain probes and rules": {
        "validate": "Check that probes still fail without their fix and pass with it.",
        "guard": "Reject edits that affect grading without raising a version.",
        "bump": "Raise a version after an edit that affects grading.",
        "quarantine": "Take a probe or a rule out of use, or bring it back.",
        "fixture": "Save a trial with its verdict, as a test of the grading.",
        "export": "Write probes as SWE-bench JSONL or Harbor tasks.",
    },
}
COMMANDS = tuple(chain.from_iterable(COMMAND_GROUPS.values()))
HIDDEN_COMMANDS = {"action"}


def _start_log(_context: click.Context, _option: click.Parameter, verbose: bool) -> None:
    if verbose and (path := start_debug_log()):
        note(f"Writing a debug log to {path}")
        debug(f"headwater-gate {' '.join(sys.argv[1:])}")


_VERBOSE = click.Option(
    ["--verbose"],
    is_flag=True,
    expose_value=False,
    callback=_start_log,
    help="Write a debug log, and say where it is.",
)


def _accept_verbose(command: click.Command) -> None:
    """Add `--verbose` to a command and its subcommands, so that it can be typed anywhere."""
    if _VERBOSE not in command.params:
        command.params.append(_VERBOSE)
    if isinstance(command, click.Group):
        for subcommand in command.commands.values():
            _accept_verbose(subcommand)


class LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS and cmd_name not in HIDDEN_COMMANDS:
            return None
        command: click.Command = importlib.import_module(f"{__package__}.{cmd_name}").command
        command.name = cmd_name
        _accept_verbose(command)
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        width = max(map(len, COMMANDS))
        for heading, commands in COMMAND_GROUPS.items():
            with formatter.section(heading):
                formatter.write_dl([(name.ljust(width), text) for name, text in commands.items()])

    def invoke(self, ctx: click.Context) -> None:
        try:
            super().invoke(ctx)
        except GateError as error:
            debug(f"error {error.code}: {error}")
            note(f"error: {error}")
            raise SystemExit(error.exit_code) from None
        except KeyboardInterrupt:
            note("Interrupted. Finished work is kept.")
            raise SystemExit(INTERRUPTED) from None
        except BrokenPipeError:
            raise
        except OSError as error:
            note(f"error: {error}\n  fix: correct that, then run the same command again")
            raise SystemExit(CannotJudge.exit_code) from None


@click.group(
    cls=LazyGroup, params=[_VERBOSE], context_settings={"help_option_names": ["-h", "--help"]}
)
@click.version_option(package_name="headwater-gate")
def commands() -> None:
    """Measure whether a repository's instructions for coding agents help."""


def main() -> None:
    # Imports and parsing make many objects and little garbage. At Python's usual rate, and once
    # more on the way out, looking for garbage would take a quarter of a short command's time.
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    # CI and `kill` send SIGTERM. It must end child processes and clean up, as Ctrl-C does.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    commands(prog_name="headwater-gate")
