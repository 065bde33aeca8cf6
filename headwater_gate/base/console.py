"""Results go to stdout, progress to stderr."""

import json

import click

from headwater_gate.base.text import printable

json_option = click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")


def say(text: object = "") -> None:
    click.echo(printable(str(text)))


def note(text: object) -> None:
    click.echo(printable(str(text)), err=True)


def say_json(result: object) -> None:
    click.echo(json.dumps(result, indent=2))
