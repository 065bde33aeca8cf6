"""Addresses of views within the page. templates/scripts/address.js reads them."""

from urllib.parse import urlencode

from headwater_gate.models.trial import TrialKey
from headwater_gate.store.runs import trial_name


def address(**view: str) -> str:
    given = {name: value for name, value in view.items() if value}
    return f"#{urlencode(given, safe='/')}"


def trial_address(key: TrialKey, rule: str = "", beside: str = "") -> str:
    """Return a trial's address. `rule` is marked in it, and `beside` is the arm to show with it."""
    return address(trial=trial_name(key), rule=rule, beside=beside)
