"""The entry point. Most commits touch no probe, and their hook ends here before click loads."""

import sys

_NOTHING_STAGED = "Nothing is staged, so nothing was checked. To check commits, add `--base REF`."


def _guard_ends_early() -> bool:
    """Return whether a plain `guard` has nothing to check."""
    from headwater_gate.base.errors import GateError
    from headwater_gate.base.git import Repo
    from headwater_gate.guard.changes import find_changes, in_commit
    from headwater_gate.guard.check import needs_checking

    try:
        repo = Repo.find()
        change_set = find_changes(repo, None, False)
        if needs_checking(repo, change_set):
            return False
    except (GateError, OSError):
        return False  # The command meets the same error, and reports it.
    if not (any(change_set.changed_paths) or in_commit()):
        print(_NOTHING_STAGED, file=sys.stderr)
    return True


def main() -> None:
    try:
        if sys.argv[1:] != ["guard"] or not _guard_ends_early():
            from headwater_gate.cli.main import main as run_command

            run_command()
    except Exception as error:
        from headwater_gate.base.errors import CannotJudge
        from headwater_gate.cli.crash import report_crash

        # Python would exit with 1, which is our code for `hurts`.
        report_crash(error)
        raise SystemExit(CannotJudge.exit_code) from None


if __name__ == "__main__":
    main()
