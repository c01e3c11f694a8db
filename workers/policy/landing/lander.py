"""The landing: merge, check the real diff, and push with a fence.

The attempt's `landed` ref is the fence. It is created in the same atomic push that moves the
branch, or alone when the landing is given up, and it says which. Whoever finds it there only
reads it, so landers that repeat, overlap or wake from a freeze all agree.
"""

import os
import threading

from pydantic import TypeAdapter

from coordinator.engine.attempts.landings import Landing
from coordinator.engine.rules.landings import Ending
from wavelease.api.report import Outcome
from wavelease.api.wire import Trouble
from wavelease.base.text import listed
from wavelease.git import refs
from workers.git.mirror import Mirror, RemoteError, names
from workers.git.objects import EMPTY_TREE
from workers.git.overlap import overlap
from workers.policy.landing.patches import patch_of

_ENDING = TypeAdapter(Ending)

# Landers of one process take turns on a branch, instead of losing races to each other.
_TURNS = [threading.Lock() for _ in range(64)]


class HeldUp(Exception):
    """The landing cannot go on yet."""


def land(mirror: Mirror, landing: Landing) -> Ending:
    assert landing.source.branch is not None
    with _TURNS[hash((mirror.location, landing.source.branch)) % len(_TURNS)]:
        return _Lander(mirror, landing, landing.source.branch).land()


class _Lander:
    def __init__(self, mirror: Mirror, landing: Landing, branch: str) -> None:
        self._mirror = mirror
        self._landing = landing
        self._name = branch
        self._branch = refs.branch(branch)
        self._fence = refs.landed(landing.attempt_id)
        self._saved = refs.attempt(landing.attempt_id)

    def land(self) -> Ending:
        found = self._look()
        while self._fence not in found:
            try:
                return self._try(found)
            except (RemoteError, HeldUp) as error:
                before, found = found, self._look()
                if found != before:
                    continue  # Someone else has moved the branch, or done this very job.
                if not self._landing.cancelling:
                    raise HeldUp(str(error)) from None
                return self._without_commit(Ending(Outcome.STOPPED, error="the run was cancelled"))
        return self._read_fence(found[self._fence], found.get(self._branch))

    def _look(self) -> dict[str, str]:
        return self._mirror.look_up(self._branch, self._fence, self._saved)

    def _try(self, found: dict[str, str]) -> Ending:
        mirror, work = self._mirror, self._landing.commit
        if found.get(self._saved) != work:
            error = f"nothing landed: its work is no longer at {self._saved}"
            return self._without_commit(Ending(Outcome.FAILED, error=error))
        if head := found.get(self._branch):
            mirror.fetch(head, work, tip="branch")
        if (landed := self._landing.landed) and not (head and mirror.holds(head, landed)):
            error = f"the branch {self._name} no longer holds all that the run has landed"
            trouble = Trouble.BRANCH_LACKS_WORK
            return self._without_commit(
                Ending(Outcome.DEFERRED, error=error, finished=True, trouble=trouble)
            )
        if head is None:
            raise HeldUp(f"the branch {self._name} was deleted; create it again, or cancel the run")
        if tree := mirror.working_tree(self._name):
            raise HeldUp(f"the branch {self._name} is checked out in {tree}; switch away from it")

        start, tree = mirror.git("rev-parse", f"{work}^", f"{work}^{{tree}}").split()
        onto, unresolved, merging = head, list[bytes](), self._landing.merging
        if merging:
            mirror.fetch(merging)
            onto, unresolved = mirror.merge(head, merging)
        if start != onto:
            tree, conflicts = mirror.apply(work, start, onto)
            if files := tuple(names(conflicts)):
                error = f"a merge conflict with the branch in {listed(files)}"
                return self._without_commit(Ending(Outcome.DEFERRED, error=error, conflicts=files))
        changed = names(mirror.changed(onto, tree))
        if violation := self._landing.scope.violation(changed):
            return self._without_commit(Ending(Outcome.FAILED, error=violation))
        if start != onto and (ending := self._unchecked(onto, tree)):
            return self._without_commit(ending)
        if marked := names([name for name in unresolved if self._has_markers(tree, name)]):
            error = f"nothing landed: there are still conflict markers in {listed(marked)}"
            return self._without_commit(Ending(Outcome.FAILED, error=error))
        if not (changed or merging):
            return self._without_commit(Ending(Outcome.SUCCEEDED))

        first, second = (merging, head) if merging else (head, None)
        commit = mirror.commit(tree, first, self._landing.message, second)
        mirror.push(
            {self._branch: commit, self._fence: commit, self._saved: ""},
            expected={self._branch: head, self._fence: ""},
        )
        return self._landed(commit, landed, is_head=True)

    def _unchecked(self, onto: str, tree: str) -> Ending | None:
        """Nobody has seen the merge of its edits with others' to the same files."""
        landing = self._landing
        found = overlap(self._mirror, landing.commit, onto, tree, landing.is_command)
        if not (found.to_redo or (found.files and landing.has_verify)):
            return None
        files, again = tuple(names(found.files)), "runs" if found.to_redo else "is verified"
        error = f"others have changed {listed(files)} meanwhile, so it {again} again"
        return Ending(Outcome.DEFERRED, error=error, conflicts=files, finished=not found.to_redo)

    def _has_markers(self, tree: str, name: bytes) -> bool:
        search = ("grep", "--quiet", "-E", "^(<{7}|>{7}) [0-9a-f]{40}", tree)
        return self._mirror.git.maybe(*search, "--", f":(literal){os.fsdecode(name)}") is not None

    def _without_commit(self, ending: Ending) -> Ending:
        """Put up the fence alone, as a parentless commit whose message says why."""
        marker = self._mirror.commit(EMPTY_TREE, None, _ENDING.dump_json(ending).decode())
        spent = {self._saved: ""} if ending.outcome == Outcome.SUCCEEDED else {}
        self._mirror.push({self._fence: marker, **spent}, expected={self._fence: ""})
        return ending

    def _read_fence(self, commit: str, head: str | None) -> Ending:
        mirror = self._mirror
        mirror.fetch(commit)
        parents, _, message = mirror.git("log", "-1", "--format=%P%n%B", commit).partition("\n")
        if not parents:
            return _ENDING.validate_json(message)
        below = [tip for tip in self._landing.landed if mirror.contains(commit, tip)]
        return self._landed(commit, below, is_head=commit == head)

    def _landed(self, commit: str, contains: list[str], is_head: bool) -> Ending:
        patch = patch_of(self._mirror, commit)
        return Ending(Outcome.SUCCEEDED, commit, patch, contains=tuple(contains), is_head=is_head)
