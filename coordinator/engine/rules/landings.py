"""What the end of a landing changes."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from coordinator.engine.rules.effects import Effects
from coordinator.engine.rules.endings import End
from coordinator.store.values import JobKind
from wavelease.api.report import Outcome
from wavelease.api.wire import Trouble
from wavelease.base import paths
from wavelease.plan.commits import Draft, plain

if TYPE_CHECKING:
    from coordinator.store.tables import Attempt


@dataclass(frozen=True)
class Ending:
    """How a landing ended. The attempt's `landed` ref says the same."""

    outcome: Outcome
    commit: str | None = None
    patch: str = ""
    error: str | None = None
    conflicts: tuple[str, ...] = ()
    """Files that others have changed meanwhile."""
    finished: bool = False
    """The work can land later, with nothing more from its agent."""
    trouble: Trouble | None = None
    contains: tuple[str, ...] = ()
    """Those of the commits that the run had landed before that `commit` builds on."""
    is_head: bool = False
    """The branch has just been seen at `commit`."""


def order(effects: Effects, attempt: Attempt) -> None:
    effects.add_job(JobKind.LAND, attempt.id, attempt.task.run, f"task={attempt.task.alias}")


def record(effects: Effects, attempt: Attempt, ending: Ending) -> End | None:
    """None if it has been recorded already."""
    if attempt.outcome is not None:
        return None
    _note_commit(effects, attempt, ending)
    if ending.conflicts:
        take_turns(attempt, list(ending.conflicts))
    attempt.finished = ending.finished
    if ending.outcome == Outcome.FAILED and attempt.message_id:
        effects.failures.append((attempt.message_id, ending.error or ""))
    return End(ending.outcome, ending.error, trouble=ending.trouble)


def record_late(effects: Effects, attempt: Attempt, ending: Ending) -> bool:
    """For a landing that was given up with its run. Returns whether it has happened after all."""
    if has_landed := ending.commit is not None and attempt.task.commit is None:
        _note_commit(effects, attempt, ending)
        attempt.outcome, attempt.error = Outcome.SUCCEEDED, None
    return has_landed


def take_turns(attempt: Attempt, files: list[str]) -> None:
    """It has met another task on files that neither had leased, so from now on it leases them."""
    task, attempt.conflicted = attempt.task, True
    if task.spec.writes != []:
        files = paths.covered(files, task.run.options.shared)
    task.writes = paths.coarsened(task.writes + files)


def commit_draft(attempt: Attempt) -> Draft:
    task, spec, options = attempt.task, attempt.task.spec, attempt.task.run.options
    values = {f"labels.{name}": value for name, value in options.labels.items()}
    values |= {"run_id": task.run.run_id, "alias": task.alias, "goal": options.goal}
    values["description"] = spec.description.strip()
    values["message"] = plain(task.alias, values["description"] or spec.run or spec.agent)
    trailers = {"Run": task.run.run_id, "Task": task.alias, "Attempt": attempt.id}
    return Draft(template=options.commit.message, values=values, trailers=trailers)


def commit_message(attempt: Attempt) -> str:
    draft, hooked = commit_draft(attempt), attempt.hooked_message
    return draft.signed_off(hooked) if hooked else draft.filled(attempt.task.own_message)


def _note_commit(effects: Effects, attempt: Attempt, ending: Ending) -> None:
    task, run = attempt.task, attempt.task.run
    if ending.commit:
        task.commit = run.head = ending.commit
        run.tips = [*(tip for tip in run.tips if tip not in ending.contains), ending.commit]
        if ending.is_head and len(run.tips) == 1:
            effects.seen_whole.add(run.key)
