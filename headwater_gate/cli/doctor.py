import click

from headwater_gate.base.console import json_option, say, say_json
from headwater_gate.base.errors import CannotJudge
from headwater_gate.base.git import Repo
from headwater_gate.base.text import pluralize
from headwater_gate.onboarding.doctor import diagnose


@click.command()
@json_option
def command(as_json: bool) -> None:
    """Check that this clone and machine are ready for a run.

    It checks the git history, the probes, the sandbox, the agents and their API keys, and builds
    the test environment for HEAD. It calls no model. It exits with 3 if a check fails.
    """
    results = []
    for result in diagnose(Repo.find()):
        results.append(result)
        if not as_json:
            say(result)
    failures = sum(result.status == "fail" for result in results)
    if as_json:
        say_json({"checks": [result._asdict() for result in results]})
    else:
        say(f"{pluralize(failures, 'check')} failed." if failures else "Ready.")
    if failures:
        raise SystemExit(CannotJudge.exit_code)
