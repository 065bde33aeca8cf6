"""Who put a label on a pull request, and whether that person may write to the repository."""

from urllib.parse import quote

from headwater_gate.github.client import GitHub

_LABELLINGS = """pullRequest(number: $number) {
  timelineItems(last: 100, itemTypes: [LABELED_EVENT]) {
    nodes { ... on LabeledEvent { label { name } actor { __typename login } } } } }"""


def last_labeller(github: GitHub, number: int, label: str) -> str | None:
    """The login of the person who added the label last. None for an app or a deleted account."""
    pull = github.query("$number: Int!", _LABELLINGS, number=number)["pullRequest"]
    events = pull["timelineItems"]["nodes"] if pull else []
    for event in reversed(events):
        if event and event["label"]["name"].casefold() == label.casefold():
            actor = event["actor"]
            return actor["login"] if actor and actor["__typename"] == "User" else None
    return None


def has_write_access(github: GitHub, login: str) -> bool:
    """In this field GitHub reports the role `maintain` as `write`, and `triage` as `read`."""
    answer = github.rest("GET", f"collaborators/{quote(login, safe='')}/permission")
    return answer["permission"] in ("admin", "write")
