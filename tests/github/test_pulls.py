from datetime import datetime

import pytest

from headwater_gate.github.client import GitHubError
from headwater_gate.github.pulls import Text, pull_requests
from tests.support.github import issue, withheld


def oid(number):
    return f"{number:040x}"


def day(number):
    return f"2015-01-{number:02}T00:00:00Z"


def only_issue(server, client, node):
    server.merged(1, [oid(1)], issues=[node])
    (found,) = pull_requests(client, [oid(1)])[oid(1)].issues
    return found


def test_every_commit_of_a_rebase_merge_maps_to_its_pull_request(server, client):
    server.merged(7, [oid(1), oid(2), oid(3)], title="Rebased", stranger=True)
    server.merged(8, [oid(4)], title="Squashed", proposed=3)
    found = pull_requests(client, [oid(n) for n in (5, 4, 3, 2, 1)])
    assert {key: pull.number for key, pull in found.items()} == {
        oid(4): 8,
        **{oid(n): 7 for n in (1, 2, 3)},
    }
    rebased, squashed = found[oid(1)], found[oid(4)]
    assert (rebased.merge_commit, rebased.commits, rebased.by_outside_contributor) == (
        oid(3),
        3,
        True,
    )
    assert (squashed.merge_commit, squashed.commits, squashed.by_outside_contributor) == (
        oid(4),
        3,
        False,
    )


def test_open_carrying_and_foreign_pull_requests_are_passed_over(server, client):
    server.merged(1, [oid(1)], mergedAt=None, mergeCommit=None)
    server.merged(2, [oid(1), oid(9)], mergedAt=day(1))
    server.merged(3, [oid(1)], mergedAt=day(1), repository={"id": "parent"})
    server.merged(4, [oid(1)], mergedAt=day(2))
    assert pull_requests(client, [oid(1)])[oid(1)].number == 4


def test_an_issue_reads_as_it_did_before_the_fix_was_pasted_in(server, client):
    edits = [(day(3), "With a traceback."), (day(9), "Fixed by: return x or 0")]
    node = issue(3, "Crash", "Short.", created=day(2), edits=edits, renames=[(day(8), "Use or")])
    found = only_issue(server, client, node)
    read = {n: found.as_of(datetime.fromisoformat(day(n))) for n in (1, 2, 5, 10)}
    assert read == {
        1: None,
        2: Text("Crash", "Short."),
        5: Text("Crash", "With a traceback."),
        10: Text("Use or", "Fixed by: return x or 0"),
    }


@pytest.mark.parametrize("hidden", [{}, {"userContentEdits": withheld}])
def test_a_version_that_is_gone_is_not_replaced_by_another(server, client, hidden):
    node = issue(3, "Crash", "First.", edits=[(day(3), None), (day(9), "The fix.")], **hidden)
    assert only_issue(server, client, node).as_of(datetime.fromisoformat(day(5))) is None


def test_the_fix_began_with_its_first_commit(server, client):
    server.merged(1, [oid(1)], started=day(2), createdAt=day(6))
    assert pull_requests(client, [oid(1)])[oid(1)].started == datetime.fromisoformat(day(2))


def test_the_owner_of_another_repository_is_a_outside_contributor_here(server, client):
    node = issue(3, "Crash", "", repository={"nameWithOwner": "other/place"})
    assert only_issue(server, client, node).by_outside_contributor


def test_commits_are_looked_up_in_batches(server, client):
    for number in range(1, 31):
        server.merged(number, [oid(number)])
    assert len(pull_requests(client, [oid(n) for n in range(1, 121)])) == 30
    assert len(server.requests) == 2 + 2


def test_a_batch_that_times_out_is_halved(server, client):
    for number in range(1, 10):
        server.merged(number, [oid(number)])
    server.most_lookups = 2
    server.interruptions.append((200, {}, {"errors": [{"message": "Something went wrong"}]}))
    assert len(pull_requests(client, [oid(n) for n in range(1, 10)])) == 9
    server.most_lookups = 0
    with pytest.raises(GitHubError, match="502"):
        pull_requests(client, [oid(1), oid(2)])


def test_a_partial_error_keeps_the_rest_and_is_told(server, client, notes):
    server.merged(1, [oid(1)], title="Kept", closingIssuesReferences=withheld)
    server.merged(2, [oid(2)], issues=[None, issue(5, "Crash", "")])
    server.merged(3, [oid(3)], body=withheld)
    found = pull_requests(client, [oid(1), oid(2), oid(3)])
    assert [(pull.title, len(pull.issues)) for pull in found.values()] == [("Kept", 0), ("", 1)]
    assert notes == ["GitHub withheld part of its answer: Resource not accessible by integration"]
