"""One look at a repository's labelled issues: cancel, fire, and keep each one's comment true."""

from dataclasses import replace

from coordinator.engine.core import jobs
from coordinator.engine.core.backend import Backend
from coordinator.features.triggers import firing, issues
from coordinator.features.triggers import job as trigger
from wavelease.base.text import headline, printable
from workers.policy.forges.forge import Forge
from workers.policy.forges.rest import ForgeError
from workers.policy.forges.tracker import Issue, Labelling, TextUnknown
from workers.policy.forges.trackers import tracker_of
from workers.policy.triggers.outside_text import as_rendered, visible


class Issues:
    def __init__(self, backend: Backend, job: jobs.Taken, forge: Forge, label: str) -> None:
        self._backend = backend
        self._job = job
        self._forge = forge
        self._tracker = tracker_of(forge)
        self._label = label

    def look(self, may_fire: bool) -> None:
        followed = issues.followed(self._backend, self._job)
        if not (may_fire or followed):
            return
        labelled = {
            f"issue {issue.number} label {labelling.id}": (issue, labelling)
            for issue in sorted(self._tracker.labelled(self._label), key=lambda one: one.number)
            if (labelling := self._labelling(issue))
        }
        for one in followed:
            if one.may_be_cancelled and one.key not in labelled:
                self._cancel(one)
        gone = "the issue was closed, or lost its label"
        new, waiting = trigger.sort_out(self._backend, self._job, list(labelled), gone)
        for key, (issue, labelling) in labelled.items() if may_fire else ():
            cause = firing.Cause(key, "", issue=issue.number, can_wait=True)
            if key in new or key in waiting:
                cause = self._filled_in(cause, issue, labelling) if key in new else cause
                job = self._job
                firing.fire(self._backend, jobs.POLICY_WORKER, job.tenant, job.subject, cause)
        if followed or new:
            self._comment()

    def _labelling(self, issue: Issue) -> Labelling | None:
        """None too for an issue that has just been deleted."""
        try:
            return self._tracker.labelling(issue, self._label)
        except ForgeError:
            if self._tracker.issue(issue.number):
                raise
            return None

    def _cancel(self, one: issues.Followed) -> None:
        """The list may have been read while it changed, so the issue itself is asked."""
        issue = self._tracker.issue(one.issue)
        labelling = (
            self._tracker.labelling(issue, self._label)
            if issue and issue.has(self._label)
            else None
        )
        if labelling and one.key.endswith(f" {labelling.id}"):
            return
        if not (one.pull_number and self._forge.pull(one.pull_number).state == "merged"):
            what = "lost its label" if issue and issue.state == "open" else "was closed"
            issues.cancel(self._backend, self._job, one, f"issue {one.issue} {what}")

    def _filled_in(self, cause: firing.Cause, issue: Issue, labelling: Labelling) -> firing.Cause:
        who = headline(printable(labelling.by.login), 60) if labelling.by else "someone"
        cause = replace(cause, words=f"{who} labelled issue {issue.number}")
        if not self._forge.may_write(labelling.by):
            return replace(cause, unfit=f"{who} is a bot, or has no write access")
        try:
            text = self._tracker.text_at(issue, labelling)
        except TextUnknown as unknown:
            return replace(cause, unfit=str(unknown), is_followed=True)
        inputs = {
            "issue": str(issue.number),
            "title": visible(text[0]),
            "body": as_rendered(text[1]),
        }
        return replace(cause, inputs=inputs, is_followed=True)

    def _comment(self) -> None:
        """Of an issue's firings, the open one has the word, or else the latest."""
        followed = issues.followed(self._backend, self._job)
        has_the_word = {one.issue: one for one in sorted(followed, key=lambda one: one.is_open)}
        for one in followed:
            comment_id, trouble = one.comment_id, None
            if has_the_word[one.issue] is one and one.words != one.said:
                comment_id, trouble = self._say(one)
            if one.words != one.said or not (one.is_open or one.is_waiting):
                issues.told(self._backend, self._job, one, comment_id, trouble)

    def _say(self, one: issues.Followed) -> tuple[int | None, str | None]:
        """One issue that takes no comment, as a locked one does not, must not stop the others."""
        try:
            return self._tracker.say(one.issue, one.comment_id, one.words, one.firing_id), None
        except ForgeError as error:
            if self._tracker.issue(one.issue) is None:
                return None, None
            if not error.refused:
                raise
            return one.comment_id, f"its issue could not be told: {error}"
