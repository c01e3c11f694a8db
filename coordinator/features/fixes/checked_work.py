"""Which tasks a checker checks, and which checkers check the same."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import count
from typing import Self

from sqlalchemy import select
from sqlalchemy.orm import Session

from coordinator.engine.rules.states import IDLE, LIVE
from coordinator.store.tables import Purpose, Run, Task, Wait
from wavelease.api.report import TaskStatus
from wavelease.plan.roster import Role

# A model checker is told apart by its agent, and a command by its text as well.
Reviewer = tuple[str, str | None]


@dataclass(frozen=True)
class Work:
    """A piece of checked work."""

    implementers: list[Task]
    checkers: list[Task]
    """Each one's latest re-check stands for it."""
    unfinished: bool
    """A checker that can run has not ended."""
    is_whole: bool
    """It is the run's change as a whole, which its delivery has had reviewed."""

    @property
    def key(self) -> str:
        if self.is_whole:
            return Purpose.REVIEW
        ids = " ".join(task.id for task in self.implementers)
        return hashlib.sha256(ids.encode()).hexdigest()[:20]

    @property
    def failed(self) -> list[Task]:
        return [task for task in self.checkers if task.wait == Wait.FIX]

    @property
    def ended(self) -> list[Task]:
        return [t for t in self.checkers if t.wait == Wait.FIX or t.status == TaskStatus.DONE]


class Graph:
    def __init__(self, tasks: Sequence[Task]) -> None:
        self.by_alias = {task.alias: task for task in tasks}
        self._by_id = {task.id: task for task in tasks}
        # A re-check that was waived stands for nothing: the check before it is the latest again.
        rechecks = {task.recheck_of: task for task in tasks if task.recheck_of and not task.waived}
        self._repeated = set(rechecks)
        self.below: dict[str, list[Task]] = {task.alias: [] for task in tasks}
        for task in tasks:
            for name in task.spec.depends_on:
                self.below[name].append(task)
            if task.wait == Wait.FIX and task.id in rechecks:
                self.below[rechecks[task.id].alias].append(task)  # It is blocked until that ends.
        self._taken = set(self.by_alias)

    @classmethod
    def of(cls, session: Session, run: Run) -> Self:
        query = select(Task).filter_by(run_key=run.key).order_by(Task.position)
        return cls(session.scalars(query).all())

    @property
    def implementers(self) -> list[Task]:
        """Those that are done."""
        done = (task for task in self.by_alias.values() if task.status == TaskStatus.DONE)
        return [task for task in done if task.role == Role.IMPLEMENTER]

    def unused(self, alias: str) -> str:
        """For a new task. Each call gives another."""
        spellings = (alias if number == 1 else f"{alias}.{number}" for number in count(1))
        self._taken.add(found := next(one for one in spellings if one not in self._taken))
        return found

    def work_of(self, checker: Task) -> Work:
        checked, purpose = self.checked_by(checker), self.original(checker).purpose
        implementers = sorted((self.by_alias[name] for name in checked), key=lambda t: t.position)
        candidates = [self.by_alias[name] for name in self.downstream(implementers[:1])]
        checkers = [
            task
            for task in sorted(candidates or [checker], key=lambda task: task.position)
            if task.role == Role.CHECKER
            and task.id not in self._repeated
            and self.original(task).purpose == purpose
            and self.checked_by(task) == checked
        ]
        if purpose:  # A reviewer's verdict on a later commit replaces that on an earlier one.
            checkers = list({self.reviewer(task): task for task in checkers}.values())
        awaiting = [t for t in self.by_alias.values() if t.wait == Wait.FIX]
        # Behind a failed check that has no fix yet, nothing can run. Behind one that has, it will.
        cannot_run = self.downstream([t for t in awaiting if t.id not in self._repeated])
        unfinished = any(
            task.status in (*IDLE, *LIVE)
            and task.wait != Wait.FIX
            and not (task.status == TaskStatus.PENDING and task.alias in cannot_run)
            for task in checkers
        )
        return Work(implementers, checkers, unfinished, is_whole=purpose is not None)

    def original(self, task: Task) -> Task:
        return self.rounds(task)[-1]

    def first_round(self, checker: Task) -> str:
        """The id of the plan's check, which re-checks repeat, as do those after more work."""
        original = self.original(checker)
        return (original.given.repeats if original.given else None) or original.id

    def settler(self, checker: Task) -> Task | None:
        """The check of newer work that has taken its findings over."""
        tasks = reversed(self.by_alias.values())
        return next((one for one in tasks if checker.id in one.settles and not one.waived), None)

    def stands_for(self, checker: Task) -> list[Task]:
        """Itself, and each check that ends as it does."""
        found = self.rounds(checker)
        for task in found:
            found += [one for id_ in task.settles for one in self.rounds(self._by_id[id_])]
        return found

    def reviewer(self, checker: Task) -> Reviewer:
        spec = self.original(checker).spec
        return spec.agent, spec.run

    def rounds(self, task: Task) -> list[Task]:
        """A re-check, and each check that it repeats, the latest first."""
        found = [task]
        while earlier := found[-1].recheck_of:
            found.append(self._by_id[earlier])
        return found

    def checked_by(self, checker: Task) -> set[str]:
        """The implementers upstream, as far back as work that an earlier checker has passed."""
        checked: set[str] = set()
        seen: set[tuple[str, bool]] = set()
        frontier = [(self.original(checker), False)]
        while frontier:
            task, past_work = frontier.pop()
            for above in (self.original(self.by_alias[name]) for name in task.spec.depends_on):
                step = (above.alias, past_work or above.role == Role.IMPLEMENTER)
                if step not in seen and not (past_work and above.role == Role.CHECKER):
                    seen.add(step)
                    frontier.append((above, step[1]))
                    checked |= {above.alias} if above.role == Role.IMPLEMENTER else set()
        return checked

    def downstream(self, tasks: Sequence[Task]) -> set[str]:
        found: set[str] = set()
        frontier = list(tasks)
        while frontier:
            fresh = [t for t in self.below[frontier.pop().alias] if t.alias not in found]
            found.update(task.alias for task in fresh)
            frontier += fresh
        return found
