import click

from headwater_gate.base.console import say
from headwater_gate.base.git import Repo
from headwater_gate.onboarding.init import initialise


@click.command()
def command() -> None:
    """Find the corpus and the tests, and write probes/gate.yml.

    It never overwrites a file. Run it again to add what is missing.
    """
    for line in initialise(Repo.find()):
        say(line)
