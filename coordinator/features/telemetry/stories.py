"""All of one session, for its summary and its page."""

from collections import defaultdict
from dataclasses import dataclass

from sqlalchemy.orm import Session

from coordinator.access.principal import Capability, Principal
from coordinator.access.tokens import holder
from coordinator.engine.core.backend import Backend
from coordinator.features.telemetry import (
    bodies,
    comparisons,
    from_runs,
    records,
    sessions,
    subjects,
)
from coordinator.features.telemetry.files import records as files
from coordinator.features.telemetry.records import MOST_SHOWN, Recorded
from coordinator.features.telemetry.subjects import Subject
from coordinator.store.tables import File, LoggedSession, Run
from wavelease.api import telemetry as view
from wavelease.errors import Code, WaveleaseError

MOST_CHILDREN = 100


@dataclass(frozen=True)
class Story:
    session: view.SessionReport
    children: list[view.SessionReport]
    events: list[Recorded[bodies.Event]]
    iterations: list[Recorded[bodies.Iteration]]
    steps: list[Recorded[bodies.LoggedStep]]
    walkthroughs: list[Recorded[bodies.Walkthrough]]
    actions: list[Recorded[bodies.Action]]
    files: dict[int | None, list[view.File]]
    """By the record that they illustrate."""
    comparisons: list[view.Comparison]


def story(backend: Backend, principal: Principal, session_id: str | None) -> Story:
    """By default the caller's latest, or else anyone's."""
    principal.require(Capability.LEARN)
    with backend.database.read() as session:
        subject = (
            subjects.find(session, principal, session_id)
            if session_id
            else _latest(session, principal)
        )
        events = records.read(session, subject, bodies.Event)
        iterations = records.read(session, subject, bodies.Iteration)
        if not isinstance(subject.row, LoggedSession):
            events += from_runs.events(session, subject.row)
        if isinstance(subject.row, Run):
            iterations = from_runs.iterations(session, subject.row) + iterations
        events = sorted(events, key=lambda event: event.at)[-MOST_SHOWN:]
        walkthroughs = records.read(session, subject, bodies.Walkthrough)
        actions = records.read(session, subject, bodies.Action)
        illustrated = {one.id for some in (events, walkthroughs, actions) for one in some}
        below = sessions.Filter(MOST_CHILDREN, parent=subject.key)
        children = sessions.newest(session, principal, below)
        return Story(
            session=sessions.report(session, subject),
            children=[sessions.report(session, one) for one in reversed(children)],
            events=events,
            iterations=iterations,
            steps=_steps(session, subject),
            walkthroughs=walkthroughs,
            actions=actions,
            files=_files(session, subject, illustrated),
            comparisons=comparisons.of(session, subject),
        )


def plan(
    backend: Backend, principal: Principal, session_id: str
) -> list[Recorded[bodies.LoggedStep]]:
    with backend.database.read() as session:
        return _steps(session, subjects.find(session, principal, session_id))


def _steps(session: Session, subject: Subject) -> list[Recorded[bodies.LoggedStep]]:
    logged = {
        one.body.step_number: one for one in records.read(session, subject, bodies.LoggedStep)
    }
    tasks = from_runs.steps(session, subject.row) if isinstance(subject.row, Run) else []
    return tasks + [logged[number] for number in sorted(logged)]


def _files(
    session: Session, subject: Subject, shown: set[int | None]
) -> dict[int | None, list[view.File]]:
    """A run's are those of its attempts too. One whose record is not shown stands alone."""
    theirs = File.run_key if isinstance(subject.row, Run) else File.session
    query = files.stored().where(theirs == subject.key, File.artifact_type != view.COMPARED)
    found = defaultdict[int | None, list[view.File]](list)
    for file in session.scalars(query.limit(MOST_SHOWN)):
        found[file.record_id if file.record_id in shown else None].append(files.of(file))
    return dict(found)


def _latest(session: Session, principal: Principal) -> Subject:
    for user in (holder(principal), None):
        if found := sessions.newest(session, principal, sessions.Filter(1, user=user)):
            return found[0]
    raise WaveleaseError(Code.NOT_FOUND, "There is no session yet. log_session_start begins one.")
