"""A branch's rules, the ways to merge, and GitHub's own merge queue.

GitHub lets an administrator's token go around the rules without a word. Here that is a fault.
"""

import graphql

from tests.support.forges.github.description import Refusal, graph_schema


class Merging:
    operations = {
        "repos/get": ("_get_repository", "metadata=read"),
        "repos/get-branch": ("_get_branch", "contents=read"),
        "repos/get-branch-protection": ("_get_protection", "administration=read"),
        "repos/get-branch-rules": ("_list_rules", "rules"),
        "pulls/merge": ("_merge_pull", "contents=write"),
        "git/create-ref": ("_create_ref", "contents=write"),
        "git/update-ref": ("_update_ref", "contents=write"),
    }

    def __init__(self):
        self.settings, self.queue = {}, []
        self.is_classic = False
        """Whether its rules are the older branch protection, and no ruleset."""
        self.refusal = self.just_before_a_merge = None
        self._rules, self._removals = {}, {}

    def require(self, rule, **parameters):
        self._rules[rule] = parameters

    def require_checks(self, *names):
        self.require(
            "required_status_checks", required_status_checks=[{"context": n} for n in names]
        )

    def merge(self, number, method="squash", message="Squashed"):
        pull, git = self._pulls[number - 1], self.remote.git
        base, head = pull["base"]["ref"], pull["head"]["ref"]
        parents = ["-p", base, *["-p", head] * (method == "merge")]
        commit = git(
            "commit-tree", *parents, "-m", message, git("merge-tree", "--write-tree", base, head)
        )
        git("update-ref", f"refs/heads/{base}", commit)
        pull |= self._merged_as(commit)
        return commit

    def leave_queue(self, number, reason, tried=None):
        self.queue.remove(number)
        self._removals[number] = [{"reason": reason, "beforeCommit": tried and {"oid": tried}}]

    def graphql(self, body):
        root = {
            "repository": {
                "pullRequest": self._graph_of,
                "issue": self.edits_of,
                "mergeQueue": self._queue_of,
                "ref": self._rule_of,
            },
            "enqueuePullRequest": self._enqueue,
            "dequeuePullRequest": lambda _, input: self.leave_queue(int(input["id"]), "manual"),
        }
        result = graphql.graphql_sync(
            graph_schema(), body["query"], root, variable_values=body["variables"]
        )
        assert all(isinstance(error.original_error, Refusal) for error in result.errors or ()), (
            result.errors
        )
        return result.formatted

    def _graph_of(self, _, number):
        threads = [
            {"isResolved": one["id"] in self._resolved}
            | {"comments": {"nodes": [{"fullDatabaseId": str(one["id"])}]}}
            for one in self._list_line_comments(number)
        ]
        removals = [
            {"__typename": "RemovedFromMergeQueueEvent", **one}
            for one in self._removals.get(number, ())
        ]
        return {
            "id": str(number),
            "isInMergeQueue": number in self.queue,
            "reviewThreads": {"pageInfo": {"hasNextPage": False}, "nodes": threads},
            "timelineItems": {"nodes": removals},
        }

    def _queue_of(self, _, branch):
        return {"configuration": {"mergeMethod": "MERGE"}} if "merge_queue" in self._rules else None

    def _rule_of(self, _, qualifiedName):
        flags = {
            "requiresLinearHistory": "required_linear_history",
            "requiresSignatures": "required_signatures",
        }
        count = self._rules.get("pull_request", {}).get("required_approving_review_count")
        rule = {"requiredApprovingReviewCount": count, "requiresCodeOwnerReviews": False}
        return {"refUpdateRule": rule | {flag: name in self._rules for flag, name in flags.items()}}

    def _enqueue(self, _, input):
        pull = self._get_pull(input["pullRequestId"])
        if self._head_of(pull) != input["expectedHeadOid"] or pull["mergeable_state"] != "clean":
            raise Refusal("Pull request is not mergeable")
        self.queue.append(pull["number"])

    def _unmet(self, pull, head):
        if pull["base"]["ref"] != "main":
            return []
        checks = self._rules.get("required_status_checks", {}).get("required_status_checks", [])
        wanted = self._rules.get("pull_request", {}).get("required_approving_review_count", 0)
        given = [one for one in self._list_reviews(pull["number"]) if one["state"] == "APPROVED"]
        failing = [one for one in checks if not self.has_passed(head, one["context"])]
        return failing + ["reviews"] * (len(given) < wanted)

    def _get_repository(self):
        return self.settings

    def _get_branch(self, name):
        if not (head := self._head_of({"head": {"ref": name}})):
            raise Refusal(404, "Branch not found")
        return {
            "commit": {"sha": head},
            "protected": bool(self._rules),
            "protection": self._shown() if self.is_classic else {"enabled": False},
        }

    def _shown(self):
        checks = self._rules.get("required_status_checks", {}).get("required_status_checks", [])
        return {
            "enabled": True,
            "required_status_checks": {"contexts": [one["context"] for one in checks]},
        }

    def _get_protection(self, _):
        linear = {"required_linear_history": {"enabled": "required_linear_history" in self._rules}}
        reviews = self._rules.get("pull_request")
        return (
            self._shown() | linear | ({"required_pull_request_reviews": reviews} if reviews else {})
        )

    def _list_rules(self, _):
        found = () if self.is_classic else self._rules.items()
        return [{"type": name} | ({"parameters": given} if given else {}) for name, given in found]

    def _merge_pull(self, number, body):
        pull, method = self._get_pull(number), body["merge_method"]
        if self._head_of(pull) != body["sha"]:
            raise Refusal(409, "Head branch was modified. Review and try the merge again.")
        if self.refusal or (
            method == "merge" and not self.settings.get("allow_merge_commit", True)
        ):
            raise Refusal(405, self.refusal or "Merge commits are not allowed on this repository.")
        self._require_no_bypass(pull, is_linear=method == "squash")
        if self.just_before_a_merge:
            self.just_before_a_merge()
        message = f"{body.get('commit_title', 'Merge')}\n\n{body.get('commit_message', '')}"
        return {"sha": self.merge(int(number), method, message), "merged": True}

    def _create_ref(self, body):
        assert set(body["sha"]) == {"0"}
        raise Refusal(422, "Object does not exist")

    def _update_ref(self, ref, body):
        if self.refusal or not (body["force"] or self._contains(body["sha"], ref)):
            raise Refusal(422, self.refusal or "Update is not a fast forward")
        assert "pull_request" not in self._rules, "it pushed where a pull request is required"
        if self.remote.git("rev-parse", f"refs/{ref}") != body["sha"]:  # A job may be done twice.
            (pull,) = (one for one in self._list_pulls() if self._head_of(one) == body["sha"])
            merges = self.remote.git("rev-list", "--merges", f"{ref}..{body['sha']}")
            self._require_no_bypass(pull, not merges)
            self.remote.git("update-ref", f"refs/{ref}", body["sha"])
            self.pulls()
        return {"ref": f"refs/{ref}", "object": {"sha": body["sha"]}}

    def _require_no_bypass(self, pull, is_linear):
        broken = {"merge_queue", "update", *["required_linear_history"] * (not is_linear)}
        assert [*self._unmet(pull, self._head_of(pull)), *(broken & self._rules.keys())] == []
