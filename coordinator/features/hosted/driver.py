"""Who drives a hosted run, and which run or task it means when it leaves that out."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from sqlalchemy import select
from sqlalchemy.orm import Session

from coordinator.access import locating
from coordinator.access.loaders import find_run
from coordinator.access.principal import Capability, Principal
from coordinator.engine.core.backend import Backend
from coordinator.engine.core.change import Change
from coordinator.engine.core.queries import wrong_state
from coordinator.engine.lifecycle.transaction import changing_run
from coordinator.engine.rules.states import OPEN_RUN
from coordinator.store.database import clock
from coordinator.store.tables import Run, Task
from wavelease.api.report import TokenKind
from wavelease.base.text import listed
from wavelease.errors import Code, WaveleaseError, invalid

_RECENT = 200


@dataclass(frozen=True)
class Driver:
    principal: Principal
    repo: str | None = None
    """Where it works, if its client has said."""
    workspace: str | None = None


def which_run(
    backend: Backend,
    driver: Driver,
    run_id: str | None,
    or_latest: bool = False,
    recovering: bool = False,
) -> str:
    """The one that is named, or else the caller's only open run where it works.

    An interrupted run gives way to a live one, except to a caller that is `recovering` one.
    """
    if run_id:
        return run_id
    principal = driver.principal
    principal.require(Capability.READ_SUMMARIES)
    query = select(Run).filter_by(tenant=principal.tenant, submitted_by=principal.actor)
    if driver.repo:
        query = query.filter_by(repository=locating.identity(backend, driver.repo))
    with backend.database.read() as session:
        newest = query.order_by(Run.status.not_in(OPEN_RUN), Run.created_at.desc()).limit(_RECENT)
        runs = session.scalars(newest).all()
    runs = [run for run in runs if driver.workspace in (None, run.options.workspace)]
    still_open = [run for run in runs if run.status in OPEN_RUN]
    chosen = [run for run in still_open if recovering or not run.interrupted] or still_open
    if len(chosen) > 1:
        message = (
            f"Several runs are active; pass one as run_id: {listed(r.run_id for r in chosen)}."
        )
        raise invalid(message)
    if not (chosen := chosen or (runs if or_latest else [])):
        raise WaveleaseError(Code.NOT_FOUND, "No run is active. Pass run_id, or call create_graph.")
    return chosen[0].run_id


def run_of_task(backend: Backend, driver: Driver, task_id: str, run_id: str | None) -> str:
    ours = select(Run.run_id).filter_by(tenant=driver.principal.tenant)
    query = ours.join(Task).where(Task.id == task_id)
    with backend.database.read() as session:
        found = run_id or session.scalar(query)
    if found is None and task_id.startswith("task_"):
        raise _no_task(task_id)
    return found or which_run(backend, driver, None, or_latest=True)


def task_in(session: Session, run: Run, name: str) -> Task:
    """By its id or, as models mix them up, its alias."""
    ours = select(Task).filter_by(run_key=run.key)
    task = session.scalar(ours.filter_by(id=name)) or session.scalar(ours.filter_by(alias=name))
    if task is None:
        raise _no_task(name)
    return task


def aliases(backend: Backend, principal: Principal, run_id: str, ids: Sequence[str]) -> list[str]:
    with backend.database.read() as session:
        run = find_run(session, principal, run_id)
        return [task_in(session, run, name).alias for name in ids]


def may_drive(principal: Principal, run: Run) -> bool:
    return principal.kind == TokenKind.HUMAN or principal.actor == run.submitted_by


def require_driver(principal: Principal, run: Run) -> None:
    principal.require(Capability.SUBMIT)
    require_hosted(run)
    if not may_drive(principal, run):
        message = f"Run {run.run_id} is driven by whoever created it, or by a human."
        raise WaveleaseError(
            Code.FORBIDDEN, message, {"scope": "capability", "required": "submitter"}
        )


def require_hosted(run: Run) -> None:
    if not run.hosted:
        raise wrong_state(f"Run {run.run_id} is done by workers. Follow it with get_report.")


@contextmanager
def driving(backend: Backend, principal: Principal, run_id: str) -> Iterator[tuple[Change, Run]]:
    """Any such change counts as activity."""
    principal.require(Capability.SUBMIT)
    with changing_run(backend, principal, run_id) as (change, run):
        require_driver(principal, run)
        if run.interrupted:
            message = (
                f"Run {run_id} was interrupted. Call manage_runs with resume, and claim again."
            )
            raise wrong_state(message)
        note_activity(change, run)
        yield change, run


def note_activity(change: Change, run: Run) -> None:
    """A run that has ended has no driver that could go quiet."""
    if run.status in OPEN_RUN:
        run.active_at = change.now


def quiet_for(session: Session, run: Run) -> float:
    """Seconds since an open hosted run's driver last changed it."""
    return (clock(session) - run.active_at).total_seconds() if run.active_at else 0


def _no_task(name: str) -> WaveleaseError:
    return WaveleaseError(Code.NOT_FOUND, f"There is no task {name!r}. get_report lists their ids.")
