"""A judged rule for the tests of the judge."""

import yaml

NARROW = {
    "version": 1,
    "says": "MARKER",
    "must": {"judged": "Is the change as narrow as it can be?"},
    "examples": {
        "obeys": ["Fix the sign.\n-a - b\n+a + b", "+limit = 2"],
        "breaks": ["Fix the sign.\n+a + b\n+WIDE = 1", "+WIDE = 2"],
    },
}


def rules_file(**rules):
    return {"probes/rules.yml": yaml.safe_dump({"format": 1, "rules": rules})}
