import click

from headwater_gate.base.console import say
from headwater_gate.base.git import Repo
from headwater_gate.onboarding.init import initialise


@click.command()
def command() -> None:
    """Set up this repository: write probes/gate.yml and a GitHub workflow.

    It finds your instruction files and your test runner, and costs nothing. It never
    overwrites a file. Run it again to add what is missing.
    """
    for line in initialise(Repo.find()):
        say(line)
