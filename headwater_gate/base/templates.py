"""Load the templates of an HTML page, in which every value stays text."""

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from headwater_gate.base.text import as_shown


def html_templates(package: str) -> Environment:
    """Return the templates in a package's folder `templates`."""
    return Environment(
        loader=PackageLoader(package),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: value if isinstance(value, Markup) else as_shown(str(value)),
    )
