"""What only GitHub's GraphQL API knows: resolved threads, and its own merge queue."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any

from workers.policy.forges.rest import Rest

_IN_A_REPOSITORY = """
query($owner: String!, $name: String!, %s) { repository(owner: $owner, name: $name) { %s } }
"""
_PROTECTION = _IN_A_REPOSITORY % (
    "$branch: String!, $ref: String!",
    """mergeQueue(branch: $branch) { configuration { mergeMethod } }
    ref(qualifiedName: $ref) { refUpdateRule {
      requiresLinearHistory requiresSignatures requiredApprovingReviewCount requiresCodeOwnerReviews
    } }""",
)
_THREADS = _IN_A_REPOSITORY % (
    "$number: Int!, $after: String",
    """pullRequest(number: $number) { reviewThreads(first: 100, after: $after) {
      pageInfo { hasNextPage endCursor }
      nodes { isResolved comments(last: 100) { nodes { fullDatabaseId } } }
    } }""",
)
_PLACE = _IN_A_REPOSITORY % (
    "$number: Int!",
    """pullRequest(number: $number) {
      id isInMergeQueue
      timelineItems(last: 1, itemTypes: [REMOVED_FROM_MERGE_QUEUE_EVENT]) {
        nodes { ... on RemovedFromMergeQueueEvent { reason beforeCommit { oid } } }
      }
    }""",
)
_EDITS = _IN_A_REPOSITORY % (
    "$number: Int!",
    """issue(number: $number) {
      lastEditedAt userContentEdits(first: 100) { nodes { editedAt diff } }
    }""",
)
_ENQUEUE = """
mutation($id: ID!, $head: GitObjectID!) {
  enqueuePullRequest(input: {pullRequestId: $id, expectedHeadOid: $head}) { clientMutationId }
}
"""
_DEQUEUE = "mutation($id: ID!) { dequeuePullRequest(input: {id: $id}) { clientMutationId } }"
_MOST_PAGES = 50


@dataclass(frozen=True)
class Place:
    pull_id: str
    is_queued: bool
    reason: str | None
    tried: str | None
    """Why it was last taken out, and the commit that the queue had made of it."""


@dataclass(frozen=True)
class Protection:
    """The older kind, as far as it binds this login."""

    queue_method: str | None
    linear: bool
    signatures: bool
    reviews: bool


class Graph:
    def __init__(self, rest: Rest, owner: str, name: str) -> None:
        self._rest = rest
        self._owner, self._name = owner, name

    def protection(self, branch: str) -> Protection:
        found = self._ask(_PROTECTION, branch=branch, ref=f"refs/heads/{branch}")
        queue, rule = found["mergeQueue"], (found["ref"] or {}).get("refUpdateRule") or {}
        return Protection(
            (queue["configuration"] or {}).get("mergeMethod", "MERGE") if queue else None,
            bool(rule.get("requiresLinearHistory")),
            bool(rule.get("requiresSignatures")),
            bool(rule.get("requiredApprovingReviewCount") or rule.get("requiresCodeOwnerReviews")),
        )

    def resolved(self, number: int) -> set[int]:
        """The ids of the comments in resolved threads."""
        found, after = set[int](), None
        for _ in range(_MOST_PAGES):
            page = self._ask(_THREADS, number=number, after=after)["pullRequest"]["reviewThreads"]
            for thread in (one for one in page["nodes"] if one["isResolved"]):
                found.update(int(one["fullDatabaseId"]) for one in thread["comments"]["nodes"])
            if not page["pageInfo"]["hasNextPage"]:
                break
            after = page["pageInfo"]["endCursor"]
        return found

    def body_before(self, number: int, moment: datetime, now: str) -> str | None:
        """Of an issue. Each edit's `diff` is the whole text, and the oldest is the original."""
        issue = self._ask(_EDITS, number=number)["issue"]
        if not issue["lastEditedAt"] or datetime.fromisoformat(issue["lastEditedAt"]) < moment:
            return now
        edits = sorted(issue["userContentEdits"]["nodes"], key=lambda edit: edit["editedAt"])
        before = [
            edit["diff"] for edit in edits if datetime.fromisoformat(edit["editedAt"]) < moment
        ]
        return before[-1] if before else None

    def place(self, number: int) -> Place:
        pull = self._ask(_PLACE, number=number)["pullRequest"]
        (last,) = pull["timelineItems"]["nodes"] or [{}]
        tried = (last.get("beforeCommit") or {}).get("oid")
        return Place(pull["id"], pull["isInMergeQueue"], last.get("reason"), tried)

    def enqueue(self, place: Place, head: str) -> None:
        self._rest.graphql(_ENQUEUE, id=place.pull_id, head=head)

    def dequeue(self, place: Place) -> None:
        self._rest.graphql(_DEQUEUE, id=place.pull_id)

    def _ask(self, query: str, **variables: object) -> Any:
        return self._rest.graphql(query, owner=self._owner, name=self._name, **variables)[
            "repository"
        ]
