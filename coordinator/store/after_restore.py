"""Makes a restored database safe to start on: the world has moved on since its backup."""

import sqlite3
from collections.abc import Iterable
from contextlib import closing, suppress
from datetime import UTC, datetime
from pathlib import Path

from sqlalchemy import select, update
from sqlalchemy.orm import Session

from coordinator.store.columns import new_id
from coordinator.store.database import clock
from coordinator.store.tables import Event, Job, JobKind, Run, Token
from wavelease.api.decisions import DecisionClass
from wavelease.api.report import RunStatus


def revocations_in(backups: Iterable[Path]) -> dict[str, datetime]:
    """By the token's hash. A backup that is damaged tells nothing."""
    found = {}
    for file in backups:
        address = f"{file.absolute().as_uri()}?immutable=1"
        with suppress(sqlite3.Error), closing(sqlite3.connect(address, uri=True)) as backup:
            revoked = "SELECT hash, revoked_at FROM tokens WHERE revoked_at IS NOT NULL"
            for token, at in backup.execute(revoked):
                found[token] = datetime.fromisoformat(at).replace(tzinfo=UTC)
    return found


def revoke_again(session: Session, revocations: dict[str, datetime]) -> None:
    for token, at in revocations.items():
        session.execute(update(Token).filter_by(hash=token, revoked_at=None).values(revoked_at=at))


def pause_open_runs(session: Session) -> None:
    """The policy worker then matches each with its branch, and asks whether it is to go on."""
    now, is_open = clock(session), Run.status.in_((RunStatus.RUNNING, RunStatus.PAUSED))
    for run in session.scalars(select(Run).where(is_open, ~Run.cancelling)).all():
        run.status, run.pause_reason = RunStatus.PAUSED, DecisionClass.RESTORED
        about = {"tenant": run.tenant, "run_key": run.key}
        job = Job(**about, id=new_id("job"), kind=JobKind.MATCH_BRANCH, subject=run.key, due_at=now)
        job.label = f"run={run.run_id}"
        said = "paused: the database was restored"
        session.add_all(
            [job, Event(**about, at=now, kind="run.paused", actor="restore", message=said)]
        )
