"""Issues, with their labels, events, edits and comments."""

import itertools
import re
from datetime import UTC, datetime, timedelta

from tests.support.forges.github.description import Refusal


class Issues:
    operations = {
        "issues/list-for-repo": ("_list_issues", "issues=read"),
        "issues/get": ("_get_issue", "issues=read"),
        "issues/list-events": ("_list_events", "issues=read"),
        "issues/create-comment": ("_create_comment", "issues=write"),
        "issues/update-comment": ("_update_comment", "issues=write"),
    }

    def __init__(self):
        self._issues, self._events, self._edits = {}, {}, {}
        self._seconds = itertools.count()

    def open_issue(self, who, title="Broken", body="It is.", **more):
        number = 101 + len(self._events)
        about = {"number": number, "title": title, "body": body, "state": "open", "labels": []}
        self._issues[number] = about | {"user": self._said(who, "")["user"], **more}
        self._events[number] = []
        self._edits[number] = [{"editedAt": self._touch(number), "diff": body}]
        return number

    def label(self, number, who, name="agent"):
        self._issues[number]["labels"].append({"name": name})
        self._note(number, who, "labeled", label={"name": name})

    def unlabel(self, number, name="agent"):
        self._issues[number]["labels"].remove({"name": name})
        self._note(number, "writer", "unlabeled", label={"name": name})

    def edit_issue(self, number, who, title=None, body=None):
        issue = self._issues[number]
        if title:
            self._note(number, who, "renamed", rename={"from": issue["title"], "to": title})
        if body:
            self._edits[number].append({"editedAt": self._touch(number), "diff": body})
        issue |= {"title": title or issue["title"], "body": body or issue["body"]}

    def close_issue(self, number):
        self._issues[number]["state"] = "closed"

    def delete_issue(self, number):
        del self._issues[number]

    def is_open(self, number):
        with self.one_at_a_time:
            return self._get_issue(number)["state"] == "open"

    def edits_of(self, _, number):
        """There is no history until the first edit, and the newest comes first."""
        edits = self._edits[number][::-1] if self._edits[number][1:] else []
        last = edits[0]["editedAt"] if edits else None
        return {"lastEditedAt": last, "userContentEdits": {"nodes": edits}}

    def _touch(self, number):
        moment = datetime(2000, 1, 1, tzinfo=UTC) + timedelta(seconds=next(self._seconds))
        self._issues[number]["updated_at"] = stamp = f"{moment:%Y-%m-%dT%H:%M:%SZ}"
        return stamp

    def _note(self, number, who, event, **more):
        about = {"id": next(self._ids), "actor": self._said(who, "")["user"], "event": event}
        self._events[number].append(about | {"created_at": self._touch(number), **more})

    def _list_issues(self):
        """Only the label `agent` is ever asked for."""
        found = map(self._get_issue, reversed(self._issues))
        return [i for i in found if i["state"] == "open" and {"name": "agent"} in i["labels"]]

    def _get_issue(self, number):
        if int(number) not in self._issues:
            raise Refusal(410, "This issue was deleted")
        merged = (p for p in self.pulls() if p.get("merged_at") and p["base"]["ref"] == "main")
        if any(re.search(rf"(?i)\bcloses #{number}\b", pull["body"]) for pull in merged):
            self.close_issue(int(number))
        return self._issues[int(number)]

    def _list_events(self, number):
        return self._events[int(number)]

    def _create_comment(self, number, body):
        if self._get_issue(number).get("locked"):
            raise Refusal(403, "Unable to create comment because issue is locked.")
        self.comment(int(number), "team", body["body"])
        self._touch(int(number))
        return self._comments[-1][1]

    def _update_comment(self, comment_id, body):
        for number, comment in self._comments:
            if comment["id"] == int(comment_id) and number in self._issues:
                comment |= body
                return comment
        raise Refusal(404, "Not Found")
