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
    click.echo(json_text(result))


def json_text(result: object) -> str:
    """Indent JSON, but give each of a run's trials one line. Indenting thousands is slow."""
    if not isinstance(result, dict) or not isinstance(result.get("trials"), list):
        return json.dumps(result, indent=2)
    rows = ",".join(f"\n    {json.dumps(trial)}" for trial in result["trials"])
    rest = json.dumps({**result, "trials": []}, indent=2)
    return rest.replace('\n  "trials": []', f'\n  "trials": [{rows}\n  ]')
