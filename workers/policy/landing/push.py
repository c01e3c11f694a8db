"""One atomic push to a branch. Each change in it is merged and checked against its own lease."""

import os
import shlex
from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property

from pydantic import TypeAdapter

from coordinator.engine.attempts.landings import Landing
from coordinator.engine.rules.landings import Ending
from wavelease.api.report import Outcome
from wavelease.api.wire import Trouble
from wavelease.base.text import listed
from wavelease.git import refs
from workers.git.mirror import Mirror, names
from workers.git.objects import EMPTY_TREE
from workers.git.overlap import overlap
from workers.policy.landing.patches import patch_of

ENDING = TypeAdapter(Ending)


class HeldUp(Exception):
    """The landing cannot go on yet."""


class Push:
    def __init__(self, mirror: Mirror, first: Landing, head: str | None) -> None:
        assert first.source.branch is not None
        self._mirror = mirror
        self._name = first.source.branch
        self._seen = self._head = head
        self._tips = first.landed
        self._endings: list[Ending] = []
        self._updates: dict[str, str] = {}
        self._expected: dict[str, str] = {}

    def fetch(self, works: Iterable[str]) -> None:
        if self._head:
            self._mirror.fetch(self._head, *works, tip="branch")

    def add(self, landing: Landing) -> None:
        ending = self._lacking or self._merged(landing)
        if ending.commit is None:
            self.fence_off(landing, ending)
            return
        self._note(landing, replace(ending, contains=tuple(self._tips)), ending.commit)
        self._head, self._tips = ending.commit, [ending.commit]

    def fence_off(self, landing: Landing, ending: Ending) -> None:
        """Put up its fence alone, as a parentless commit whose message says why."""
        message = f"chore: end a landing\n\n{ENDING.dump_json(ending).decode()}"
        marker = self._mirror.commit_to_land(EMPTY_TREE, [], message, landing.author)
        self._note(landing, ending, marker)

    def send(self) -> list[Ending]:
        if self._head and self._seen and self._head != self._seen:
            branch = refs.branch(self._name)
            self._updates[branch], self._expected[branch] = self._head, self._seen
        self._mirror.push(self._updates, self._expected)
        return [
            replace(one, patch=patch_of(self._mirror, one.commit), is_head=one.commit == self._head)
            if one.commit
            else one
            for one in self._endings
        ]

    def _note(self, landing: Landing, ending: Ending, at_its_fence: str) -> None:
        fence, saved = refs.landed(landing.attempt_id), refs.attempt(landing.attempt_id)
        self._updates[fence], self._expected[fence] = at_its_fence, ""
        if ending.outcome == Outcome.SUCCEEDED:
            self._updates[saved], self._expected[saved] = "", landing.commit
        self._endings.append(ending)

    @cached_property
    def _lacking(self) -> Ending | None:
        """Raises if nothing can land now."""
        name, head = self._name, self._head
        if self._tips and not (head and self._mirror.holds(head, self._tips)):
            error = f"the branch {name} no longer holds all that the run has landed"
            trouble = Trouble.BRANCH_LACKS_WORK
            return Ending(Outcome.DEFERRED, error=error, finished=True, trouble=trouble)
        if head is None:
            raise HeldUp(f"the branch {name} was deleted; create it again, or cancel the run")
        if tree := self._mirror.working_tree(name):
            leave = shlex.join(["git", "-C", tree, "switch", "--detach"])
            raise HeldUp(f"the branch {name} is checked out in {tree}; it goes on after: {leave}")
        return None

    def _merged(self, landing: Landing) -> Ending:
        mirror, work, head, merging = self._mirror, landing.commit, self._head, landing.merging
        assert head is not None
        start, tree = mirror.git("rev-parse", f"{work}^", f"{work}^{{tree}}").split()
        onto, unresolved = head, list[bytes]()
        if merging:
            mirror.fetch(merging)
            onto, unresolved = mirror.merge_in(head, merging)
        if start != onto:
            tree, conflicts = mirror.apply(work, start, onto)
            if files := tuple(names(conflicts)):
                error = f"a merge conflict with the branch in {listed(files)}"
                return Ending(Outcome.DEFERRED, error=error, conflicts=files)
        changed = names(mirror.changed(onto, tree))
        if violation := landing.scope.violation(changed):
            return Ending(Outcome.FAILED, error=violation)
        if start != onto and (ending := self._unchecked(landing, onto, tree)):
            return ending
        if marked := names([name for name in unresolved if self._has_markers(tree, name)]):
            error = f"nothing landed: there are still conflict markers in {listed(marked)}"
            return Ending(Outcome.FAILED, error=error)
        if not (changed or merging):
            return Ending(Outcome.SUCCEEDED)
        parents = [merging, head] if merging else [head]
        commit = mirror.commit_to_land(tree, parents, landing.message, landing.author)
        return Ending(Outcome.SUCCEEDED, commit)

    def _unchecked(self, landing: Landing, onto: str, tree: str) -> Ending | None:
        """Nobody has seen the merge of its edits with others' to the same files."""
        found = overlap(self._mirror, landing.commit, onto, tree, landing.is_command)
        if not (found.to_redo or (found.files and landing.has_verify)):
            return None
        files, again = tuple(names(found.files)), "runs" if found.to_redo else "is verified"
        error = f"others have changed {listed(files)} meanwhile, so it {again} again"
        return Ending(Outcome.DEFERRED, error=error, conflicts=files, finished=not found.to_redo)

    def _has_markers(self, tree: str, name: bytes) -> bool:
        search = ("grep", "--quiet", "-E", "^(<{7}|>{7}) [0-9a-f]{40}", tree)
        return self._mirror.git.maybe(*search, "--", f":(literal){os.fsdecode(name)}") is not None
