"""The entry point. Most commits touch no probe, and their hook ends here before click loads."""

import sys


def _guard_has_nothing_to_judge() -> bool:
    from headwater_gate.base.errors import GateError
    from headwater_gate.base.git import Repo
    from headwater_gate.guard.check import needs_judging
    from headwater_gate.guard.step import find_step

    try:
        return not needs_judging(find_step(Repo.find(), None, False))
    except (GateError, OSError):
        return False  # The command meets the same error, and reports it.


def main() -> None:

    if sys.argv[1:] != ["guard"] or not _guard_has_nothing_to_judge():
        from headwater_gate.cli.main import main as run_command

        run_command()


if __name__ == "__main__":
    main()
